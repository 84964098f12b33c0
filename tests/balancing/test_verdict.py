from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tailwatch.balancing import evaluate
from tailwatch.balancing.evaluate import METHODS
from tailwatch.imbalanced.tradeoff import Gain


def judged(rare_rows, on_rare, on_others=0.0, guess=100.0):
    """Of 400 rows plain falls 4 short on the rare ones, and misses the others by 1 either way.

    Leaning adds `on_rare` and `on_others` to that, and the naive rule adds 0.5.
    """
    place = np.arange(400)
    rare, actual = place < rare_rows, pd.Series(place, dtype=float)
    plain = actual + np.where(rare, -4, (-1) ** place)
    leaned = plain + np.where(rare, on_rare, on_others)
    rows = pd.DataFrame({"actual": actual, "recommended": leaned, "leaned": leaned, "unit": place})
    rows = rows.assign(plain=plain, expected=plain, naive=plain + 0.5, mean=actual + guess)
    return rows.assign(rare=rare, relevance=1.0 * rare, rare_chance=0.1)


def gain(rows):
    return Gain.of(rows, seed=0)


def test_a_gain_is_measured_against_both_constants():
    rows = judged(40, on_rare=2, on_others=1.2)
    scores = evaluate.scores(rows, METHODS, seed=0)
    # The mean squared error is 0.1 x 4 + 0.9 x 2.44 = 2.596. Plain's bias is 0.4 and its variance
    # 2.34, so the best constant at that cost is 0.4 + sqrt(0.256).
    over_shift = 2 / (3.6 - 0.256**0.5)
    found = scores.set_index(["method", "metric"])
    rare, overall = found.loc["recommended", "rare_rmse"], found.loc["recommended", "rmse"]
    assert [rare["over_naive"], rare["over_shift"], overall["ratio"]] == pytest.approx(
        [2 / 3.5, over_shift, (2.596 / 2.5) ** 0.5]
    )
    assert list(vars(gain(rows).over_shift).values()) == rare.filter(like="over_shift").tolist()


@pytest.mark.parametrize(
    ("given", "answer"),
    [
        ({"rare_rows": 40, "on_rare": 2, "on_others": 1.2}, "helps"),
        ({"rare_rows": 40, "on_rare": 2, "on_others": 2}, "no gain"),
        ({"rare_rows": 40, "on_rare": 0}, "no gain"),
        ({"rare_rows": 40, "on_rare": -3}, "no gain"),
        ({"rare_rows": 19, "on_rare": 4}, "too few"),
        ({"rare_rows": 40, "on_rare": 4, "guess": 1}, "no skill"),
        ({"rare_rows": 0, "on_rare": 0}, "too few"),
    ],
)
def test_only_more_than_a_shift_on_enough_rows_is_help(given, answer):
    rows = judged(**given)
    assert evaluate.answer(gain(rows), rows["actual"]) == answer


def checked(rows, column, leaned=(True, True)):
    """The checks on a fitted model that leans, when these are the rows of its nested test."""
    examples = SimpleNamespace(features=rows[[column]], target=rows["actual"])
    study = SimpleNamespace(examples_=examples, model_=SimpleNamespace(gain_=gain(judged(40, 2))))
    tested = {"gain": gain(rows), "coverage": evaluate.coverage(rows, seed=0)}
    evidence = SimpleNamespace(study=study, leaned=pd.Series(leaned), **tested)
    return list(evaluate.checks(evidence, rows))[1:]


@pytest.mark.parametrize("good", [True, False])
def test_each_check_can_pass_and_warn(good):
    rows = judged(40, 2) if good else judged(10, -3, 2, guess=1)
    rows = rows.assign(low=-1, high=1000 if good else 300)
    results = checked(rows, "relevance" if good else "plain")
    assert [check.status for check in results] == ["pass" if good else "warn"] * 5
    assert [bool(check.problem) for check in results] == [not good] * 5


def test_a_model_that_leans_is_doubted_when_its_test_folds_did_not():
    check = checked(judged(40, 2).assign(low=-1, high=1000), "relevance", [False, False])[1]
    assert (check.status, "0 of the 2 folds" in check.detail) == ("warn", True)


@pytest.mark.parametrize(("step", "found", "clear"), [(1, 40, True), (10, 4, False)])
def test_the_rows_rated_likeliest_are_counted_against_any_as_many(step, found, clear):
    rows = judged(40, 2).assign(low=0, high=1)
    rows["rare_chance"] = rows.index.isin(range(0, 40 * step, step)) / 2
    likely = evaluate.coverage(rows, seed=0).set_index("among").loc["likely"]
    assert likely[["rows", "rare", "rare_any", "more_rare"]].tolist() == [40, found, 4, clear]
