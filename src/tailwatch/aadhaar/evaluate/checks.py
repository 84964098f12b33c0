"""Checks on whether the alerts can be trusted for this data."""

import numpy as np
import pandas as pd

from tailwatch.aadhaar.counts import COUNTS, SIDES, days_since_previous, mirrored, previous_rows
from tailwatch.aadhaar.evaluate.alerts import is_alert
from tailwatch.aadhaar.evaluate.grading import Grades
from tailwatch.aadhaar.evaluate.overview import SMALL_COUNT
from tailwatch.evaluation.checks import Check

MOST_ALERTS = 0.03
LEAST_SCORED = 0.9
LEAST_KEPT = 0.7


def run(
    scores: pd.DataFrame,
    levels: pd.DataFrame,
    grades: Grades | None,
    engines: pd.DataFrame,
    train_until: pd.Timestamp,
) -> list[Check]:
    """Every check, with its evidence."""
    scored = scores["risk"].notna().mean()
    kept = engines[["kept_without", "kept_doubled"]].min(axis=None)
    ours = levels.loc["recommended"]
    return [
        _beats(grades, "reference", "the reference"),
        _beats(grades, "naive", "the naive rule"),
        _rare(scores, train_until),
        Check.that(
            "The top is not small-number noise",
            ours["small_at_top"] <= ours["small_overall"],
            f"{ours['small_at_top']:.0%} of the 100 riskiest days have {SMALL_COUNT} or fewer"
            f" updates on a side, against {ours['small_overall']:.0%} of all days.",
        ),
        Check.that(
            "The list does not hang on one weight",
            kept >= LEAST_KEPT,
            f"Removing or doubling any one engine keeps at least {kept:.0%} of the top 100.",
        ),
        _warnings_lead(scores),
        Check.that(
            "Nearly all days can be scored",
            scored >= LEAST_SCORED,
            f"{scored:.1%} of pincode-days have enough history to be scored.",
        ),
        _separate_sides(scores),
    ]


def _beats(grades: Grades | None, method: str, label: str) -> Check:
    name = f"Finds planted anomalies better than {label}"
    if grades is None:
        return Check(name, "not applicable", "Too few anomalies could be planted after training.")
    if method not in grades.methods.index:
        return Check(name, "not applicable", "It needs both sides, and scored nothing here.")
    gain = grades.methods.loc[method, "gain"]
    detail = (
        f"Average precision differs by {gain.value:+.2f} ({gain.low:+.2f} to {gain.high:+.2f})."
    )
    return Check.that(name, gain.verdict(higher_is_better=True) == "better", detail)


def _rare(scores: pd.DataFrame, train_until: pd.Timestamp) -> Check:
    name = "Alerts stay rare after training"
    later = is_alert(scores)[(scores["date"] > train_until) & scores["risk"].notna()]
    if later.empty:
        return Check(name, "not applicable", "No scored day comes after the training period.")
    detail = f"{later.mean():.1%} of later pincode-days are at Monitor or above."
    remedy = " If behaviour has changed, move train_until later."
    rare = later.mean() <= MOST_ALERTS
    return Check.that(name, rare, detail + ("" if rare else remedy))


def _warnings_lead(scores: pd.DataFrame) -> Check:
    name = "Early warnings come before alerts"
    before, alert = previous_rows(scores), is_alert(scores).to_numpy()
    after_calm = (days_since_previous(scores) == 1) & (scores["level"] == "Normal").to_numpy()[
        before
    ]
    warned = after_calm & scores["early_warning"].to_numpy()[before]
    if warned.sum() < 100 or not np.any(after_calm & ~warned):
        return Check(name, "not applicable", "There are too few early warnings to tell.")
    with_warning, without = alert[warned].mean(), alert[after_calm & ~warned].mean()
    return Check.that(
        name,
        with_warning > without,
        f"A Normal day with an early warning is followed by an alert the next day"
        f" {with_warning:.1%} of the time; without one, {without:.1%}.",
    )


def _separate_sides(scores: pd.DataFrame) -> Check:
    name = "The two sides are separate counts"
    both = scores[COUNTS].dropna()
    if both.empty:
        return Check(name, "not applicable", "No pincode-day has both sides.")
    # Matching a day with the pincode's previous one shows how often counts agree by chance.
    earlier = both[SIDES["demographic"]].groupby(scores["pincode"]).shift()
    copies, chance = mirrored(both).sum(), mirrored(both[SIDES["biometric"]].join(earlier)).sum()
    separate = copies <= 2 * chance + 10
    detail = (
        f"{copies:,} pincode-days have the same counts on both sides, where chance would give about"
        f" {chance:,}."
    )
    cause = " Rows of one file seem to have been copied into the other; flagged.csv lists them."
    return Check.that(name, separate, detail + ("" if separate else cause))
