"""Whether balancing helps: each method against a constant of the same cost, and the checks."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.evaluation.checks import Check, chances_add_up, ranges_hold
from tailwatch.evaluation.comparison import Comparison, bootstrap
from tailwatch.imbalanced.leaning import COVERAGE
from tailwatch.imbalanced.tradeoff import ENOUGH_RARE_ROWS, Gain, resampled_errors

METHODS = ("recommended", "leaned", "expected", "naive", "plain", "mean")
_ENDS = ("", "_low", "_high")
# All are judgements.
MIN_ROWS_FOR_INTERVAL = 5  # with fewer rare rows, an interval would only look certain
MAX_VARIANCE_IN_ONE_ROW = 0.5
LEAKING_CORRELATION = 0.99
END_SHARE = 0.1  # of the rows, for those at one end that are checked apart


def answer(gain: Gain, target: pd.Series) -> str:
    """Either "helps", or the first reason why balancing cannot be said to."""
    if not gain.skilful:
        return "one row" if most_extreme(target)[1] > MAX_VARIANCE_IN_ONE_ROW else "no skill"
    if gain.rare_units < ENOUGH_RARE_ROWS:
        return "too few"
    return "helps" if gain.helps else "no gain"


def most_extreme(target: pd.Series) -> tuple[int, float]:
    """The row furthest from the mean, and its share of all rows' squared distances from it."""
    squared = (target - target.mean()) ** 2
    return int(squared.idxmax()), squared.max() / squared.sum()


def scores(rows: pd.DataFrame, methods: Sequence[str], seed: int) -> pd.DataFrame:
    """Each method's errors, alone and paired against plain, with 95% intervals.

    On the rows for `rare_rmse`, `over_naive` is the ratio to the naive rule's error, and
    `over_shift` the ratio to that of the best shift at exactly the method's overall error.
    """
    units, rare = rows["unit"], rows["rare"].to_numpy(dtype=float)
    absolute = np.abs(rows["actual"].to_numpy() - rows[list(methods)].to_numpy().T).copy()
    squared, relevance = absolute**2, rows["relevance"].to_numpy()

    def figures(weights: np.ndarray) -> list[np.ndarray]:
        rmse = (np.sqrt(squared @ w / (w.sum() or np.nan)) for w in (weights, weights * rare))
        return [absolute @ weights / weights.sum(), *rmse, squared @ (weights * relevance)]

    paired = Comparison(figures, units, ("mae", "rmse", "rare_rmse", "sera"), methods, seed=seed)
    table, errors = paired.table("plain"), resampled_errors(rows, methods, seed)
    on_rare = table["metric"] == "rare_rmse"
    # What may be shifted: a flat guess, plain, and the method's own model without balancing.
    columns = [name + end for name in ("over_naive", "over_shift") for end in _ENDS]
    rivals = {"recommended": ["expected"], "leaned": ["expected"]}
    for row, method in table["method"][on_rare].items():
        shifted = [errors[name] for name in ("flat", "plain", *rivals.get(method, []))]
        ratios = paired.ratio("rare_rmse", method, "naive"), errors[method].over_shift(*shifted)
        table.loc[row, columns] = np.ravel([*map(astuple, ratios)])
    if units[rows["rare"]].nunique() < MIN_ROWS_FOR_INTERVAL:
        table.loc[on_rare, table.filter(regex="low$|high$").columns] = np.nan
        table.loc[on_rare, "verdict"] = "unclear"
    return table


def importance(rows: pd.DataFrame, shuffled: pd.DataFrame, seed: int) -> pd.DataFrame:
    """How many times the error grows when each `column` is shuffled, the largest `ratio` first."""
    some = rows.loc[shuffled.index]
    squared = (np.column_stack([some["expected"], shuffled]).T - some["actual"].to_numpy()) ** 2
    without, whole = squared[1:], squared[0]
    ratios = bootstrap(lambda w: np.sqrt(without @ w / (whole @ w)), some["unit"], seed=seed)
    table = pd.DataFrame(map(astuple, ratios), list(shuffled), ["ratio" + end for end in _ENDS])
    return table.sort_values("ratio", ascending=False, kind="stable").reset_index(names="column")


