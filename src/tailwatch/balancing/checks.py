"""Signs that the method does or does not suit the table."""

import pandas as pd

from tailwatch.balancing.evaluate import (
    ENOUGH_RARE_ROWS,
    MAX_VARIANCE_IN_ONE_ROW,
    Verdict,
    estimate,
)
from tailwatch.common.fmt import say
from tailwatch.evaluation.checks import Check, chances_add_up, ranges_hold
from tailwatch.imbalanced.leaning import COVERAGE

LEAKING_CORRELATION = 0.99  # a judgement


def enough_rare_rows(verdict: Verdict) -> Check:
    detail = say(
        "Rare rows tested: {rows:count}[, in {groups:count} groups that count once each]. With"
        " fewer than {enough}, one or two can decide the result.",
        rows=verdict.rows["rare"].sum(),
        groups=verdict.rare_groups,
        enough=ENOUGH_RARE_ROWS,
    )
    return Check.that("Enough rare rows", verdict.rare_units >= ENOUGH_RARE_ROWS, detail)


def one_row(verdict: Verdict) -> Check:
    row, share = verdict.most_extreme
    detail = (
        f"The most extreme value, {verdict.target[row]:,.6g} in row {row} counting from 0, makes"
        f" {share:.0%} of the target's variance."
    )
    return Check.that("No one value swamps the rest", share <= MAX_VARIANCE_IN_ONE_ROW, detail)


def skill(verdict: Verdict) -> Check:
    own, guess = (estimate(verdict.scores, m, "rmse", "value").value for m in ("expected", "mean"))
    detail = f"The expected value's RMSE is {own / guess:.0%} of that of always guessing the mean."
    detail = detail if verdict.skilful else f"{detail} That is no clear gain."
    return Check.that("The columns predict the target", verdict.skilful, detail)


def cost(verdict: Verdict, tolerance: float) -> Check:
    overall = estimate(verdict.scores, "recommended", "rmse")
    detail = (
        f"Error on all rows was {overall.value:.0%} of plain XGBoost's; the search allowed"
        f" itself {1 + tolerance:.0%}."
    )
    return Check.that("The overall cost is as planned", not overall.low > 1 + tolerance, detail)


def gain_across_folds(folds: pd.DataFrame) -> Check:
    name, gains = "The gain holds across folds", folds["rare_ratio"].dropna() < 1
    if gains.empty:
        return Check(name, "not applicable", "No fold has rare rows.")
    detail = (
        f"Error on rare rows was below the naive rule's in {gains.sum()} of the {len(gains)} folds"
        " that have any."
    )
    return Check.that(name, gains.mean() > 0.5, detail)


def ranges(coverage: pd.DataFrame) -> Check:
    held, rows = coverage["held"], coverage["rows"]
    detail = (
        f"The {COVERAGE:.0%} ranges held {held[0]:.0%} of all rows, {held[1]:.0%} of the tenth"
        f" predicted highest and {held[2]:.0%} of the tenth predicted lowest."
    )
    return ranges_hold("The ranges hold", held * rows, rows, COVERAGE, detail)


def chances(verdict: Verdict) -> Check:
    rows = verdict.rows.rename(columns={"rare_chance": "chance", "rare": "happened"})
    return chances_add_up(rows.assign(event="rare values", unit=verdict.units))


def leakage(features: pd.DataFrame, target: pd.Series) -> Check:
    """Warns of a numeric feature, at least half filled, that ranks the rows as the target does."""
    name, numbers = "No column gives the target away", features.select_dtypes("number")
    filled = numbers.loc[:, (numbers.notna().mean() >= 0.5) & (numbers.nunique() > 1)]
    closeness = filled.rank().corrwith(target.rank()).abs().dropna()
    if closeness.empty:
        return Check(name, "not applicable", "There is no numeric feature to compare.")
    column, correlation = closeness.idxmax(), closeness.max()
    detail = f"The closest is {column}, with a rank correlation of {correlation:.2f}."
    if correlation < LEAKING_CORRELATION:
        return Check(name, "pass", detail)
    advice = "If it is known only after the target, list it under 'ignore'."
    return Check(name, "warn", f"{detail} {advice}")
