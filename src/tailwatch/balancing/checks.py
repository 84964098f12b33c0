"""Signs that the method does or does not suit the table."""

import pandas as pd

from tailwatch.balancing.evaluate import MAX_VARIANCE_IN_ONE_ROW, most_extreme
from tailwatch.evaluation.checks import Check, chances_add_up, ranges_hold
from tailwatch.imbalanced.leaning import COVERAGE
from tailwatch.imbalanced.tradeoff import Gain

LEAKING_CORRELATION = 0.99  # a judgement


def one_row(target: pd.Series) -> Check:
    row, share = most_extreme(target)
    detail = f"{target[row]:,.6g} in row {row}, counting from 0, makes {share:.0%} of the variance."
    passed, problem = share <= MAX_VARIANCE_IN_ONE_ROW, "One extreme value decides most scores."
    return Check.that("No one value swamps the rest", passed, detail, problem)


def skill(chosen: Gain, tested: Gain) -> Check:
    """`chosen` is from the folds that made the choices, and `tested` from the nested test."""
    detail = f"The blend has {tested.skill.value:.0%} of the typical miss of guessing the average."
    passed = chosen.skilful and tested.skilful
    problem = "The model is not clearly better than guessing the average."
    return Check.that("The columns predict the target", passed, detail, problem)


def gain_holds(chosen: Gain, tested: Gain) -> Check:
    name = "The gain holds across folds"
    if not chosen.helps:
        return Check(name, "not applicable", "The predictions do not lean.")
    detail = f"On rare rows, leaning has {tested.over_shift.value:.0%} of the best constant's miss."
    problem = "The stricter test does not confirm that leaning towards rare values helps."
    return Check.that(name, tested.over_shift.high < 1, detail, problem)


def ranges(coverage: pd.DataFrame) -> Check:
    held, rows = coverage["held"], coverage["rows"]
    detail = f"The {COVERAGE:.0%} ranges held {held[0]:.0%}, and {held.min():.0%} where worst."
    return ranges_hold("The ranges hold", held * rows, rows, COVERAGE, detail)


def chances(rows: pd.DataFrame) -> Check:
    named = rows.rename(columns={"rare_chance": "chance", "rare": "happened"})
    return chances_add_up(named.assign(event="rare values"))


def leakage(features: pd.DataFrame, target: pd.Series) -> Check:
    """Warns of a numeric feature, at least half filled, that ranks the rows as the target does."""
    name, numbers = "No column gives the target away", features.select_dtypes("number")
    filled = numbers.loc[:, (numbers.notna().mean() >= 0.5) & (numbers.nunique() > 1)]
    closeness = filled.rank().corrwith(target.rank()).abs().dropna()
    if closeness.empty:
        return Check(name, "not applicable", "There is no numeric feature to compare.")
    column, correlation = closeness.idxmax(), closeness.max()
    detail = f"The closest is {column}, with a rank correlation of {correlation:.2f}."
    problem = "A column nearly repeats the target. If it is known only later, 'ignore' it."
    return Check.that(name, correlation < LEAKING_CORRELATION, detail, problem)
