import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from tailwatch.aadhaar.counts import COUNTS
from tailwatch.aadhaar.evaluate import audit, grading, planting
from tailwatch.aadhaar.params import Audit, Params, ReferenceWeights, Weights
from tests.aadhaar.helpers import TRAIN_UNTIL, steady, table


@given(st.integers(0, 1000))
def test_average_precision_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    scores, weights = (
        pd.Series(rng.integers(8, size=40) / 8),
        rng.integers(3, size=40).astype(float),
    )
    planted = pd.Series(rng.random(40) < 0.5)
    expected = average_precision_score(planted, scores, sample_weight=weights)
    assert grading.average_precision(scores, planted)(weights) == pytest.approx(expected)


def test_plants_change_only_their_own_days_by_their_size():
    days = steady(pincodes=60, days=90, means=(1200, 1300, 400, 2100))
    later = days["date"] > TRAIN_UNTIL
    copy = next(planting.copies(days, later, Audit(), np.random.default_rng(0)))
    factor = copy[COUNTS] / days[COUNTS]
    assert (factor != 1).any(axis=1).tolist() == (copy["plant"] >= 0).tolist()
    assert later[copy["plant"] >= 0].all()
    plants = copy.assign(factor=np.maximum(factor, 1 / factor).max(axis=1)).dropna(subset="kind")
    plants = plants.groupby("plant").agg(
        {"factor": "max", "size": "first", "pincode": "nunique", "kind": "first"}
    )
    assert plants["factor"].tolist() == pytest.approx(plants["size"].tolist(), rel=0.3)
    assert set(plants["kind"]) == set(planting.KINDS)
    assert (plants["pincode"] == 1).all()


def test_an_excerpt_is_a_whole_district():
    part = planting.excerpt(steady(), 600, np.random.default_rng(0))
    assert (len(part), part["district"].nunique()) == (600, 1)


def test_the_naive_rule_by_hand():
    days = table([(n, 600001, count, 0, 4, 5) for n, count in enumerate([3, 5, 14, 0])])
    assert audit.naive(days).tolist() == pytest.approx([np.nan, 1.5, 3, 25 / 3], nan_ok=True)


def test_grades_by_hand():
    """Thirty plants: ours ranks all first, the reference ranks half of them last."""
    plant = np.concatenate([np.arange(30), np.full(70, -1)])
    trials = pd.DataFrame({"plant": plant, "pincode": np.arange(100), "naive": 1.0})
    trials = trials.assign(kind="spike", size=np.where(plant < 15, 2, 5), volume="Under 10")
    for name in Weights.model_fields:
        trials[name] = np.where(plant >= 0, 0.9, 0.1)
    for name in ReferenceWeights.model_fields:
        trials[f"reference_{name}"] = np.select([plant >= 15, plant >= 0], [0.3, 0.0], 0.1)
    grades = grading.grade(trials, Params())
    assert [each.value for each in grades.methods["precision"]] == pytest.approx([1, 0.65, 0.3])
    assert grades.methods["caught_at_monitor"].tolist()[:2] == [1, 0]
    assert grading.caught_by(grades, "size")["reference"].tolist() == [0, 1]
    assert grading.grade(trials[15:], Params()) is None


@pytest.mark.parametrize("plants", [0, 24])
def test_the_audit_plants_as_many_as_asked(fitted, plants):
    trials = audit.run(*fitted.values(), steady(days=120), TRAIN_UNTIL, Audit(plants=plants), 0)
    assert trials.loc[trials["plant"] >= 0, "plant"].nunique() == plants
