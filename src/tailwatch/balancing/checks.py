"""Signs that the method does or does not suit the table."""

import numpy as np
import pandas as pd

from tailwatch.balancing.evaluate.scoring import figure
from tailwatch.balancing.evaluate.verdict import ENOUGH_RARE_ROWS, MOST_IN_ONE_ROW, Verdict
from tailwatch.evaluation.checks import Check
from tailwatch.imbalanced.outcomes import COVERAGE

_GIVES_AWAY = 0.99
_LEAST_HELD = 0.87
_MOST_DEVIATIONS = 3


def enough_rare_rows(verdict: Verdict) -> Check:
    rows, units = verdict.rows["rare"].sum(), verdict.rare_units
    tied = f", in {units:,} groups that count once each" if units < rows else ""
    return Check.that(
        "Enough rare rows",
        units >= ENOUGH_RARE_ROWS,
        f"Rare rows tested: {rows:,}{tied}. With fewer than {ENOUGH_RARE_ROWS}, one or two can"
        " decide the result.",
    )


def one_row(verdict: Verdict) -> Check:
    row, share = verdict.largest
    return Check.that(
        "No one value swamps the rest",
        share <= MOST_IN_ONE_ROW,
        f"The most extreme value, {verdict.target[row]:,.6g} in row {row} counting from 0, makes"
        f" {share:.0%} of the target's variance.",
    )


def skill(verdict: Verdict) -> Check:
    own, guess = (figure(verdict.scores, m, "rmse", "value").value for m in ("expected", "mean"))
    return Check.that(
        "The columns predict the target",
        verdict.skilful,
        f"The expected value's RMSE is {own / guess:.0%} of that of always guessing the mean"
        + ("." if verdict.skilful else ": no clear gain."),
    )


def cost(verdict: Verdict, tolerance: float) -> Check:
    overall = figure(verdict.scores, "recommended", "rmse")
    return Check.that(
        "The overall cost is as planned",
        not overall.low > 1 + tolerance,
        f"Error on all rows was {overall.value:.0%} of plain XGBoost's; the search allowed"
        f" itself {1 + tolerance:.0%}.",
    )


def steadiness(folds: pd.DataFrame) -> Check:
    name, ratios = "The gain holds across folds", folds["rare_ratio"].dropna()
    if ratios.empty:
        return Check(name, "not applicable", "No fold has rare rows.")
    return Check.that(
        name,
        (ratios < 1).mean() > 0.5,
        f"Error on rare rows was below the naive rule's in {(ratios < 1).sum()} of the"
        f" {len(ratios)} folds that have any.",
    )


def ranges(coverage: pd.DataFrame) -> Check:
    """Too few held, and not by chance, in any part."""
    parts = coverage.set_index("among")
    short = (parts["held"] < _LEAST_HELD) & (parts["held_high"] < COVERAGE)
    overall, high, low = parts["held"][["all", "high", "low"]]
    return Check.that(
        "The ranges hold",
        not short.any(),
        f"The {COVERAGE:.0%} ranges held {overall:.0%} of all rows, {high:.0%} of the tenth"
        f" predicted highest and {low:.0%} of the tenth predicted lowest.",
    )


def chances(verdict: Verdict) -> Check:
    name, rows = "The chances add up", verdict.rows
    if not rows["rare"].any():
        return Check(name, "not applicable", "No row is rare.")
    surprise = (rows["rare"] - rows["rare_chance"]).groupby(verdict.units[rows.index]).sum()
    independent = (rows["rare_chance"] * (1 - rows["rare_chance"])).sum()
    deviation = np.sqrt(max(independent, (surprise**2).sum()))
    return Check.that(
        name,
        abs(surprise.sum()) <= _MOST_DEVIATIONS * deviation,
        f"The chances of a rare value add up to {rows['rare_chance'].sum():,.0f} rows, and"
        f" {rows['rare'].sum():,} were rare.",
    )


def giveaway(correlations: pd.Series) -> Check:
    name = "No column gives the target away"
    if correlations.empty:
        return Check(name, "not applicable", "There is no numeric feature to compare.")
    passed = correlations.iloc[0] < _GIVES_AWAY
    return Check.that(
        name,
        passed,
        f"The closest is {correlations.index[0]}, with a rank correlation of"
        f" {correlations.iloc[0]:.2f}."
        + ("" if passed else " If it is known only after the target, list it under 'ignore'."),
    )
