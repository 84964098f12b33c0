"""The evidence tables, with plain labels."""

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import pandas as pd

from tailwatch.overruns.evaluate.scores import METRICS
from tailwatch.overruns.figures import label
from tailwatch.overruns.history.timeline import month_dates
from tailwatch.report import Field, fmt, show, words
from tailwatch.report.markup import Html

if TYPE_CHECKING:
    from tailwatch.overruns.study.evidence import OverrunsEvidence

_METRICS = {"roc_auc": "ROC-AUC", "pr_auc": "PR-AUC", "brier": "Brier score"}
_ORDERS = {
    "expected_loss": "Recommended: expected loss",
    "recommended": "Recommended: risk",
    "size": "Largest first",
}
_FORECASTS = {
    "delay": ("Further delay", "One forecast for all"),
    "growth": ("Cost growth", "One forecast for all"),
    "finish": ("Finish month", "The project's stated date"),
}


def _ranged(text: str, name: str, write: object = fmt.number) -> Field:
    return Field(text, write, span=(f"{name}_low", f"{name}_high"))  # type: ignore[arg-type]


def past_lists(evidence: "OverrunsEvidence") -> Html | None:
    record = evidence.record
    if record is None:
        return None
    figures = record.paired.table("size").set_index(["metric", "method"])
    rows = pd.DataFrame({"unknown": record.unknown.round()})
    for metric in record.paired.metrics:
        rows[[metric, f"{metric}_low", f"{metric}_high"]] = figures.loc[
            metric, ["value", "low", "high"]
        ]
    rows["verdict"] = figures.loc["loss_share", "verdict"].map(words.label).drop("size")
    rows = rows.rename(lambda name: _ORDERS.get(name, label(name)))
    rows = pd.concat([rows, pd.DataFrame(record.by_lot, ["Drawn by lot"])])
    fields = {
        "order": Field("Ranked by"),
        "loss_share": _ranged("Share of the loss", "loss_share", fmt.percent),
        "verdict": Field("Against largest first"),
        "overran": _ranged("Overran", "overran", fmt.percent),
        "unknown": Field("Outcome unknown"),
    }
    caption = f"The top {evidence.study.params.capacity} of each test month"
    return show.table(rows.reset_index(names="order"), fields, caption=caption)


def amounts(evidence: "OverrunsEvidence") -> Html | None:
    rows = [
        vars(found)
        | {"forecast": _FORECASTS[name][0], "rule": _FORECASTS[name][1]}
        | {"ratio": found.ratio.value, "ratio_low": found.ratio.low, "ratio_high": found.ratio.high}
        for name, found in evidence.accuracy.items()
    ]
    fields = {
        "forecast": Field("Forecast"),
        "rule": Field("Rule"),
        "ratio": _ranged("Miss, over the rule's", "ratio", partial(fmt.number, digits=3)),
        "verdict": Field("Verdict", words.label),
        "p50_held": Field("Within P50", fmt.percent),
        "p80_held": Field("Within P80", fmt.percent),
        "reports": Field("Reports"),
    }
    return show.table(pd.DataFrame(rows), fields, caption="Each forecast against its rule")


def capacity(capacities: pd.DataFrame) -> Html | None:
    """One row per list length and measure, so that methods are compared along a row."""
    measures = {
        "precision": ("Listed that overran", fmt.percent),
        "recall": ("Overruns listed", fmt.percent),
        "lead_months": ("Months of warning", lambda months: fmt.number(months, 1)),
    }
    rows = [
        {"top": f"Top {top}", "measure": text}
        | dict(zip(part["method"], map(write, part[measure]), strict=True))
        for top, part in capacities.groupby("top", sort=False)
        for measure, (text, write) in measures.items()
    ]
    fields = {"top": Field("List"), "measure": Field("Measure")}
    fields |= {method: Field(label(method)) for method in capacities["method"]}
    return show.table(
        pd.DataFrame(rows),
        fields,
        caption="What each length of list caught, with the riskiest first",
    )


def scores(table: pd.DataFrame, *, pooled: bool) -> Html | None:
    fields = {} if pooled else {"fold": Field("Fold")}
    fields["method"] = Field("Method", label)
    for metric, text in _METRICS.items():
        fields[metric] = _ranged(text, metric, partial(fmt.number, digits=2 + (metric == "brier")))
    fields |= {
        "precision": Field("Precision", fmt.percent),
        "recall": Field("Recall", fmt.percent),
        "false_alert_rate": Field("False alerts", fmt.percent),
    }
    rows = table[(table["fold"] == 0) == pooled]
    caption = "All folds together" if pooled else "Fold by fold"
    return show.table(rows, fields, caption=caption, limit=30, file="scores.csv")


def gains(evidence: "OverrunsEvidence") -> Html | None:
    if evidence.pooled is None:
        return None
    rows = []
    for rival in evidence.pooled.paired.methods[1:]:
        row: dict[str, object] = {"rival": label(rival)}
        for metric in METRICS:
            gain = evidence.pooled.paired.difference(metric, "recommended", rival)
            row |= {metric: gain.value, f"{metric}_low": gain.low, f"{metric}_high": gain.high}
        rows.append(row)
    fields = {"rival": Field("Compared with")}
    for metric, text in (_METRICS | {"brier": "Brier score (below 0 is better)"}).items():
        fields[metric] = _ranged(text, metric, partial(fmt.number, digits=3))
    caption = "The recommended model less each rival, on the same reports"
    return show.table(pd.DataFrame(rows), fields, caption=caption)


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


def sectors(evidence: "OverrunsEvidence") -> Html | None:
    return _segments(evidence.segments["sector"], Field("Sector"), "ROC-AUC in the largest sectors")


def sizes(evidence: "OverrunsEvidence") -> Html | None:
    params, tiers = evidence.study.params, ["Smallest third", "Middle third", "Largest third"]
    if cuts := [f"{fmt.compact(cut)} {params.unit}".strip() for cut in params.cost_tiers]:
        between = [f"{low} to {high}" for low, high in pairwise(cuts)]
        tiers = [f"Under {cuts[0]}", *between, f"{cuts[-1]} or more"]
    rows = evidence.segments["cost_tier"]
    named = rows.assign(segment=[tiers[int(tier)] for tier in rows.get("segment", [])])
    return _segments(named, Field("Cost"), "ROC-AUC by cost")


def _segments(segments: pd.DataFrame, first: Field, caption: str) -> Html | None:
    fields = {"segment": first, "rows": Field("Reports"), "overruns": Field("Overran", fmt.percent)}
    for method in segments.columns.drop(list(fields), errors="ignore"):
        fields[method] = Field(label(method), None if method == "recommended" else fmt.number)
    return show.table(segments, fields, caption=caption)
