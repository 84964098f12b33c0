import numpy as np
import pandas as pd
import pytest

from tailwatch.balancing import checks, evaluate, figures, findings
from tailwatch.balancing.evaluate import METHODS, Verdict
from tailwatch.balancing.models import TREATMENTS


def judged(rare_rows, on_rare, on_others=0.0, shift=0.5, guess=100.0):
    """Of 400 rows plain falls 4 short on the rare ones, and misses the others by 1 either way.

    Every treatment adds `on_rare` and `on_others` to that, and the naive rule adds `shift`.
    """
    place = np.arange(400)
    rare, actual = place < rare_rows, pd.Series(place, dtype=float, name="cost")
    plain = actual + np.where(rare, -4, (-1) ** place)
    treated = plain + np.where(rare, on_rare, on_others)
    rows = pd.DataFrame(dict.fromkeys(["recommended", *TREATMENTS], treated)).assign(
        actual=actual, plain=plain, expected=plain, naive=plain + shift, rare=rare
    )
    rows = rows.assign(mean=actual + guess, relevance=1.0 * rare, rare_chance=rare.mean())
    rows = rows.assign(fold=place % 2, chosen="leaned", lean=1, stretch=0)
    units = pd.Series(place)
    scores = evaluate.scores(rows, [*METHODS, *TREATMENTS], units, seed=0)
    return Verdict(rows, actual, units, scores, pd.DataFrame())


def test_a_gain_is_reported_with_its_cost_as_in_the_table():
    verdict = judged(40, on_rare=1, on_others=1, shift=0.25)
    assert verdict.answer == "only a shift"
    verdict = judged(40, on_rare=2, on_others=1.2)
    headline, cost, advice = findings.summary(verdict)
    # 2 against 3.5; and sqrt((0.1 * 4 + 0.9 * 2.44) / (0.1 * 16 + 0.9)) = 1.019.
    assert "cost: error on the 40 rare test rows is 43% below" in headline
    assert "all rows is 2% above" in cost
    assert "Use the recommended" in advice
    assert "−43% (−43% to −43%)" in findings.comparison(verdict.scores).html()
    assert "lower with SMOGN (" in findings.treatments(verdict, verdict.scores)


@pytest.mark.parametrize(
    ("given", "phrase"),
    [
        ({"rare_rows": 40, "on_rare": 2, "on_others": 2}, "beyond what adding a constant would"),
        ({"rare_rows": 40, "on_rare": 0.5}, "is the same as the naive rule's, which could be"),
        ({"rare_rows": 40, "on_rare": -3}, "100% above the naive rule's."),
        ({"rare_rows": 19, "on_rare": 4}, "too few rare values"),
        ({"rare_rows": 40, "on_rare": 4, "guess": 1}, "do not clearly predict cost"),
        ({"rare_rows": 0, "on_rare": 0}, "nothing to improve"),
    ],
)
def test_anything_less_is_not_called_help(given, phrase):
    verdict = judged(**given)
    finding = " ".join(findings.summary(verdict))
    assert verdict.answer != "helps"
    assert phrase in finding
    assert "Use the recommended" not in finding


def test_a_treatment_that_only_shifts_is_not_credited():
    verdict = judged(40, on_rare=2, on_others=2)
    assert "neither SMOGN nor LDS" in findings.treatments(verdict, verdict.scores)


def test_without_rare_rows_there_is_no_trade_to_show():
    scores = judged(0, 0).scores
    assert figures.trade_off(scores) is None
    assert "Rare rows" not in findings.comparison(scores).html()


@pytest.mark.parametrize("good", [True, False])
def test_each_check_can_pass_and_warn(good):
    verdict = judged(40, 2) if good else judged(10, -3, 2, guess=1)
    rows = verdict.rows.assign(low=-1, high=1000 if good else 300)
    verdict.rows["rare_chance"] = 0.1
    results = [
        checks.enough_rare_rows(verdict),
        checks.skill(verdict),
        checks.cost(verdict, 0.04),
        checks.gain_across_folds(evaluate.by_fold(rows)),
        checks.ranges(evaluate.coverage(rows, verdict.units, seed=0)),
        checks.chances(verdict),
        checks.leakage(rows[["fold" if good else "plain"]], rows["actual"]),
    ]
    assert [check.status for check in results] == ["pass" if good else "warn"] * 7


def test_bands_cover_every_row_and_show_where_the_error_is():
    bands = evaluate.by_band(judged(41, 1).rows)
    assert bands["rows"].sum() == 400
    assert bands["recommended"].tolist() == [3, 3, 1, 1, 1, 1, 1]


def test_each_fold_is_compared_with_the_naive_rule():
    first = evaluate.by_fold(judged(40, on_rare=2).rows).iloc[0]
    assert first[["rows", "rare_rows", "shift"]].tolist() == [200, 20, 0.5]
    assert first["rare_ratio"] == pytest.approx(2 / 3.5)
    squared = (20 * 2**2 + 180 * 1**2) / (20 * 3.5**2 + 180 * 1.5**2)
    assert first["overall_ratio"] == pytest.approx(squared**0.5)
