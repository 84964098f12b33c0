"""The overruns study's backtest on each panel, one column a panel."""

from collections.abc import Iterator, Mapping

import pandas as pd

from tailwatch import Overruns
from tailwatch.common import fmt
from tailwatch.evaluation.comparison import Estimate
from tailwatch.overruns.history import Past
from tailwatch.overruns.params import Params
from tailwatch.overruns.study import OverrunsEvidence


def tables(params: Mapping[str, Params]) -> Iterator[pd.DataFrame]:
    columns = {name: _column(Overruns(each).fit().evaluate()) for name, each in params.items()}
    rows = dict.fromkeys(row for column in columns.values() for row in column)
    yield pd.DataFrame(columns, list(rows)).reset_index(names="")


def _ranged(found: Estimate) -> str:
    return fmt.interval(found.value, found.low, found.high, fmt.number)


def _totals(evidence: OverrunsEvidence) -> dict[str, str]:
    """The mean miss of each test month's totals, and how often their ranges held."""
    cells, months = {}, evidence.portfolio.set_index("month")
    for name, label, unit in (
        ("growth", "Net change in cost, in points", months["cost"] / 100),
        ("delay", "Mean delay, in months", 1),
    ):
        if (actual := months[f"{name}_actual"]).notna().any():
            forecasts = {"": months[name], "; the rule's": months[f"{name}_rule"]}
            if name == "growth":
                forecasts["; the median year's"] = months["cost"] * _median_years(evidence)
            misses = (f"{((each - actual) / unit).abs().mean():.1f}" for each in forecasts.values())
            held = actual.between(months[f"{name}_low"], months[f"{name}_high"])
            cells[f"{label}: miss{''.join(forecasts)}"] = "; ".join(misses)
            cells[f"{label}: 80% range held"] = f"{held.sum()} of {len(held)}"
    return cells


def _median_years(evidence: OverrunsEvidence) -> list[float]:
    """For each test month, the median of the portfolio's net changes that were known by then."""
    history, medians = evidence.history, []
    rows = history.outcomes.assign(cost=history.panel["cost"]).eval("net = cost * net_growth")
    for month in evidence.portfolio["month"]:
        sums = rows[Past(history, month.ordinal).known].groupby("month")[["net", "cost"]].sum()
        medians.append((sums["net"] / sums["cost"]).median())
    return medians


def _column(evidence: OverrunsEvidence) -> dict[str, str]:
    if evidence.pooled is None or evidence.lists is None:
        return {}
    pooled, lists = evidence.pooled, evidence.lists.paired
    shares = (lists.estimate("loss_share", order).value for order in ("expected_loss", "size"))
    overran = fmt.percent(evidence.backtest["outcome"].mean())
    overlap = evidence.lists.table.loc["expected_loss", "overlap"]
    cells = {
        "Test reports (overran)": f"{len(evidence.backtest):,} ({overran})",
        "Top 20's share of loss; largest first": "; ".join(fmt.percent(s, 1) for s in shares),
        "The one over the other": _ranged(lists.ratio("loss_share", "expected_loss", "size")),
        "Of the top 20, among the 20 largest": fmt.count(overlap),
        "ROC-AUC of `risk`": _ranged(pooled.estimate("roc_auc", "recommended")),
    }
    for method, label in (("reference", "reference"), ("deadline", "deadline rule")):
        if method in evidence.methods:
            cells[f"ROC-AUC, {label}"] = fmt.number(pooled.estimate("roc_auc", method).value)
    for name, label in {
        "delay": "Delay: pinball loss over the reference class's",
        "growth": "Growth: pinball loss over the reference class's",
        "finish": "Finish: miss over the stated date's",
    }.items():
        if name in evidence.accuracy.index:
            found = evidence.accuracy.loc[name]
            cells[label] = _ranged(Estimate(*found[["ratio", "ratio_low", "ratio_high"]]))
            cells[f"{name.capitalize()} within P80"] = fmt.percent(found.p80_held)
    cells |= _totals(evidence)
    for measure, rows in evidence.outside_view.query("classes == 'all'").groupby("measure"):
        held = (fmt.percent(share) for share in rows["p80_held"])
        cells[f"Outside view: {measure} within P80, by horizon"] = "; ".join(held)
    if evidence.unseen:
        area = evidence.unseen.estimate("roc_auc", "recommended")
        cells["ROC-AUC on withheld projects"] = fmt.number(area.value)
    if halves := evidence.ablation:
        gain = halves.difference("roc_auc", "motion", "state")
        cells["Reference: motion features less state features"] = _ranged(gain)
    if leak := evidence.leak:
        gain = leak.difference("roc_auc", "unpurged", "reference")
        cells["Reference: gain in the last fold if not purged"] = _ranged(gain)
    return cells
