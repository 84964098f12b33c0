"""The public panels, against counts and rule scores worked out by an independent script."""

import pytest
from sklearn.metrics import roc_auc_score

from tailwatch.overruns import walkforward
from tailwatch.overruns.params import Params
from tests.overruns.study import Study


@pytest.mark.parametrize(
    ("name", "rows", "share", "areas"),
    [
        ("brazil", 6797, 0.81, [0.50, 0.50, 0.52, 0.65]),
        ("nyc", 558, 0.71, [0.45, 0.50, 0.63, 0.59]),
        ("uk", 215, 0.39, [0.50, 0.50, 0.60, 0.54]),
    ],
)
def test_the_cohort_the_rules_and_the_reference(shared, name, rows, share, areas):
    study = Study(Params.read(shared / "params" / f"{name}.yaml"))
    models = {"reference": study.models["reference"]}
    tested = walkforward.backtest(study.history, study.plan, models)
    methods = ["baseline_state", "baseline_kinetic", "deadline", "reference"]
    assert (len(tested), round(tested["outcome"].mean(), 2)) == (rows, share)
    measured = [roc_auc_score(tested["outcome"], tested[method]) for method in methods]
    assert measured == pytest.approx(areas, abs=0.02)
