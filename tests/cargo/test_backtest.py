from functools import partial

import numpy as np
import pandas as pd
import pytest
import xgboost

from tailwatch import parallel
from tailwatch.cargo import evaluate
from tailwatch.cargo.baselines import ReferenceMethod, examples, rules
from tailwatch.cargo.calls import moving, tonnes
from tailwatch.cargo.params import Backtest, Params
from tailwatch.imbalanced import SMOGN, xgboost_candidates
from tests.cargo import logs

SPLITS = ["nested", "chronological", "grouped"]
REFERENCE = ReferenceMethod(logs.QUICK_REFERENCE, 0)
HONEST = [
    rules,
    REFERENCE.searched,
    REFERENCE.treated,
    partial(evaluate.recommended, settings=logs.QUICK_MODEL, seed=0),
]


def folds_of(calls, count=2):
    return {"discharge": evaluate.assign_folds(calls, "discharge", Backtest(folds=count), seed=0)}


def test_later_calls_start_at_the_last_quarter_of_cargoes_and_keep_a_day_whole():
    days = pd.to_datetime([f"2024-01-{day:02}" for day in (9, 1, 2, 3, 4, 5, 7, 7, 7, 6)])
    calls = logs.calls(eta=days, vesseldwt=10.0, discharge1=[5.0] * 8 + [0, 0])
    folds = folds_of(calls)["discharge"]
    assert folds["chronological"].tolist() == [0, -1, -1, -1, -1, -1, 0, 0, 0, -1]
    assert sorted(folds["nested"]) == [-1, -1, 0, 0, 0, 0, 1, 1, 1, 1]
    assert "grouped" not in folds


def test_each_cargo_is_tested_once_and_a_vessel_stays_in_one_group(port):
    log, _ = port
    folds = folds_of(log, 4)
    tested = evaluate.combine(log, evaluate.run(rules, log, folds, SPLITS))
    moved = tonnes(moving(log, "discharge"), "discharge")
    for split in ("nested", "grouped"):
        rows = tested[tested["split"] == split].sort_values("row")
        assert list(zip(rows["row"], rows["actual"], strict=True)) == list(moved.items())
    assert folds["discharge"]["grouped"].groupby(log["vesselid"]).nunique().max() == 1


def test_a_ferry_port_has_no_test_on_unseen_vessels(port):
    ferries = port[0].assign(vesselid=np.where(port[0].index < 30, port[0].index, -1).astype(str))
    folds = folds_of(ferries)
    assert "grouped" not in folds["discharge"]
    assert evaluate.run(rules, ferries, folds, ["grouped"]).empty


@pytest.mark.parametrize("method", HONEST, ids=["rules", "reference", "treated", "recommended"])
def test_a_folds_own_cargo_changes_none_of_its_predictions(port, method):
    log, split = port[0], "nested"  # the contract suite changes the future
    folds = folds_of(log)
    altered = log.copy()
    altered.loc[folds["discharge"][split] == 0, log.filter(regex=r"\d$").columns] *= 0.3
    before, after = (evaluate.run(method, calls, folds, [split]) for calls in (log, altered))
    pd.testing.assert_frame_equal(before.xs(0, level="fold"), after.xs(0, level="fold"))
    assert not before.equals(after)


def resampled_sets(monkeypatch, method, calls):
    """The cargoes of each resampling for one outer fold, and that fold's test cargoes."""
    seen, original = [], SMOGN.fit_resample
    monkeypatch.setattr(
        SMOGN, "fit_resample", lambda self, X, y: seen.append(set(y)) or original(self, X, y)
    )
    cargoes = moving(calls, "discharge")
    cargoes = cargoes.assign(discharge1=cargoes["discharge1"] + cargoes.index / 1e4)  # all distinct
    method(cargoes[50:], cargoes[:50], "discharge")
    return seen, set(tonnes(cargoes[:50], "discharge"))


def test_no_test_or_validation_call_reaches_the_resampler(port, monkeypatch):
    (first, second, refit), test = resampled_sets(monkeypatch, REFERENCE.searched, port[0])
    assert not refit & test
    assert not first & second
    assert first | second == refit


def test_balancing_before_the_split_does_leak(port, monkeypatch):
    [seen], test = resampled_sets(monkeypatch, REFERENCE.leaky, port[0])
    assert test < seen


def test_lds_weights_equal_the_corrected_custom_objective(port):
    features, moved = examples(port[0][["vesseldwt", "discharge3", "discharge4"]], "discharge")
    weights = REFERENCE.balancing().weighter.fit_weights(moved)
    settings = {"max_depth": 3, "learning_rate": 0.3, "tree_method": "exact"}
    ours = REFERENCE.trees().set_params(**settings).fit(features, moved, weights)

    def objective(predicted, _):
        return (predicted - moved.to_numpy()) * weights, weights

    rows = xgboost.DMatrix(features)
    start = {"base_score": np.average(moved, weights=weights), "nthread": 1}
    custom = xgboost.train(settings | start, rows, logs.QUICK_REFERENCE.trees, obj=objective)
    assert weights.mean() == pytest.approx(1)
    assert ours.predict(features) == pytest.approx(custom.predict(rows), rel=1e-3)


def test_the_published_winner_is_always_a_candidate():
    candidates = ReferenceMethod(logs.QUICK_REFERENCE.changed(candidates=30), seed=3).candidates()
    assert len(candidates) == 30
    assert (candidates[0]["max_depth"], candidates[0]["learning_rate"]) == (16, 0.01944)
    assert candidates[1:] == xgboost_candidates(30, seed=3)[:29]


def test_a_published_setting_can_be_changed_alone():
    changes = {"winner": {"max_depth": 3}, "space": {"learning_rate": [0.2, 0.3]}}
    settings = logs.QUICK_REFERENCE.changed(candidates=9, smogn={"tails": "high"}, **changes)
    first, *drawn = ReferenceMethod(settings, seed=0).candidates()
    assert (first["max_depth"], first["gamma"]) == (3, 10.18)
    assert all(0.2 <= candidate["learning_rate"] <= 0.3 for candidate in drawn)
    assert ReferenceMethod(settings, seed=0).balancing().resampler.tails == "high"


def test_only_a_search_of_the_usual_size_stands_for_the_published_method():
    usual = Params().reference
    assert usual.in_full
    assert usual.changed(trees=3000).in_full
    assert not usual.changed(trees=299).in_full
    assert not usual.changed(candidates=5).in_full


@pytest.mark.parametrize(("keep", "every_tree"), [(True, True), (False, False)])
def test_column_sampling_keeps_the_deadweight_unless_switched_off(port, keep, every_tree):
    reference = ReferenceMethod(logs.QUICK_REFERENCE.changed(keep_deadweight=keep, trees=30), 0)
    trees = reference.trees().set_params(colsample_bytree=0.2, max_depth=2)
    dumps = trees.fit(*examples(port[0], "discharge")).booster_.get_dump()
    position = trees.encoder_.names.index("vesseldwt")
    assert all(f"[f{position}<" in tree for tree in dumps) == every_tree


@pytest.mark.parametrize("method", HONEST[1::2], ids=["reference", "recommended"])
def test_results_do_not_depend_on_the_workers(port, method):
    results = []
    for workers in (1, 3):
        with parallel.configure(workers):
            results.append(evaluate.run(method, port[0], folds_of(port[0]), ["nested"]))
    pd.testing.assert_frame_equal(*results, check_exact=True)
