import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from tailwatch.aadhaar.params import COUNTS
from tailwatch.anomalies import evaluate
from tailwatch.anomalies.evaluate import Grades
from tailwatch.anomalies.params import Audit
from tests.aadhaar.helpers import LAYOUT, TRAIN_UNTIL, day, steady, table


def trials(planted, **scores):
    plant = np.where(planted, np.arange(len(planted)), -1)
    rows = pd.DataFrame({"plant": plant, "unit": range(len(plant)), "date": day(0), **scores})
    rows["finding"] = rows["recommended"] >= 0.4
    return rows.assign(kind="spike", size=np.where(plant < 15, 2, 5), volume="Under 10")


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_average_precision_agrees_with_scikit_learn(seed):
    scores, planted = np.random.default_rng(seed).integers(30, size=80) / 30, np.arange(80) < 20
    grades = Grades.of(trials(planted, recommended=scores), "unit", ["recommended"], 0)
    ours = grades.comparison.estimate("average_precision", "recommended").value
    assert ours == pytest.approx(average_precision_score(planted, scores))


def test_plants_change_only_their_own_days_by_their_size():
    days = steady(pincodes=60, days=90, means=(1200, 1300, 400, 2100))
    later = days["date"] > TRAIN_UNTIL
    copy = next(evaluate.copies(LAYOUT, days, later, Audit(), np.random.default_rng(0)))
    factor = copy[COUNTS] / days[COUNTS]
    assert (factor != 1).any(axis=1).tolist() == (copy["plant"] >= 0).tolist()
    assert later[copy["plant"] >= 0].all()
    plants = copy.assign(factor=np.maximum(factor, 1 / factor).max(axis=1)).dropna(subset="kind")
    plants = plants.groupby("plant").agg(
        {"factor": "max", "size": "first", "pincode": "nunique", "kind": "first"}
    )
    assert plants["factor"].tolist() == pytest.approx(plants["size"].tolist(), rel=0.3)
    assert set(plants["kind"]) == set(evaluate.KINDS)
    assert (plants["pincode"] == 1).all()


def test_an_excerpt_is_a_whole_district():
    part = evaluate.excerpt(LAYOUT, steady(), 600, np.random.default_rng(0))
    assert (len(part), part["district"].nunique()) == (600, 1)


def test_the_rules_by_hand():
    counts = [8, 10, 12, 50, 50, 22, 3]
    days = table([(n, 600001, count, 0, None, None) for n, count in enumerate(counts)])
    spread = np.std(counts[:4], ddof=1)
    assert evaluate.ears_c2(LAYOUT, days)[4:] == pytest.approx(
        [np.nan, 6, 17 / spread], nan_ok=True
    )
    assert evaluate.naive(LAYOUT, days)[3:] == pytest.approx([51 / 13, 1, 23 / 51, 4 / 51])


def test_grades_by_hand():
    """Thirty plants: ours ranks all first, the reference ranks half of them last."""
    at = np.arange(100)
    scores = {
        "recommended": np.where(at < 30, 0.9, 0.1),
        "reference": np.select([at < 15, at < 30], [0.0, 0.3], 0.1),
        "naive": 1.0,
    }
    rows = trials(at < 30, **scores)
    grades = Grades.of(rows, "unit", list(scores), 0)
    precision = grades.comparison.table("naive")["value"][:3]
    assert precision.tolist() == pytest.approx([1, 0.65, 0.3])
    assert grades.caught[:2].tolist() == [30, 15]
    assert grades.plants.groupby("size")["reference"].mean().tolist() == [0, 1]
    assert Grades.of(rows[15:], "unit", list(scores), 0) is None


def test_the_plants_caught_decide_although_the_ranking_is_better():
    """We rank all 30 plants first, but only 5 are findings. The rule's list holds 20."""
    at = np.arange(100)
    rows = trials(at < 30, recommended=1.0 * (at < 30), naive=1.0 * (at < 20) - (at < 30) / 2)
    rows["finding"] = (at < 5) | (at >= 85)
    grades = Grades.of(rows, "unit", ["recommended", "naive"], 0)
    assert grades.comparison.verdict("average_precision", "recommended", "naive") == "better"
    assert (grades.caught.tolist(), grades.verdict("naive")) == ([5, 20], "worse")
