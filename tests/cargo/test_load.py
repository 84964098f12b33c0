import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tailwatch.cargo import load, tonnage
from tailwatch.cargo.calls import known_in_advance, moving, tonnes
from tailwatch.cargo.params import Known, Params
from tailwatch.errors import InputError
from tests.cargo import logs
from tests.cargo.logs import plain


def counted(dataset, ledger):
    return dataset.reasons(ledger).set_index("reason")["rows"].to_dict()


def test_the_real_log_has_its_known_cargoes(shared):
    calls = load.load(Params.read(shared / "params" / "port.yaml")).frame
    assert len(calls) == 8208
    assert [len(moving(calls, target)) for target in ("discharge", "load")] == [1184, 515]
    assert tonnes(moving(calls, "discharge"), "discharge").median() == pytest.approx(52_011, abs=1)


def test_the_simulator_is_seeded_sized_and_ends_with_a_coming_week():
    params = Params().changed(simulation={"size": 2000})
    first, again, other = (load.load(p) for p in (params, params, params.changed(seed=1)))
    pd.testing.assert_frame_equal(first.frame, again.frame)
    assert not first.frame.equals(other.frame)
    assert len(first.frame) == 2000
    assert 0.1 < len(moving(first.frame, "discharge")) / 2000 < 0.2
    coming = first.expected()[0]
    assert coming["eta"].min() > first.frame["eta"].max()
    assert coming["eta"].nunique() == 7
    assert "discharge1" not in coming


def test_column_order_does_not_matter(tmp_path):
    log, _ = logs.raw()
    forwards, _ = logs.read(tmp_path, log)
    backwards, _ = logs.read(tmp_path, log[log.columns[::-1]])
    pd.testing.assert_frame_equal(forwards, backwards)


def test_suspect_rows_are_flagged_and_kept(tmp_path):
    log = plain(discharge2=0.0)
    log.loc[0, "discharge2"] = 201  # neither type alone exceeds the deadweight
    log.loc[1, "discharge2"] = 200
    log.loc[2, "vesseldwt"] = 0
    log.loc[4, ["eta", "vesselid", "discharge1"]] = log["eta"][3], 3, 700
    dataset = load.load(logs.written(tmp_path, log))
    assert len(dataset.frame) == 60
    assert np.isnan(dataset.frame["vesseldwt"][2])
    assert dataset.listed("flags").set_index("reason")["row"].to_dict() == {
        "deadweight blank or 0": 2,
        "discharge above deadweight": 0,
        "same vessel and eta as an earlier row": 4,
    }


def test_copies_are_set_aside_only_when_the_vessel_is_named(tmp_path):
    log = pd.concat([plain(), plain(1)])
    assert counted(load.load(logs.written(tmp_path, log)), "aside") == {"exact duplicate": 1}
    assert len(logs.read(tmp_path, log.drop(columns="vesselid"))[0]) == 61


def test_blank_cargo_is_none_unless_the_log_writes_zeros(tmp_path):
    log = plain()
    log.loc[5, "discharge1"] = np.nan
    assert logs.read(tmp_path, log)[0]["discharge1"][5] == 0
    log.loc[6, "discharge1"] = 0
    assert counted(load.load(logs.written(tmp_path, log)), "aside") == {"cargo not recorded": 1}


def test_stevedore_lists_lose_empty_entries_repeats_and_order(tmp_path):
    names = ["B, A", "A,,B,", ",", "A;B;A", None] * 12
    cleaned = logs.read(tmp_path, plain(stevedorenames=names))[0]["stevedorenames"]
    assert cleaned.head().astype("str").fillna("-").tolist() == ["A,B", "A,B", "-", "A,B", "-"]


def test_a_thin_target_is_left_out_unless_it_was_asked_for(tmp_path):
    params = logs.written(tmp_path, plain(load1=[500] * 3 + [0] * 57))
    dataset = load.load(params)
    assert tonnage.targets(dataset.frame, params, dataset.tables["calls"])[0] == ["discharge"]
    assert "Load is not forecast" in dataset.notes[0]
    with pytest.raises(InputError, match=r"40 calls that load.*has 3.*remove it from 'targets'"):
        load.load(params.changed(targets=["discharge", "load"]))


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (plain(39), "40 calls that discharge .* has 39"),
        (plain(eta="2024-01-01"), "with an eta before"),
        (plain().drop(columns="discharge1"), "no cargo column"),
        (plain().rename(columns={"vesseldwt": "Summer DWT"}), "'Summer DWT' looks like deadweight"),
        (plain(discharge1=-5), "discharge1.*negative"),
        (plain(discharge1=8e7), "discharge1.*not kilograms"),
    ],
)
def test_a_log_that_cannot_support_a_forecast_is_refused(tmp_path, log, message):
    with pytest.raises(InputError, match=message):
        load.load(logs.written(tmp_path, log))


