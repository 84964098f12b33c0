import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tailwatch.aadhaar import load
from tailwatch.aadhaar.params import COUNTS, SIDES, Params, ReferenceWeights
from tailwatch.anomalies.load import training_end
from tailwatch.errors import InputError
from tests.aadhaar.helpers import LAYOUT, day, side_file, steady, write


@pytest.fixture
def biometric():
    return side_file(steady(pincodes=12, days=35), "biometric")


def set_aside(dataset):
    return dataset.reasons("aside").groupby("reason")["rows"].sum().to_dict()


def test_untidy_files_give_the_tidy_table(tmp_path):
    days = steady(pincodes=12, days=35)
    biometric, demographic = (side_file(days, side) for side in SIDES)
    months = biometric[:12].assign(date=pd.Timestamp("2025-02-01"), bio_age_17_=700)
    biometric.loc[5, "bio_age_17_"] -= 2
    respelt = biometric.loc[[5]].assign(district="Dstrct", bio_age_5_17=0, bio_age_17_=2)
    junk = biometric[:1].assign(pincode="6001")
    untidy = pd.concat([biometric, biometric[:7], months, respelt, junk]).sample(
        frac=1, random_state=0
    )
    dataset = load.load(write(tmp_path, biometric=untidy.iloc[:, ::-1], demographic=demographic))

    pd.testing.assert_frame_equal(
        dataset.frame, days[dataset.frame.columns], check_dtype=False, check_categorical=False
    )
    assert set_aside(dataset) == {
        "exact duplicate": 7,
        "total for a whole month": 12,
        "pincode is not six digits": 1,
    }
    assert "District spellings: 3, reduced to 2" in " ".join(dataset.notes)


def test_absent_is_not_zero(tmp_path, biometric):
    days = steady(pincodes=12, days=35)
    gap = days["date"].between(day(10), day(13))
    dataset = load.load(
        write(tmp_path, biometric=biometric, demographic=side_file(days[~gap], "demographic"))
    )
    assert dataset.frame["demo_age_17_"].isna().tolist() == gap.tolist()
    assert "with 4 days absent" in " ".join(dataset.notes)


def test_labels_and_coordinates_are_optional(tmp_path, biometric):
    offices = pd.DataFrame(
        {"pincode": [600001, 600001, 600002], "latitude": [13.0, 13.2, 99], "longitude": 80}
    )
    bare = biometric.drop(columns=["state", "district"])
    dataset = load.load(write(tmp_path, biometric=bare, coordinates=offices))
    first = dataset.frame.drop_duplicates("pincode").set_index("pincode")
    assert set(first["district"]) == {"Pincodes 600xxx", "Pincodes 700xxx"}
    assert first["latitude"].dropna().to_dict() == {"600001": pytest.approx(13.1)}


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        (["age_0_5", "age_5_17"], "biometric.csv: this is enrolment data.*under data.enrolment"),
        (SIDES["demographic"], "this is demographic data.*Name it under data.demographic"),
        (["bio_age_5_17", "bio_age_18"], "no column 'bio_age_17_'. Did you mean 'bio_age_18'"),
    ],
)
def test_the_wrong_file_is_named(tmp_path, biometric, headers, message):
    wrong = biometric.rename(columns=dict(zip(SIDES["biometric"], headers, strict=True)))
    with pytest.raises(InputError, match=message):
        load.load(write(tmp_path, biometric=wrong))


@pytest.mark.parametrize(("value", "problem"), [(-3, "negative"), (1e12, "billion")])
def test_impossible_counts_are_refused(tmp_path, biometric, value, problem):
    biometric.loc[8, "bio_age_17_"] = value
    with pytest.raises(InputError, match=f"biometric.csv.*row 10.*bio_age_17_.*{problem}"):
        load.load(write(tmp_path, biometric=biometric))


def test_two_downloads_are_not_added_together(tmp_path, biometric):
    revised = biometric.assign(bio_age_17_=biometric["bio_age_17_"] + 1)
    with pytest.raises(InputError, match="with a different value"):
        load.load(write(tmp_path, biometric=pd.concat([biometric, revised])))
    dataset = load.load(write(tmp_path, biometric=pd.concat([biometric, revised[:1]])))
    assert dataset.reasons("flags")["rows"].tolist() == [2]


