from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from tailwatch.evaluation.ranking import Ranking, alert_rates, chance_in_top, reliability


@given(st.integers(0, 10_000))
def test_areas_match_scikit_learn_with_ties_and_zero_weights(seed):
    rng = np.random.default_rng(seed)
    score, outcome = rng.integers(6, size=40), np.r_[0, 1, rng.integers(2, size=38)]
    weights = np.r_[1.0, 1.0, rng.integers(3, size=38)]
    measures = (roc_auc_score, average_precision_score)
    expected = [measure(outcome, score, sample_weight=weights) for measure in measures]
    assert Ranking(score, outcome).areas(weights) == pytest.approx(expected)


def test_areas_are_undefined_with_one_outcome():
    assert np.isnan(Ranking([1, 2], [1, 1]).areas()).all()


@given(st.lists(st.integers(0, 2), min_size=1, max_size=5), st.integers(1, 6))
def test_the_chance_is_the_mean_over_every_way_of_breaking_ties(scores, places):
    rows = range(len(scores))
    tops = [sorted(lots, key=lambda row: -scores[row])[:places] for lots in permutations(rows)]
    expected = [np.mean([row in top for top in tops]) for row in rows]
    chances = chance_in_top(pd.Series(scores), places, pd.Series(0, rows))
    assert chances.tolist() == pytest.approx(expected)


def test_each_list_has_its_own_places():
    chances = chance_in_top(pd.Series([9, 8, 2, 1]), 1, pd.Series(list("aabb")))
    assert chances.tolist() == [1, 0, 1, 0]


def test_alert_rates():
    rates = alert_rates([1, 0.5, 0, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0, 0])
    assert rates == {"precision": 0.6, "recall": 0.5, "false_alert_rate": 0.25}
    assert np.isnan(alert_rates([0, 0], [0, 1])["precision"])


def test_tied_risks_share_a_bin():
    risk = pd.Series([0.2] * 100 + [0.9] * 50)
    outcome = pd.Series([1] * 20 + [0] * 80 + [1] * 30 + [0] * 20)
    bins = reliability(risk, outcome)
    assert bins.to_numpy().ravel() == pytest.approx([0.2, 0.2, 100, 0.9, 0.6, 50])
