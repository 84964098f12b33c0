"""Checks on whether the alerts can be trusted for this data."""

from collections.abc import Iterator

import pandas as pd

from tailwatch.anomalies.evaluate import Grades
from tailwatch.evaluation.checks import Check

RIVALS = {  # by name, and for a reader who has not heard of them
    "reference": ("the reference", "the published method"),
    "ears_c2": ("EARS C2", "a simple rule on the recent average"),
    "naive": ("the naive rule", "a simple rule on the recent peak"),
}
MOST_ALERTS, LEAST_SCORED = 0.05, 0.9  # judgements


def run(scores: pd.DataFrame, grades: Grades | None) -> Iterator[Check]:
    name = "Finds planted anomalies better than"
    if grades is None:
        yield Check.that(f"{name} simple rules", None, "Too few could be planted after training.")
    for method, (rival, plainly) in RIVALS.items():
        if grades and method in grades.caught:
            yield Check.that(
                f"{name} {rival}",
                grades.verdict(method) == "better",
                f"It found {grades.caught['recommended']:,} against {grades.caught[method]:,}.",
                f"This method did not find clearly more planted changes than {plainly}.",
            )
    scored = scores["risk"].notna()
    alerts = (scores["level"][scored] > "Normal").mean()
    yield Check.that(
        "Alerts are rare",
        alerts <= MOST_ALERTS,
        f"{alerts:.1%} of rows look unusual, where chance gives about 1%.",
        "These counts are erratic, so more findings may be chance than is stated.",
    )
    yield Check.that(
        "Nearly all rows can be scored",
        scored.mean() >= LEAST_SCORED,
        f"{scored.mean():.1%} have enough history.",
        "Many rows have too little history to be checked, so a change in them would be missed.",
    )