def test_an_unknown_target_is_refused():
    with pytest.raises(InputError, match="'unload' is not a target"):
        Params().changed(targets="unload")


def test_every_expected_call_is_kept_and_the_odd_ones_flagged(tmp_path):
    expected = pd.DataFrame({"eta": ["2024-01-02", None, "2024-06-01"], "vesselid": [1, 2, 3]})
    dataset = load.load(logs.written(tmp_path, plain(), expected))
    assert len(dataset.expected()[0]) == 3
    assert dataset.listed("flags")["row"].tolist() == [1, 0]


def test_expected_calls_leave_the_log_as_it_was_so_that_no_search_reruns(tmp_path):
    log, coming = logs.raw()
    alone, _ = logs.read(tmp_path, log)
    beside, _ = logs.read(tmp_path, log, coming.assign(vesseltype="new", vesselid="new"))
    pd.testing.assert_frame_equal(alone, beside)


def test_expected_calls_may_lack_columns_that_are_mapped_for_the_log(tmp_path):
    log = plain(Handler="A").rename(columns={"discharge1": "In", "vesseldwt": "Size"})
    mapping = {"columns": {"discharge1": "In", "vesseldwt": "Size", "stevedorenames": "Handler"}}
    calls, coming = logs.read(tmp_path, log, log[["eta", "Size"]], data=mapping)
    assert "stevedorenames" in calls
    assert list(coming) == ["eta", "vesseldwt"]


def test_switched_off_columns_reach_no_method(port):
    kept = known_in_advance(port[0], Known(next_port=False, stevedores=False))
    assert set(port[0]) - set(kept) == {"nextportid", "stevedorenames"}


def test_a_mistyped_year_is_in_no_day_of_the_log_or_the_list():
    log, expected = plain(), plain(5).drop(columns="discharge1")
    expected["eta"] += pd.Timedelta(days=60)
    log.loc[7, "eta"] = expected.loc[2, "eta"] = pd.Timestamp("2042-03-03")
    dataset = logs.study().load(log, expected=expected)
    assert dataset.frame["eta"].max() == pd.Timestamp("2024-02-29")
    assert dataset.expected()[0]["eta"].isna().tolist() == [False, False, True, False, False]
    assert len(dataset.repairs) == 2


def test_a_call_in_two_downloads_counts_once_as_the_later_has_it():
    first, second = plain()[:40], plain()[35:].copy()
    second.loc[36:38, "discharge1"] = 900
    calls = logs.study().load([first, second]).frame.sort_values("eta")
    assert calls["discharge1"].tolist() == [800] * 36 + [900] * 3 + [800] * 21


def test_an_expected_calls_parcels_of_one_cargo_raise_no_doubt():
    dataset = logs.study().load(plain(cargo="Ore"), expected=pd.concat([plain(2, cargo="Ore")] * 2))
    assert len(dataset.expected()[0]) == 2
    assert not dataset.repairs


def test_a_change_of_unit_stops_the_run():
    with pytest.raises(InputError, match="1,000 times smaller"):
        logs.study().load(plain(discharge1=[800] * 30 + [0.8] * 30))
    with pytest.raises(InputError, match="another unit"):
        logs.study().load(plain(), expected=plain(4, vesseldwt=1))


def test_loading_imports_no_model_library():
    code = "import sys, tailwatch.cargo.load; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_cargo_column_that_is_blank_throughout_names_nothing(tmp_path):
    coming = logs.plain(1, eta="2024-04-01", cargo="Ore")
    log, expected = logs.read(tmp_path, logs.plain(cargo=None), coming)
    assert log["cargo"].isna().all()
    assert tonnes(log, "discharge").sum() == 60 * 800
    assert expected["cargo"].tolist() == ["Ore"]
