"""Sentences that say what the backtest shows, and when it shows nothing."""

import pandas as pd

from tailwatch.evaluation.intervals import Estimate
from tailwatch.overruns.evaluate import Comparison
from tailwatch.report import fmt

NOT_MEASURED = "Not measured: too few past reports can be tested."
FEWEST_OF_A_KIND = 20
_VERDICTS = {
    "better": "better than",
    "worse": "worse than",
    "unclear": "not clearly different from",
}
_RIVALS = {
    "reference": "a published model's (the reference)",
    "deadline": "a list by nearest deadline",
    "base_rate": "the past overrun rate given to all",
}


def _range(estimate: Estimate, digits: int = 2) -> str:
    return fmt.interval(
        estimate.value, estimate.low, estimate.high, lambda x: fmt.number(x, digits)
    )


def _against(pooled: Comparison, metric: str, rivals: tuple[str, ...]) -> str:
    grouped: dict[str, list[str]] = {}
    for rival in rivals:
        gain = pooled.gains.loc[("recommended", rival), metric]
        verdict = gain.verdict(higher_is_better=metric != "brier")
        grouped.setdefault(verdict, []).append(_RIVALS[rival])
    return ", and ".join(
        _VERDICTS[verdict] + " " + fmt.listing(names, "or" if verdict == "unclear" else "and")
        for verdict, names in grouped.items()
    )


def standing(pooled: Comparison) -> str:
    verdicts = _against(pooled, "roc_auc", ("reference", "deadline"))
    return f"Over all projects, the ranking was {verdicts}."


def skill(pooled: Comparison) -> str:
    if not pooled.measured:
        return NOT_MEASURED
    areas, share = pooled.scores["roc_auc"], pooled.overruns / pooled.rows
    return (
        f"On {fmt.plural(pooled.rows, 'past report')}, {fmt.percent(share)} "
        f"of them followed by an overrun, the recommended model's ROC-AUC is "
        f"{_range(areas['recommended'])}; the reference model's is "
        f"{fmt.number(areas['reference'].value)} and the deadline rule's "
        f"{fmt.number(areas['deadline'].value)}. As probabilities (Brier score), its risks were "
        f"{_against(pooled, 'brier', ('reference', 'base_rate'))}."
    )


def details(measured: dict[str, float]) -> list[str]:
    """How far to trust the watchlist's other columns."""
    if not measured:
        return []
    sentences = []
    for kind, column in (("cost", "cost risk"), ("schedule", "delay risk")):
        count = measured[f"{kind}_overruns"]
        sentences.append(
            f"The {column} alone has ROC-AUC {fmt.number(measured[f'{kind}_roc_auc'])}."
            if count >= FEWEST_OF_A_KIND
            else f"The {column} cannot be judged on {fmt.plural(count, 'such overrun')}."
        )
    ours, constant = (
        fmt.number(measured[key], 1) for key in ("timing_miss", "constant_timing_miss")
    )
    return [
        *sentences,
        f"When an overrun came, “likely in” missed by {ours} months on average; the best single "
        f"guess for all, made with hindsight, missed by {constant}.",
    ]


def lead_time(capacities: pd.DataFrame, capacity: int, horizon: int) -> str:
    if capacities.empty:
        return NOT_MEASURED
    rows = capacities[capacities["top"] == str(capacity)].set_index("method")
    ours, reference = rows.loc["recommended"], rows.loc["reference"]
    if not ours["events_warned"] > 0:
        return f"The top {capacity} of each report gave warning of no overrun."
    return (
        f"Reviewing the top {capacity} of each report would have given warning of "
        f"{fmt.percent(ours['events_warned'])} of overruns, on average "
        f"{fmt.number(ours['lead_months'], 1)} months ahead (reference model: "
        f"{fmt.percent(reference['events_warned'])}, {fmt.number(reference['lead_months'], 1)} "
        f"months). A warning is counted from the first alert in a tested month, at most "
        f"{fmt.plural(horizon, 'month')} before the report that shows the overrun."
    )


def motion(halves: Comparison) -> str:
    if not halves.measured:
        return NOT_MEASURED
    if halves.gains.empty:
        return "Not measured: the whitelist holds only one of the two kinds of feature."
    alone, added = halves.gains["roc_auc"]
    answers = {"better": "Yes", "worse": "No", "unclear": "Not clearly"}
    return (
        f"{answers[alone.verdict(higher_is_better=True)]}. Using movement in place of standing "
        f"changes ROC-AUC by {_range(alone, 3)}. Adding movement to standing changes it by "
        f"{_range(added, 3)}."
    )


def leak(effect: Comparison, plan: pd.DataFrame) -> str:
    if plan.empty:
        return NOT_MEASURED
    purged = plan["purged_rows"].iloc[-1]
    opening = (
        "Every score on this page comes from models that knew only what was known at the time."
    )
    if not purged or not effect.measured:
        return f"{opening} The last fold cannot show what a leak would have done."
    honest, leaky = (effect.scores.loc[name, "roc_auc"].value for name in ("reference", "unpurged"))
    change = _range(effect.gains["roc_auc"].iloc[0], 3)
    return (
        f"{opening} Had the last fold also learnt from {fmt.plural(purged, 'report')} whose "
        f"outcome was still unknown, the reference model's ROC-AUC would have read "
        f"{fmt.number(leaky)} in place of {fmt.number(honest)}, a change of {change}."
    )


def unseen(withheld: Comparison) -> str:
    if not withheld.measured:
        return "There are too few reports to test on projects that were kept out of training."
    areas = withheld.scores["roc_auc"]
    return (
        f"On a fifth of the projects kept out of training altogether "
        f"({fmt.plural(withheld.rows, 'test report')}), ROC-AUC is {_range(areas['recommended'])} "
        f"for the recommended model and {_range(areas['reference'])} for the reference."
    )


def thresholds(pooled: Comparison, alert_risk: float, horizon: int) -> str:
    if not pooled.rows:
        return NOT_MEASURED
    return (
        f"For precision, recall and false alerts, a model alerts at a risk of "
        f"{fmt.percent(alert_risk)} or more, and the deadline rule when completion is due within "
        f"{fmt.plural(horizon, 'month')}."
    )
