"""What every study promises, whatever it predicts."""

import pickle

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from tailwatch.common.registry import STUDIES
from tailwatch.cycles import CYCLE_COLUMNS
from tailwatch.errors import InputError
from tailwatch.report import Report
from tests.contract.cases import CASES

# Places in a list, which are meant to depend on its other rows.
RELATIVE = ["row", "rank"]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(case):
    return case.study().fit(case.inputs)


def test_every_study_is_under_the_contract():
    assert {case.name for case in CASES} == set(STUDIES)


def test_a_frame_in_any_order_gives_what_its_file_gives(case, fitted, tmp_path):
    files = {key: tmp_path / f"{key}.csv" for key in case.inputs}
    for key, frame in case.with_main(case.main.sample(frac=1, random_state=0)).items():
        frame.to_csv(files[key], index=False)
    answer = fitted.predict()
    assert len(answer)
    assert_frame_equal(case.study().fit(files).predict(), answer)


def test_a_fitted_study_survives_pickling(fitted):
    assert_frame_equal(pickle.loads(pickle.dumps(fitted)).predict(), fitted.predict())


@pytest.mark.filterwarnings("ignore:.*rows repeat another")
def test_a_prediction_does_not_depend_on_its_batch(case, fitted):
    if hasattr(fitted, "score"):
        future = case.future(case.main)
        study, new = case.study().fit(case.with_main(case.main[~future])), case.main[future]
        together = study.score(new)
        first = together["date"].min().strftime("%d-%m-%Y|%Y-%m-%d")
        alone = study.score(new[new["date"].str.match(first)])["risk"]
        assert alone.count() > 10
        np.testing.assert_array_equal(alone, together["risk"][: len(alone)])
        return
    if case.held_out:
        study, new = fitted, case.inputs[case.held_out].head(30).copy()
        new.iloc[0, len(new.columns) // 2 :] = None
    else:
        latest = case.main[case.time] == case.main[case.time].max()
        study, new = case.study().fit(case.with_main(case.main[~latest])), case.main[latest]
    together = study.predict(new)
    theirs, ours = case.item or (None, "row")
    for item in together[ours].unique()[:3]:
        rows = new[new[theirs].astype(str) == item] if theirs else new.iloc[[item]]
        alone, expected = (
            answer.drop(columns=RELATIVE, errors="ignore").select_dtypes("number")
            for answer in (study.predict(rows), together[together[ours] == item])
        )
        assert alone.size
        np.testing.assert_allclose(alone.astype(float), expected.astype(float), rtol=1e-9)


def test_a_changed_future_moves_nothing(case):
    main = case.main.drop_duplicates()
    changed, future = main.copy(), case.future(main)
    factors = np.where(future, np.random.default_rng(0).uniform(0.75, 1, len(future)), 1)
    for name in case.outcomes:
        changed[name] = changed[name].mask(future, np.ceil(changed[name] * factors))
    studies = [case.study(**case.in_time).fit(case.with_main(f)) for f in (main, changed)]
    before, after = map(case.said, studies)
    assert len(before) > 5
    assert not studies[0].dataset_.frame.equals(studies[1].dataset_.frame)
    assert_frame_equal(after, before)


def test_data_with_no_signal_yields_no_finding(case):
    noise = case.noise(case.main, np.random.default_rng(0))
    assert not case.claims(case.study().fit(noise))


def test_an_edit_that_cannot_take_effect_raises(case, fitted):
    with pytest.raises(InputError, match="not fitted"):
        case.study().predict()
    with pytest.raises(InputError, match="settings are fixed"):
        fitted.seed = 1
    study = pickle.loads(pickle.dumps(fitted))
    dataset = study.dataset_
    with pytest.raises(InputError, match="add_feature"):
        dataset.with_frame(dataset.frame.assign(mine=1))
    dataset.frame.iloc[0] = dataset.frame.iloc[-1]
    with pytest.raises(InputError, match="changed after the fit"):
        study.predict()


def test_a_users_frame_is_left_as_it_was(case):
    given = {key: frame.copy() for key, frame in case.inputs.items()}
    case.study().load(given)
    for key, frame in given.items():
        assert_frame_equal(frame, case.inputs[key])


def test_a_carried_column_keeps_its_values_under_every_name_that_a_list_uses(case, fitted):
    plain = fitted.tracker().listed
    # A header that names an input is read as that input.
    inputs = {column.name for columns in case.columns.values() for column in columns}
    inputs |= {name for frame in case.inputs.values() for name in frame}
    names = [name for name in dict.fromkeys([*plain, *CYCLE_COLUMNS]) if name not in inputs]
    own = {name: f"my {name}" for name in names}
    study = case.study(carry=names).fit({k: f.assign(**own) for k, f in case.inputs.items()})
    tracker = study.tracker()
    assert {"review", "new", "issued"} <= set(names)
    for name in names:
        header = next(each for each in (f"{name} (yours)", name) if each in tracker.listed)
        assert set(tracker.listed[header].dropna()) == {f"my {name}"}
    assert not tracker.listed[plain.columns].isin(own.values()).any(axis=None)
    assert len(tracker.to_issue()) >= 1


def test_a_filter_that_numbers_its_rows_afresh_sets_aside_the_same_rows(fitted):
    dataset = fitted.dataset_
    kept = dataset.frame.iloc[50:]
    plain = dataset.with_frame(kept)
    renumbered = dataset.with_frame(kept.iloc[::-1].reset_index(drop=True))
    assert len(plain.listed("aside")) >= len(dataset.listed("aside")) + 50
    assert_frame_equal(renumbered.listed("aside"), plain.listed("aside"))
    assert_frame_equal(renumbered.frame, plain.frame)


def test_things_show_themselves_briefly(fitted):
    things = [fitted, fitted.params, fitted.evaluate(), fitted.tracker(), Report.of(fitted)]
    things += [getattr(fitted, name) for name in vars(fitted) if name.endswith("_")]
    for thing in things:
        if type(thing).__module__.startswith("tailwatch"):
            assert len(repr(thing)) < 1000, type(thing)
            assert " at 0x" not in repr(thing)
    described = type(fitted).__doc__  # `help` does not show a base class's
    assert [name for name in vars(fitted) if name.endswith("_") and name not in described] == []
