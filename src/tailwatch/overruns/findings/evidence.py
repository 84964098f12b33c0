"""Sentences that say what the backtest shows, and when it shows nothing."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.intervals import Estimate, Verdict
from tailwatch.overruns.evaluate.amounts import Accuracy
from tailwatch.overruns.evaluate.scores import Scored
from tailwatch.overruns.figures import label
from tailwatch.report import fmt, words

if TYPE_CHECKING:
    from tailwatch.overruns.study.evidence import OverrunsEvidence

NOT_MEASURED = "Not measured: too few past reports can be tested."
FEWEST_OF_A_KIND = 20
_NEARLY_ALL = 0.9
_RIVALS = {
    "reference": "the published reference model",
    "deadline": "taking the nearest deadline first",
    "base_rate": "giving the past overrun rate to all",
    "size": "taking the largest first",
}


def _range(estimate: Estimate, digits: int = 2) -> str:
    return fmt.interval(
        estimate.value, estimate.low, estimate.high, partial(fmt.number, digits=digits)
    )


def _against(paired: Comparison, metric: str, rivals: list[str]) -> str:
    grouped: dict[Verdict, list[str]] = {}
    for rival in (rival for rival in rivals if rival in paired.methods):
        verdict = paired.verdict(metric, "recommended", rival)
        grouped.setdefault(verdict, []).append(_RIVALS.get(rival, f"“{label(rival)}”"))
    return ", and ".join(
        words.than(verdict, fmt.listing(names, "or" if verdict == "unclear" else "and"))
        for verdict, names in grouped.items()
    )


def trust(evidence: "OverrunsEvidence") -> list[str]:
    """The verdict on the list first, then on its risks and its amounts."""
    pooled, tested = evidence.pooled, evidence.backtest
    if tested.empty:
        return ["There is no evidence yet of how often this list is right."]
    if pooled is None:
        return [
            "How often such a list is right is not known: "
            f"{fmt.plural(len(tested), 'past report')} could be tested, and "
            f"{fmt.count(tested['outcome'].sum())} led to an overrun."
        ]
    rivals = ["deadline", *list(evidence.models)[1:]]
    return [
        _list_verdict(evidence),
        f"At telling which projects overrun (ROC-AUC {fmt.number(pooled.area('recommended'))}), "
        f"the risks were {_against(pooled.paired, 'roc_auc', rivals)}.",
        *(
            _amount_verdict(name, evidence.accuracy[name])
            for name in ("delay", "growth")
            if name in evidence.accuracy
        ),
    ]


def _list_verdict(evidence: "OverrunsEvidence") -> str:
    if evidence.record is None:
        return ""
    paired, order, places = evidence.record.paired, evidence.order, evidence.study.params.capacity
    ours, largest = (paired.estimate("loss_share", name).value for name in (order, "size"))
    if pd.isna(ours):
        return ""
    if evidence.record.by_lot["loss_share"] > _NEARLY_ALL:
        return f"A list of {places} takes in nearly every project, so its order was not tested."
    verdict = words.than(paired.verdict("loss_share", order, "size"), _RIVALS["size"])
    return (
        f"In the backtest, the top {places} held {fmt.percent(ours)} of the loss: "
        f"{verdict} ({fmt.percent(largest)})."
    )


def _amount_verdict(name: str, accuracy: Accuracy) -> str:
    change = accuracy.ratio.value - 1
    by = f", missing by {fmt.percent(abs(change))} {'more' if change > 0 else 'less'}"
    return (
        f"Forecasts of {'delay' if name == 'delay' else 'cost growth'} were "
        f"{words.than(accuracy.verdict, 'one forecast for all')}"
        f"{by * (accuracy.verdict != 'unclear')}, and P80 held "
        f"{fmt.percent(accuracy.p80_held)} of the time."
    )


def past_lists(evidence: "OverrunsEvidence") -> str:
    record, order = evidence.record, evidence.order
    if record is None:
        return NOT_MEASURED
    entries, unknown = record.entries[order], record.unknown[order]
    overran = record.paired.estimate("overran", order).value
    lists, count = fmt.plural(record.months, "test month"), fmt.plural(entries, "entry", "entries")
    lost = f"The outcome never became known for {fmt.count(unknown)}. Of the rest,"
    if pd.isna(overran):
        return f"The lists of {lists} had {count}, and no outcome among them became known."
    return (
        f"The lists of {lists} had {count}. "
        f"{lost if round(unknown) else 'Every outcome became known:'} {fmt.percent(overran)} "
        f"overran, against a stated risk of {fmt.percent(record.stated[order])} on average."
    )


def portfolio(ranges: pd.DataFrame) -> str:
    parts = []
    for name, text in (("growth", "cost growth"), ("delay", "delay")):
        if len(rows := ranges[ranges[name] > 0]):
            held = rows[f"{name}_actual"].between(rows[f"{name}_low"], rows[f"{name}_high"])
            parts.append(f"{text} in {held.sum()} of {len(rows)}")
    return f"The portfolio's 80% range held its {fmt.listing(parts)} test months." * bool(parts)


def skill(evidence: "OverrunsEvidence") -> list[str]:
    pooled = evidence.pooled
    if pooled is None:
        return [NOT_MEASURED]
    rivals = [*list(evidence.models)[1:], "base_rate"]
    share = fmt.percent(pooled.overruns / pooled.rows)
    overall = _range(pooled.paired.estimate("roc_auc", "recommended"))
    sentences = [
        f"On {fmt.plural(pooled.rows, 'past report')}, {share} of them followed by an overrun, the "
        f"recommended model's ROC-AUC is {overall}. As probabilities (Brier score), its risks were "
        f"{_against(pooled.paired, 'brier', rivals)}."
    ]
    for kind, column in (("cost", "cost risk"), ("schedule", "delay risk")):
        count, area = (evidence.kinds[f"{kind}_{figure}"] for figure in ("overruns", "roc_auc"))
        if 0 < count < FEWEST_OF_A_KIND:
            sentences.append(
                f"The {column} cannot be judged on {fmt.plural(count, 'such overrun')}."
            )
        elif 0 < count < pooled.overruns:
            sentences.append(f"The {column} alone has ROC-AUC {fmt.number(area)}.")
    return sentences


def lead_time(evidence: "OverrunsEvidence") -> str:
    params, table = evidence.study.params, evidence.capacity
    if table.empty:
        return NOT_MEASURED
    rows = table[table["top"] == str(params.capacity)].set_index("method")
    ours, reference = rows.loc["recommended"], rows.loc["reference"]
    if not ours["events_warned"] > 0:
        return f"The {params.capacity} riskiest of each report gave warning of no overrun."
    return (
        f"Reviewing the {params.capacity} riskiest of each report would have given warning of "
        f"{fmt.percent(ours['events_warned'])} of overruns, on average "
        f"{fmt.number(ours['lead_months'], 1)} months ahead (reference model: "
        f"{fmt.percent(reference['events_warned'])}, {fmt.number(reference['lead_months'], 1)} "
        f"months). A warning is counted from the first alert in a tested month, at most "
        f"{fmt.plural(params.horizon_months, 'month')} before the report that shows the overrun."
    )


def motion(halves: Scored | None) -> str:
    if halves is None:
        return NOT_MEASURED
    if not {"motion", "state"} <= set(halves.paired.methods):
        return "Not measured: the whitelist holds only one of the two kinds of feature."
    alone, added = (
        halves.paired.difference("roc_auc", name, "state") for name in ("motion", "reference")
    )
    return (
        f"Movement was {words.than(alone.verdict(higher_is_better=True), 'standing')}: using it in "
        f"its place changes ROC-AUC by {_range(alone, 3)}, and adding it by {_range(added, 3)}."
    )


def leak(evidence: "OverrunsEvidence") -> str:
    effect, plan = evidence.leak, evidence.study.folds_
    if plan.empty:
        return NOT_MEASURED
    opening = (
        "Every score on this page comes from models that knew only what was known at the time."
    )
    if effect is None:
        return f"{opening} The last fold cannot show what a leak would have done."
    honest, leaky = (fmt.number(effect.area(name)) for name in ("reference", "unpurged"))
    change = _range(effect.paired.difference("roc_auc", "unpurged", "reference"), 3)
    purged = fmt.plural(plan["purged_rows"].iloc[-1], "report")
    return (
        f"{opening} Had the last fold also learnt from {purged} whose outcome was still unknown, "
        f"the reference model's ROC-AUC would have read {leaky} in place of {honest}, a change of "
        f"{change}."
    )


def unseen(withheld: Scored | None) -> str:
    if withheld is None:
        return "There are too few reports to test on projects that were kept out of training."
    areas = [
        f"{label(name)} {_range(withheld.paired.estimate('roc_auc', name))}"
        for name in withheld.paired.methods
    ]
    return (
        f"ROC-AUC on a fifth of the projects, kept out of training altogether "
        f"({fmt.plural(withheld.rows, 'test report')}): {'; '.join(areas)}."
    )


def thresholds(evidence: "OverrunsEvidence") -> str:
    params = evidence.study.params
    if evidence.pooled is None:
        return NOT_MEASURED
    horizon = fmt.plural(params.horizon_months, "month")
    by_deadline = f", and the deadline rule when completion is due within {horizon}"
    return (
        f"For precision, recall and false alerts, a model alerts at a risk of "
        f"{fmt.percent(params.alert_risk)} or more{by_deadline * ('deadline' in evidence.methods)}."
    )


def metrics(evidence: "OverrunsEvidence") -> dict[str, Any]:
    """The evidence's figures, for metrics.json."""
    lists = {"lists": evidence.record, "lists_of_tested_reports": evidence.record_on_tested}
    audits = {"pooled": (evidence.pooled, "reference"), "unseen": (evidence.unseen, "reference")}
    audits |= {"ablation": (evidence.ablation, "reference"), "leak": (evidence.leak, "reference")}
    plain = (
        "scores",
        "accuracy",
        "portfolio",
        "capacity",
        "calibration",
        "kinds",
        "drift",
        "segments",
    )
    return (
        {
            name: each and vars(each) | {"paired": each.paired.table("size")}
            for name, each in lists.items()
        }
        | {
            name: each and vars(each) | {"paired": each.paired.table(base)}
            for name, (each, base) in audits.items()
        }
        | {name: getattr(evidence, name) for name in plain}
    )