def test_loading_imports_no_model_library():
    code = (
        "import sys; from tailwatch.aadhaar import load; loaded = set(sys.modules);"
        "from tailwatch.aadhaar import models;"
        "sys.exit('sklearn' in loaded or 'tensorflow' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def homes(*rows):
    frame = pd.DataFrame(rows, columns=["date", "pincode", "state", "district", "total"])
    found = load.homes(frame.assign(date=frame["date"].map(day)), train_until=day(5))
    return found["district"].to_dict()


def test_a_pincode_keeps_the_district_it_had_in_training():
    assert homes(
        (0, 500001, "Telangana", "Rangareddy", 9),
        (0, 500001, "Telangana", "Hyderabad", 4),
        (1, 500002, "TELANGANA", "ranga reddy *", 3),
        (1, 500003, "100000", "100000", 3),
        (9, 500001, "Telangana", "Hyderabad", 900),
        (9, 500004, "Telengana", "RANGA-REDDY", 900),
    ) == {
        500001: "Rangareddy",
        500002: "Rangareddy",
        500003: "Pincodes 500xxx",
        500004: "Rangareddy",
    }


def test_namesakes_and_other_scripts_stay_apart():
    assert homes(
        (0, 431001, "Maharashtra", "Aurangabad", 5),
        (0, 824101, "Bihar", "Aurangabad", 5),
        (0, 800001, "Bihar", "पटना", 5),
        (0, 800002, "Bihar", "पाटन", 5),
    ) == {
        431001: "Aurangabad (Maharashtra)",
        824101: "Aurangabad (Bihar)",
        800001: "पटना",
        800002: "पाटन",
    }


def test_a_missing_listing_lowers_coverage_but_a_renamed_one_does_not():
    rows = pd.DataFrame(
        [
            (0, 500001, "Hyderabad", 30),
            (0, 500001, "Rangareddy", 10),
            (1, 500001, "Rangareddy", 9),
            (2, 500001, "Hyderabad", 28),
            (0, 500002, "Hyderabad", 30),
            (1, 500002, "Haidarabad", 30),
            (2, 500002, "Hyderabad", 2),
        ],
        columns=["date", "pincode", "district", "total"],
    )
    assert load.coverage(rows.assign(state="Telangana")).to_dict() == {
        (1, 500001): 0.25,
        (2, 500001): 0.75,
    }


def test_training_ends_when_each_side_has_four_weeks():
    days = steady(pincodes=6, days=60)
    days.loc[days["date"] < day(10), COUNTS[2:]] = np.nan
    assert (
        training_end(LAYOUT, days, None)
        == training_end(LAYOUT, days[days["date"] <= day(37)], None)
        == day(37)
    )
    assert training_end(LAYOUT, days, day(24).date()) == day(24)
    for outside in (23, 60):
        with pytest.raises(InputError, match=r"between 2025-03-27.* and 2025-05-01"):
            training_end(LAYOUT, days, day(outside).date())


@pytest.mark.parametrize(
    ("pincodes", "length", "message"),
    [
        (6, 14, "At least 15 days"),
        (1, 14, "with 12 rows.* 14 days and 11 such rows"),
        (6, 20, "28 days.*'train_until: 2025-03-17'"),
    ],
)
def test_too_little_history_says_how_much_is_needed(pincodes, length, message):
    with pytest.raises(InputError, match=message):
        training_end(LAYOUT, steady(pincodes, length), None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alerts": {"monitor": 0.8}}, "must be below high_risk"),
        (
            {"reference_weights": dict.fromkeys(ReferenceWeights.model_fields, 0)},
            "a weight above 0",
        ),
        ({"data": {}}, "'biometric', 'demographic' or 'enrolment'"),
    ],
)
def test_contradictory_parameters_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Params().changed(**settings)


def test_the_simulator_has_the_published_faults():
    dataset = load.load(Params().changed(simulation={"size": 6000, "days": 100}))
    assert len(dataset.frame) == pytest.approx(6000, rel=0.05)
    assert set_aside(dataset)["total for a whole month"] >= 2 * 2 * 60
    assert set_aside(dataset)["exact duplicate"] > 1000
    assert "District spellings: 4, reduced to 2" in " ".join(dataset.notes)
    assert "with 10 days absent" in " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("name", "months", "pincodes"), [("telangana", 1085, 659), ("national_shard", 0, 18_506)]
)
def test_awkward_real_files_are_read(shared, name, months, pincodes):
    file = shared / f"data/aadhaar/awkward/{name}_demographic.csv"
    dataset = load.load(Params().changed(data={"demographic": file}))
    assert set_aside(dataset).get("total for a whole month", 0) == months
    assert dataset.frame["pincode"].nunique() == pytest.approx(pincodes, abs=3)


@pytest.mark.parametrize(
    ("side", "name", "message"),
    [
        ("biometric", "chennai_enrolment", "enrolment data"),
        ("demographic", "national_monthly_demographic", "total for a whole month"),
    ],
)
def test_awkward_real_files_are_refused(shared, side, name, message):
    file = shared / f"data/aadhaar/awkward/{name}.csv"
    with pytest.raises(InputError, match=message):
        load.load(Params().changed(data={side: file, "date_order": "day-first"}))


def test_own_columns_come_from_whichever_file_has_them_in_any_spelling(tmp_path):
    days = steady(pincodes=12, days=35)
    late = days["date"] >= day(5)
    biometric = side_file(days, "biometric").assign(RAIN=1.5, Office="A", Note=None)[late]
    demographic = side_file(days, "demographic").assign(Rain=2.5, Office=None)
    params = write(tmp_path, biometric=biometric, demographic=demographic)
    own = {"features": "rain", "carry": ["Office", "Note"]}
    frame = load.load(params.changed(data=own)).frame
    assert frame.filter(like="own_").to_dict("list") == {"own_rain": [*np.where(late, 1.5, 2.5)]}
    assert (frame["carried_Office"] == "A").tolist() == late.tolist()
    assert frame["carried_Note"].isna().all()


def test_a_fault_in_a_named_sheet_is_told_as_itself(tmp_path, biometric):
    biometric.loc[8, "bio_age_17_"] = -3
    with pd.ExcelWriter(file := tmp_path / "both.xlsx") as book:
        for sheet in ("Draft", "Final"):
            biometric.to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(InputError, match=r"row 10.*negative"):
        load.load(Params().changed(data={"biometric": file, "sheet": "Final"}))