def coverage(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """How often the ranges `held`, `among` all rows and the tenths at three ends.

    Those are the rows predicted highest and lowest, and the likeliest to be rare. `rare` counts
    the rare rows there, `rare_due` adds up their chances, and `rare_any` is their number among as
    many rows picked at random. `more_rare` is whether `rare` is clearly above that.
    """
    ends = pd.DataFrame({"high": -rows["recommended"], "low": rows["recommended"]})
    places = ends.assign(likely=-rows["rare_chance"]).rank(method="first")
    picks = (places <= round(END_SHARE * len(rows))).assign(all=True)[["all", *places]].astype(int)
    rare, inside = rows["rare"], rows["actual"].between(rows["low"], rows["high"])
    table = pd.DataFrame({"rows": picks.sum(), "held": inside @ picks / picks.sum()})
    table["rare"], table["rare_due"] = rare @ picks, rows["rare_chance"] @ picks
    table["rare_any"] = rare.mean() * table["rows"]
    covariance = (picks - picks.mean()).mul(rare - rare.mean(), axis="index").to_numpy()
    excess = bootstrap(lambda weights: weights @ covariance, rows["unit"], seed=seed)
    enough = rows["unit"][rare].nunique() >= MIN_ROWS_FOR_INTERVAL
    return table.assign(more_rare=[enough and e.low > 0 for e in excess]).reset_index(names="among")


def checks(evidence: Any, rows: pd.DataFrame) -> Iterator[Check]:
    """Signs that the method does or does not suit the table, from the nested test's `rows`.

    The fitted model's own gain must hold there, and most folds must have leaned if it does.
    """
    examples, chosen, gain = evidence.study.examples_, evidence.study.model_.gain_, evidence.gain
    target, (row, share) = examples.target, most_extreme(examples.target)
    detail = f"{target[row]:,.6g} in row {row}, counting from 0, makes {share:.0%} of the variance."
    passed, problem = share <= MAX_VARIANCE_IN_ONE_ROW, "One extreme value decides most scores."
    yield Check.that("No one value swamps the rest", passed, detail, problem)

    detail = f"The blend has {gain.skill.value:.0%} of the typical miss of guessing the average."
    problem = "The model is not clearly better than guessing the average."
    passed = chosen.skilful and gain.skilful
    yield Check.that("The columns predict the target", passed, detail, problem)

    detail = f"On rare rows, leaning has {gain.over_shift.value:.0%} of the best constant's miss."
    detail += f" It was chosen in {evidence.leaned.sum()} of the {len(evidence.leaned)} folds."
    problem = "The stricter test does not confirm that leaning towards rare values helps."
    holds = gain.over_shift.high < 1 and evidence.leaned.mean() >= 0.5
    verdict = (holds, detail, problem) if chosen.helps else (None, "The predictions do not lean.")
    yield Check.that("The gain holds across folds", *verdict)

    held, counts = evidence.coverage["held"], evidence.coverage["rows"]
    detail = f"The {COVERAGE:.0%} ranges held {held[0]:.0%}, and {held.min():.0%} where worst."
    yield ranges_hold("The ranges hold", held * counts, counts, COVERAGE, detail)
    named = rows.rename(columns={"rare_chance": "chance", "rare": "happened"})
    yield chances_add_up(named.assign(event="rare values"))

    numbers = examples.features.select_dtypes("number").dropna(axis=1, thresh=len(target) // 2)
    closeness = numbers.loc[:, numbers.nunique() > 1].rank().corrwith(target.rank()).abs()
    verdict = (None, "There is no numeric feature to compare.")
    if closeness.notna().any():
        column, correlation = closeness.idxmax(), closeness.max()
        detail = f"The closest is {column}, with a rank correlation of {correlation:.2f}."
        problem = "A column nearly repeats the target. If it is known only later, 'ignore' it."
        verdict = correlation < LEAKING_CORRELATION, detail, problem
    yield Check.that("No column gives the target away", *verdict)
