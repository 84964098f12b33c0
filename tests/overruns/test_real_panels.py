"""The public panels, against counts and rule scores worked out by an independent script."""

import pytest
from sklearn.metrics import roc_auc_score

from tailwatch import Overruns
from tailwatch.overruns import folds, load, portfolio, tracking, walkforward
from tailwatch.overruns.features.outlook import plain
from tailwatch.overruns.params import Params
from tests.overruns.panels import QUICK, history_of


@pytest.mark.parametrize(
    ("name", "rows", "share", "areas"),
    [
        ("brazil", 6797, 0.81, [0.50, 0.50, 0.52, 0.65]),
        ("nyc", 558, 0.71, [0.45, 0.50, 0.63, 0.59]),
        ("uk", 215, 0.39, [0.50, 0.50, 0.60, 0.54]),
    ],
)
def test_the_cohort_the_rules_and_the_reference(shared, name, rows, share, areas):
    """The script kept the few reports that jump and come straight back, hence the slack."""
    params = Params.read(shared / "params" / f"{name}.yaml")
    history = history_of(load.load(params).frame)
    plan = folds.plan(history.outcomes, params.folds, 12)
    models = {"reference": walkforward.ReferenceModel(params.reference, params.seed)}
    tested = walkforward.backtest(history, plan, models)
    methods = ["baseline_state", "baseline_kinetic", "deadline", "reference"]
    assert (len(tested), tested["outcome"].mean()) == pytest.approx((rows, share), rel=0.05)
    measured = [roc_auc_score(tested["outcome"], tested[method]) for method in methods]
    assert measured == pytest.approx(areas, abs=0.03)


def test_the_publishers_workbooks_are_read_as_they_are(shared):
    panel = load.load(Params.read(shared / "params" / "ercot_workbooks.yaml")).frame
    assert panel.groupby("month").size().tolist() == [367, 838, 904, 1295]


def test_new_yorks_totals_hold_the_future_and_its_phase_does_not(shared):
    totals = ["Total Schedule Changes", "Total Budget Changes"]
    params = Params.read(shared / "params" / "nyc.yaml")
    study = Overruns(params, data={"features": ["Current Phase", *totals]}, **QUICK).fit()
    assert list(map(plain, study.left_out_)) == totals


def test_new_yorks_changes_and_outside_view(shared):
    panel = load.load(Params.read(shared / "params" / "nyc.yaml")).frame
    rows = tracking.changes(history_of(panel), panel)
    tunnel = rows.loc[rows["amount_revised"].idxmax()]
    assert ("Tunnel" in tunnel["name"], round(tunnel["amount_revised"] / 1e6)) == (True, 532)
    absent = rows[rows["whole_agency"]].groupby("agency")["cost_before"].agg(["size", "sum"])
    assert absent.loc["DOT"].tolist() == pytest.approx([94, 9.1e9], rel=0.005)

    # The script took the projects watched for three years at their reports on either side of the
    # third anniversary, and at their last.
    three_years = portfolio.outside_view(panel).set_index("after").loc["3 years"]
    assert 19 <= three_years["slip_p50"] <= 21.5
    assert 0.54 <= three_years["growth_p80"] <= 0.74
    latest = portfolio.followed(panel).query("after == 'completion' and watched >= 36")
    values = latest.groupby("measure")["value"]
    assert values.median()["slip"] == pytest.approx(31, abs=1)
    assert values.quantile(0.8)["growth"] == pytest.approx(0.82, abs=0.015)
