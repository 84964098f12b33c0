import numpy as np
import pandas as pd
import pytest

from tailwatch.cargo import describe, evaluate
from tailwatch.cargo.figures import words
from tailwatch.cargo.findings import checks
from tests.cargo import logs

CALLS = logs.calls(
    vesseldwt=np.arange(1.0, 21) * 200,
    vesseltype=["2"] * 15 + ["Tanker"] * 4 + [None],
    discharge1=np.arange(1.0, 21) * 100,
)


def results(recommended_miss):
    actual = CALLS["discharge1"]
    return pd.DataFrame(
        {
            "row": CALLS.index,
            "target": "discharge",
            "split": "chronological",
            "actual": actual,
            "naive": actual * 1.1,
            "reference": actual - 500,
            "recommended": actual + recommended_miss,
            "without_route": np.nan,
            "low": 250.0,
            "high": 1900.0,
        }
    )


def test_errors_are_the_mean_the_median_and_that_of_the_largest_tenth():
    scores = evaluate.accuracy(results(10), CALLS, seed=0).query("baseline == 'reference'")
    naive = scores[scores["method"] == "naive"].set_index("metric")
    assert naive["value"].to_dict() == pytest.approx(
        {"mae": 105, "median_error": 105, "top_decile_mae": 195}
    )
    assert naive["difference"]["mae"] == pytest.approx(-395)


@pytest.mark.parametrize(
    ("miss", "status", "phrase"),
    [(21, "pass", "80% less than"), (105, "warn", "not clearly"), (315, "warn", "200% more than")],
)
def test_the_page_says_when_the_forecast_is_not_better(miss, status, phrase):
    check = checks.beats_naive(evaluate.accuracy(results(miss), CALLS, seed=0))
    assert check.status == status
    assert phrase in check.detail


def test_coverage_is_given_by_size_and_type_with_honest_bounds():
    coverage = evaluate.coverage(results(0), CALLS)
    shares = coverage.set_index("group")["value"]
    assert shares[["All calls", "Largest tenth of cargoes"]].tolist() == [17 / 20, 1 / 2]
    assert shares[["Type 2", "Tanker", "Type not given"]].tolist() == [13 / 15, 1, 0]
    assert words.row(coverage, group="Tanker")["low"] == pytest.approx(4 / (4 + 1.96**2), abs=1e-3)
    assert checks.ranges_hold(coverage, 0.9).status == "pass"
    assert checks.ranges_hold(coverage, 0.99).status == "warn"


def test_the_description_counts_cargoes_by_vessel_type():
    calls = CALLS.assign(discharge1=CALLS["discharge1"].where(CALLS.index != 15, 0))
    table = describe.by_vessel_type(calls, ["discharge"]).set_index("vessel_type")
    assert table.loc["Tanker"].tolist() == [4, 3500, 3, 5400, 1800]
    assert describe.missing_values(calls).to_numpy().tolist() == [
        ["Type not given", "vesseltype", 1]
    ]


def test_thousands_of_vessel_types_fold_into_those_with_most_cargoes():
    moved = np.arange(3000) >= 2992
    calls = logs.calls(vesseltype=[f"kind {n}" for n in range(3000)], discharge1=moved * 1.0)
    types = describe.vessel_types(calls)
    assert (types[~moved] == "Other types").all()
    assert types[moved].nunique() == 8


def test_cargo_in_other_units_than_deadweight_is_a_warning():
    for factor, status in ((1, "pass"), (7, "warn")):
        cargoes = describe.cargoes(
            CALLS.assign(discharge1=CALLS["discharge1"] * factor), ["discharge"]
        )
        assert checks.cargo_fits(cargoes).status == status
