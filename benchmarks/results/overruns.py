"""The overruns study's backtest on each panel, one column a panel."""

from collections.abc import Iterator, Mapping

import pandas as pd

from tailwatch import Overruns
from tailwatch.common import fmt
from tailwatch.evaluation.intervals import Estimate
from tailwatch.overruns.params import Params
from tailwatch.overruns.study import OverrunsEvidence


def tables(params: Mapping[str, Params]) -> Iterator[pd.DataFrame]:
    columns = {name: _column(Overruns(each).fit().evaluate()) for name, each in params.items()}
    rows = dict.fromkeys(row for column in columns.values() for row in column)
    yield pd.DataFrame(columns, list(rows)).reset_index(names="")


def _ranged(found: Estimate) -> str:
    return fmt.interval(found.value, found.low, found.high, fmt.number)


def _column(evidence: OverrunsEvidence) -> dict[str, str]:
    if evidence.pooled is None or evidence.lists is None:
        return {}
    pooled, lists = evidence.pooled, evidence.lists.paired
    shares = (lists.estimate("loss_share", order).value for order in ("expected_loss", "size"))
    overran = fmt.percent(pooled.overruns / pooled.rows)
    cells = {
        "Test reports (overran)": f"{pooled.rows:,} ({overran})",
        "Top 20's share of loss; largest first": "; ".join(fmt.percent(s, 1) for s in shares),
        "The one over the other": _ranged(lists.ratio("loss_share", "expected_loss", "size")),
        "ROC-AUC of `risk`": _ranged(pooled.paired.estimate("roc_auc", "recommended")),
    }
    for method, label in (("reference", "reference"), ("deadline", "deadline rule")):
        if method in evidence.methods:
            cells[f"ROC-AUC, {label}"] = fmt.number(pooled.area(method))
    for name, label in {
        "delay": "Delay: pinball loss over the reference class's",
        "growth": "Growth: pinball loss over the reference class's",
        "finish": "Finish: miss over the stated date's",
    }.items():
        if found := evidence.accuracy.get(name):
            cells[label] = _ranged(found.ratio)
            cells[f"{name.capitalize()} within P80"] = fmt.percent(found.p80_held)
    if evidence.unseen:
        cells["ROC-AUC on withheld projects"] = fmt.number(evidence.unseen.area("recommended"))
    if halves := evidence.ablation:
        gain = halves.paired.difference("roc_auc", "motion", "state")
        cells["Reference: motion features less state features"] = _ranged(gain)
    if leak := evidence.leak:
        gain = leak.paired.difference("roc_auc", "unpurged", "reference")
        cells["Reference: gain in the last fold if not purged"] = _ranged(gain)
    return cells
