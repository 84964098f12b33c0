"""Checks on whether the alerts can be trusted for this data."""

import pandas as pd

from tailwatch.anomalies.evaluate import METRIC, Grades
from tailwatch.anomalies.layout import Layout
from tailwatch.common import fmt
from tailwatch.evaluation.checks import Check

RIVALS = {"reference": "the reference", "ears_c2": "EARS C2", "naive": "the naive rule"}
MOST_ALERTS, LEAST_SCORED = 0.05, 0.9  # judgements


def run(layout: Layout, scores: pd.DataFrame, grades: Grades | None) -> list[Check]:
    rows, scored = f"{layout.word(layout.unit)}-{layout.period}s", scores["risk"].notna()
    alerts = (scores["level"][scored] > "Normal").mean()
    return [
        *_beats(grades),
        Check.that(
            "Alerts are rare",
            alerts <= MOST_ALERTS,
            f"{alerts:.1%} of {rows} are at Monitor or above. Chance alone gives about 1%.",
        ),
        Check.that(
            "Nearly all rows can be scored",
            scored.mean() >= LEAST_SCORED,
            f"{scored.mean():.1%} of {rows} have enough history to be scored.",
        ),
    ]


def _beats(grades: Grades | None) -> list[Check]:
    name = "Finds planted anomalies better than"
    if grades is None:
        detail = "Too few anomalies could be planted after training."
        return [Check(f"{name} simple rules", "not applicable", detail)]
    gains = {
        label: grades.comparison.difference(METRIC, "recommended", method)
        for method, label in RIVALS.items()
        if method in grades.methods
    }
    return [
        Check.that(
            f"{name} {label}",
            gain.verdict(higher_is_better=True) == "better",
            f"Average precision differs by {fmt.interval(gain.value, gain.low, gain.high)}.",
        )
        for label, gain in gains.items()
    ]
