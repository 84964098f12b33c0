"""The evidence tables, with plain labels."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import pandas as pd

from tailwatch.evaluation.intervals import Estimate
from tailwatch.overruns.evaluate import Comparison
from tailwatch.overruns.params import Params
from tailwatch.overruns.timeline import month_dates
from tailwatch.report import Field, fmt, show, theme
from tailwatch.report.markup import Html


def _estimate(digits: int) -> Callable[[Estimate], str]:
    return lambda e: fmt.interval(e.value, e.low, e.high, lambda x: fmt.number(x, digits))


def _method(name: Any) -> str:
    return "Past overrun rate" if name == "base_rate" else theme.label(name)


def capacity(capacities: pd.DataFrame) -> Html | None:
    """One row per list length and measure, so that methods are compared along a row."""
    measures = {
        "precision": ("Listed that overran", fmt.percent),
        "recall": ("Overruns listed", fmt.percent),
        "lead_months": ("Months of warning", lambda months: fmt.number(months, 1)),
    }
    rows = [
        {"top": f"Top {top}", "measure": label}
        | dict(zip(part["method"], map(write, part[measure]), strict=True))
        for top, part in capacities.groupby("top", sort=False)
        for measure, (label, write) in measures.items()
    ]
    fields = {"top": Field("List"), "measure": Field("Measure")}
    fields |= {method: Field(_method(method)) for method in capacities["method"]}
    return show.table(pd.DataFrame(rows), fields, caption="What each length of list caught")


def scores(table: pd.DataFrame, *, pooled: bool) -> Html | None:
    fields = {} if pooled else {"fold": Field("Fold")}
    fields |= {
        "method": Field("Method", _method),
        "roc_auc": Field("ROC-AUC", _estimate(2)),
        "pr_auc": Field("PR-AUC", _estimate(2)),
        "brier": Field("Brier score", _estimate(3)),
        "precision": Field("Precision", fmt.percent),
        "recall": Field("Recall", fmt.percent),
        "false_alert_rate": Field("False alerts", fmt.percent),
    }
    rows = table[(table["fold"] == 0) == pooled]
    caption = "All folds together" if pooled else "Fold by fold"
    return show.table(rows, fields, caption=caption, limit=30, file="scores.csv")


def gains(pooled: Comparison) -> Html | None:
    fields = {
        "rival": Field("Compared with", _method),
        "roc_auc": Field("ROC-AUC", _estimate(3)),
        "pr_auc": Field("PR-AUC", _estimate(3)),
        "brier": Field("Brier score (below 0 is better)", _estimate(3)),
    }
    caption = "The recommended model less each rival, on the same reports"
    return show.table(pooled.gains.reset_index(), fields, caption=caption)


def calendar(plan: pd.DataFrame) -> pd.DataFrame:
    """The folds, with months as months."""
    months = ["train_until", "test_from", "test_to"]
    return plan.assign(
        **{name: pd.PeriodIndex(month_dates(plan[name]), freq="M") for name in months}
    )


def folds(plan: pd.DataFrame) -> Html | None:
    fields = {
        "fold": Field("Fold"),
        "test_from": Field("Tested from", fmt.month),
        "test_to": Field("To", fmt.month),
        "train_rows": Field("Outcomes known by then"),
        "purged_rows": Field("Left out as not yet known"),
        "test_rows": Field("Reports tested"),
        "test_overruns": Field("Followed by an overrun"),
    }
    return show.table(calendar(plan), fields, caption="The folds", limit=60)


def sectors(segments: pd.DataFrame) -> Html | None:
    return _segments(segments, Field("Sector"), "ROC-AUC in the largest sectors")


def sizes(segments: pd.DataFrame, params: Params) -> Html | None:
    cuts = [f"{fmt.compact(cut)} {params.unit}".strip() for cut in params.cost_tiers]
    between = [f"{low} to {high}" for low, high in pairwise(cuts)]
    tiers = [f"Under {cuts[0]}", *between, f"{cuts[-1]} or more"]
    return _segments(segments, Field("Cost", lambda tier: tiers[int(tier)]), "ROC-AUC by size")


def _segments(segments: pd.DataFrame, first: Field, caption: str) -> Html | None:
    fields = {
        "segment": first,
        "rows": Field("Reports"),
        "overruns": Field("Overran", fmt.percent),
        "recommended": Field(_method("recommended")),
        "reference": Field(_method("reference"), fmt.number),
        "deadline": Field(_method("deadline"), fmt.number),
    }
    return show.table(segments, fields, caption=caption)
