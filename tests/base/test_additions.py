import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import IsolationForest, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

from tailwatch import parallel
from tailwatch.base.additions import AddedModel, carried_headers, looking_ahead, refuse_unsuited
from tailwatch.cycles import CYCLE_COLUMNS
from tailwatch.errors import InputError

INPUTS = np.random.default_rng(0).normal(size=(200, 2))
NAMES = st.sampled_from(["a", "new", "risk", "risk (yours)", "risk (yours) (yours)", "review"])


def test_only_features_that_read_later_rows_look_ahead():
    def build(frame):
        sales = frame.groupby("shop")["sales"]
        return pd.DataFrame(
            {
                "previous": sales.shift(),
                "next": sales.shift(-1),
                "mean": sales.transform("mean"),
                "shop": frame["shop"].astype("category"),
            }
        )

    log = pd.DataFrame({"shop": list("aaabbc"), "day": [1, 2, 3, 1, 3, 3], "sales": range(6)})
    assert looking_ahead(build, log, log["day"] < 3) == ["next", "mean"]


@given(st.lists(NAMES, unique=True), st.lists(NAMES))
def test_a_carried_column_replaces_nothing_and_is_renamed_only_if_it_must_be(headers, taken):
    names, reserved = carried_headers(headers, taken), {*taken, *CYCLE_COLUMNS}
    assert len(set(names.values()) - reserved) == len(headers)
    assert all((names[header] != header) == (header in reserved) for header in headers)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC(), LinearRegression()])
def test_any_supervised_model_gives_a_risk(model):
    risk = AddedModel(model, "risk", 0).fit(INPUTS, INPUTS[:, 0] > 0).predict([[-3, 0], [3, 0]])
    assert 0 <= risk[0] < 0.1 < 0.9 < risk[1] <= 1


class Distance:
    """Scores the other way round from scikit-learn, and is no scikit-learn estimator."""

    def fit(self, inputs):
        return self

    def decision_function(self, inputs):
        return np.linalg.norm(inputs, axis=1)


@pytest.mark.parametrize("model", [IsolationForest(n_estimators=20), Distance()])
def test_an_outlier_scores_higher_whichever_way_its_library_counts(model):
    ordinary, unusual = AddedModel(model, "outlier", 0).fit(INPUTS).predict([[0, 0], [9, 9]])
    assert unusual > ordinary


def test_the_seed_fixes_an_added_model_and_the_users_copy_stays_unfitted():
    forest = RandomForestRegressor(3)
    first, again, other = (
        AddedModel(forest, "amount", seed).fit(INPUTS, INPUTS[:, 0]).predict(INPUTS).tolist()
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert forest.random_state is None
    assert not hasattr(forest, "estimators_")


@pytest.mark.parametrize("n_jobs", [None, 3])
@pytest.mark.parametrize(
    ("forest", "task"),
    [
        (RandomForestRegressor, "amount"),
        (RandomForestClassifier, "risk"),
        (IsolationForest, "outlier"),
    ],
)
def test_threads_change_no_digit_of_an_added_models_predictions(forest, task, n_jobs):
    target = INPUTS[:, 0] > 0 if task == "risk" else INPUTS[:, 0]
    settings = {"n_estimators": 20} | ({} if task == "outlier" else {"min_samples_leaf": 7})
    rows = np.random.default_rng(1).normal(size=(5000, 2))
    alone = AddedModel(forest(**settings), task, 1).fit(INPUTS, target).predict(rows)
    with parallel.configure(3):
        model = AddedModel(forest(**settings, n_jobs=n_jobs), task, 1).fit(INPUTS, target)
        assert all(np.array_equal(model.predict(rows), alone) for _ in range(5))


@pytest.mark.parametrize(
    ("model", "task", "message"),
    [
        (LogisticRegression, "risk", "estimator object"),
        (LogisticRegression(), "amount", "must be a regressor"),
        (LinearSVC(), "outlier", "outlier detector"),
        (LinearRegression(), "outlier", "outlier detector"),
    ],
)
def test_a_model_for_another_task_is_refused(model, task, message):
    with pytest.raises(InputError, match=message):
        refuse_unsuited("mine", model, task)
