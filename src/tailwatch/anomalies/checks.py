"""Checks on whether the alerts can be trusted for this data."""

from typing import TYPE_CHECKING

import pandas as pd

from tailwatch.anomalies.evaluate.grading import METRIC, Grades
from tailwatch.anomalies.features.added import looking_ahead
from tailwatch.anomalies.models.fusion import is_alert
from tailwatch.common import fmt
from tailwatch.evaluation.checks import Check

if TYPE_CHECKING:
    from tailwatch.anomalies.study import AnomalyStudy

RIVALS = {"reference": "the reference", "ears_c2": "EARS C2", "naive": "the naive rule"}
MOST_ALERTS = 0.03
LEAST_SCORED = 0.9


def run(study: "AnomalyStudy", grades: Grades | None) -> list[Check]:
    scores, layout = study.scores_, study.layout_
    rows, scored = f"{layout.word(layout.unit)}-{layout.period}s", scores["risk"].notna()
    checks = [
        *_beats(grades),
        _rare(scores[["level"]][scored & (scores["date"] > study.train_until_)], rows),
        Check.that(
            "Nearly all rows can be scored",
            scored.mean() >= LEAST_SCORED,
            f"{scored.mean():.1%} of {rows} have enough history to be scored.",
        ),
    ]
    if study.added_features:
        ahead = looking_ahead(study.dataset_.frame, study.added_features, study.train_until_)
        detail = f"Without the later days, earlier values change in {fmt.listing(ahead) or 'none'}."
        checks.append(Check.that("No added feature sees the future", not ahead, detail))
    return checks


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


def _rare(later: pd.DataFrame, rows: str) -> Check:
    name = "Alerts stay rare after training"
    if later.empty:
        return Check(name, "not applicable", "No scored row comes after the training period.")
    share = is_alert(later).mean()
    remedy = " If behaviour has changed, move train_until later." * bool(share > MOST_ALERTS)
    detail = f"{share:.1%} of later {rows} are at Monitor or above.{remedy}"
    return Check.that(name, share <= MOST_ALERTS, detail)
