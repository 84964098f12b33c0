import nbformat
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

from tailwatch.balancing import models
from tailwatch.common.registry import STUDIES
from tailwatch.errors import InputError
from tailwatch.report import Report, show
from tests.balancing.tables import bills, dated, study

TABLE, NEW = bills(600), bills(1000, seed=1)


@pytest.fixture(scope="module")
def fitted():
    return study().fit(TABLE)


@pytest.fixture(scope="module")
def evidence(fitted):
    return fitted.evaluate()


def headline(fitted):
    return Report.of(fitted).predictions()


def test_balancing_helps_where_the_columns_say_which_rows_can_be_rare(fitted, evidence):
    assert evidence.balancing_helps
    assert "Balancing helps for cost: use the blended model, which does it by leaning" in headline(
        fitted
    )
    assert set(evidence.backtest["chosen"]) == {"leaned"}
    assert [check.name for check in evidence.checks if check.status != "pass"] == []
    assert evidence.importance.query("ratio > 1.01 and ratio_low > 1")["column"].tolist() == [
        "size"
    ]


def test_every_model_has_skill_and_each_treatment_does_better_than_plain_on_rare_rows(evidence):
    errors = evidence.scores.pivot(index="method", columns="metric", values="value")
    # The faults alone leave an RMSE of 5.6, and the target's standard deviation is 8.3.
    assert errors["rmse"].drop("mean").between(5, 7).all()
    treated = errors["rare_rmse"][["smogn", "lds", "smogn_lds", "naive", "recommended"]]
    assert (treated < errors["rare_rmse"]["plain"]).all()


def test_the_recipe_adds_up_to_the_model_that_predicts(fitted):
    recipe, rows = fitted.recipe_, fitted.predict(NEW[:50])
    assert recipe["share"].sum() == pytest.approx(1)
    assert recipe["lean"][0] > 0
    assert (rows["prediction"] - rows["expected"])[NEW["size"][:50] > 0.85].min() > 0


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_no_finding(seed):
    rng = np.random.default_rng(seed)
    noise = [rng.lognormal(size=600), rng.standard_t(2, 600), rng.pareto(2, 600)][seed]
    silent = study(seed=seed).fit(TABLE.assign(cost=noise), new=NEW.drop(columns="cost"))
    assert silent.answer_ in ("no skill", "one row")
    assert not silent.tracker().listed["headline"].any()
    assert silent.predict()["prediction"].equals(silent.predict()["expected"])


def test_where_the_rare_rows_are_noise_nothing_leans_and_the_total_is_right():
    rng = np.random.default_rng(1)
    table = bills(3000)
    table["cost"] = 20 * table["size"] + (rng.random(3000) < 0.1) * rng.uniform(30, 50, 3000)
    fitted = study().fit(table[:1000])
    assert fitted.answer_ == "no gain"
    assert "use the blended model, which uses neither SMOGN nor LDS." in headline(fitted)
    assert fitted.predict(table[1000:])["prediction"].mean() == pytest.approx(10 + 4, rel=0.07)
    evidence = fitted.evaluate()
    assert not evidence.balancing_helps
    tested = evidence.backtest
    assert tested["recommended"].equals(tested["expected"])
    assert tested["leaned"].mean() > 1.05 * tested["expected"].mean()


def test_each_fold_chooses_whether_to_lean_without_its_test_rows(evidence):
    tested = evidence.backtest.query("fold == 1")
    training = study().fit(TABLE.drop(tested["row"]))
    alone = training.predict(TABLE.loc[tested["row"]])["prediction"]
    assert tested["recommended"].to_numpy() == pytest.approx(alone, abs=1.5)
    few = study().fit(TABLE[:260]).evaluate()  # 20 rare rows in all, but not in a half
    assert few.balancing_helps
    assert few.backtest["recommended"].equals(few.backtest["expected"])


def test_a_mistyped_target_is_named_and_the_columns_are_not_blamed():
    tested = study().fit(TABLE.assign(cost=TABLE["cost"].mask(TABLE.index == 7, 1e6))).evaluate()
    finding = headline(tested.study)
    assert "swamps the test" in finding
    assert "Row 7, counting from 0, has 1,000,000" in finding
    assert (tested.checks[0].status, "row 7" in tested.checks[0].detail) == ("warn", True)


def test_a_level_that_rows_of_one_day_share_is_not_skill():
    levels = np.random.default_rng(0).lognormal(size=60).repeat(10)
    table = dated(TABLE, per_day=10).assign(cost=levels + TABLE["cost"] / 1000)
    evidence = study().fit(table).evaluate()
    assert evidence.backtest["fold"].groupby(table["day"]).nunique().max() == 1
    assert not evidence.gain.skilful
    assert evidence.study.answer_ == "no skill"


def test_ranges_and_chances_hold_on_fresh_rows(fitted):
    rows = fitted.predict(NEW)
    held, large = NEW["cost"].between(rows["low"], rows["high"]), NEW["size"] > 0.85
    assert held.mean() == pytest.approx(0.9, abs=0.04)
    width = rows["high"] - rows["low"]
    assert width[NEW["size"] < 0.6].median() < 2 * 3.29  # twice that of the noise itself
    assert width[large].median() < 2 * 30
    assert held[large].mean() > 0.83
    assert rows["rare_chance"][large].mean() == pytest.approx(0.5, abs=0.12)
    assert rows["rare_chance"][NEW["size"] < 0.7].mean() < 0.03


def test_columns_that_are_nearly_all_blank_do_not_narrow_the_ranges():
    sparse = TABLE[:300].assign(z=[1.5, 2.5] + [np.nan] * 298, w=["a"] + [None] * 299)
    assert study().fit(sparse).evaluate().coverage["held"][0] > 0.85


def test_rows_with_blanks_and_unseen_kinds_are_predicted_alone_as_in_company(fitted):
    new = NEW[:6].set_axis(list("abcdef"))
    new.loc["b", "size"], new.loc["c", "kind"], new.loc["d", "kind"] = np.nan, "mill", None
    alone = pd.concat(fitted.predict(new.loc[[name]]) for name in new.index)
    assert_frame_equal(alone.drop(columns="row"), fitted.predict(new).drop(columns="row"))
    assert alone["job"].tolist() == new["job"].tolist()


def test_under_time_a_changed_future_moves_no_earlier_prediction():
    table = dated(TABLE[:300])
    before = study(time="day").fit(table).evaluate().backtest.set_index("row")
    first = before.index[before["fold"] == 1]
    assert table["day"][first].max() < table["day"][before.index.difference(first)].min()
    changed = table.assign(cost=table["cost"].mask(table.index >= first.min(), table["cost"] * 3))
    after = study(time="day").fit(changed).evaluate().backtest.set_index("row")
    said = ["recommended", "naive", "smogn", "lds", "low", "high", "rare_chance"]
    assert_frame_equal(after.loc[first, said], before.loc[first, said])


def test_every_row_is_tested_once_and_the_naive_rule_is_plain_plus_a_constant(evidence):
    rows = evidence.backtest
    assert rows["row"].tolist() == list(range(600))
    assert rows["actual"].tolist() == TABLE["cost"].tolist()
    for fold, tested in rows.groupby("fold"):
        assert np.ptp(tested["naive"] - tested["plain"]) == pytest.approx(0)
        assert tested["mean"].iloc[0] == pytest.approx(rows["actual"][rows["fold"] != fold].mean())


def test_an_added_feature_is_learnt_from_and_a_leaking_one_is_refused():
    added = study().add_feature("large", lambda rows: rows["size"] > 0.8).fit(TABLE)
    assert "large" in added.evaluate().importance.query("ratio_low > 1")["column"].tolist()
    assert len(added.predict(NEW[:3])) == 3
    with pytest.raises(InputError, match="would leak: new rows have no 'cost'"):
        study().add_feature("leak", lambda rows: rows["cost"]).fit(TABLE)
    with pytest.raises(InputError, match=r"cannot find 'sise'. It may use .*size"):
        study().add_feature("slip", lambda rows: rows["sise"]).fit(TABLE)
    with pytest.raises(InputError, match="changes when other rows"):
        study().add_feature("leak", lambda rows: rows["size"].shift(-1)).fit(TABLE)
    with pytest.raises(InputError, match="changes when other rows"):
        study().add_feature("place", lambda rows: rows.index).fit(TABLE)


def test_an_added_model_is_in_every_comparison():
    tested = study().add_model("Guess", DummyRegressor()).fit(TABLE[:200]).evaluate()
    assert tested.backtest["Guess"].to_numpy() == pytest.approx(tested.backtest["mean"])
    assert "Guess" in Report.of(tested.study).methods(tested)
    with pytest.raises(InputError, match="classifier"):
        study().add_model("Wrong", LogisticRegression())


def test_awkward_column_names_change_no_prediction_and_stay_text(fitted):
    names = {"cost": "=$cost$ <b>लागत", "size": "row", "kind": "actual", "job": "key"}
    renamed = study(target=names["cost"])
    renamed.fit(TABLE.rename(columns=names), new=NEW.rename(columns=names))
    assert renamed.predict()["prediction"].corr(fitted.predict(NEW)["prediction"]) > 0.97
    ranked = renamed.tracker().listed.set_index("row").sort_index()
    assert ranked["key (yours)"].tolist() == NEW["job"].tolist()
    assert "=$cost$ &lt;b&gt;लागत" in headline(renamed)
    assert "<b>लागत" not in headline(renamed) + Report.of(renamed).model()
    own = study(target=names["cost"]).fit(TABLE.rename(columns=names)).tracker().ranked
    assert own.sort_values("row")["actual (yours)"].tolist() == TABLE["kind"].tolist()


def test_relevance_points_decide_the_rare_rows_and_what_smogn_favours():
    tested = study(rare={"points": [[9, 1], [11, 0]]}).fit(TABLE).evaluate().backtest
    rare = tested.query("rare")["actual"]
    assert len(rare) == (TABLE["cost"] <= rare.max()).sum() > 0
    assert rare.max() < 11
    assert tested["smogn"].mean() < tested["plain"].mean()


def test_without_new_rows_the_answer_lists_the_tables_own_from_one_fit(monkeypatch):
    fits, fit = [], models.fit
    monkeypatch.setattr(models, "fit", lambda *given: fits.append(1) or fit(*given))
    report = Report.of(study().fit(TABLE))
    page, rows = report.predictions(), report.tracker.ranked
    assert (len(fits), report.tracker.to_issue()) == (1, None)
    assert "<img" in page
    assert rows["job"][0] in page
    assert rows["actual"].tolist() == TABLE["cost"][rows["row"]].tolist()
    assert rows["size"][:50].min() > 0.8


@pytest.mark.parametrize("new", [{}, {"new": NEW[:50]}], ids=["table", "new"])
def test_a_followed_rows_steps_give_its_listed_figures(new):
    fitted = study().fit(TABLE, **new)
    top = fitted.tracker().ranked.iloc[0]
    columns, _, steps, similar = fitted.follow(top["row"])
    assert columns["size"] == top["size"]
    assert steps["prediction"] == pytest.approx(top["prediction"])
    scaled = (similar["actual"] - similar["expected"]) / similar["spread"]
    low = steps["expected"] + steps["spread"] * np.quantile(scaled, 0.05, method="weibull")
    assert top["low"] == pytest.approx(max(low, TABLE["cost"].min()))


def test_a_followed_row_among_equal_predictions_is_not_its_own_neighbour():
    fitted = study().fit(TABLE[["cost", "kind"]])
    for row in TABLE.index[:10]:
        _, _, steps, similar = fitted.follow(row)
        assert row not in similar.index
        scaled = (similar["actual"] - similar["expected"]) / similar["spread"]
        low = steps["expected"] + steps["spread"] * np.quantile(scaled, 0.05, method="weibull")
        least_outcome = steps["expected"] + (similar["actual"] - similar["expected"]).min()
        assert steps["low"] == pytest.approx(max(low, min(least_outcome, TABLE["cost"].min())))


def test_the_notebook_follows_a_row_whose_outcomes_are_nearly_equal():
    fitted = study().fit(TABLE.assign(cost=1e15 + TABLE["cost"] / 20))
    cells = nbformat.read(STUDIES["imbalanced"].notebook, 4).cells
    tags = [cell.metadata.get("tags") for cell in cells]
    steps = cells[tags.index(["steps"]) : tags.index(["evidence"])]
    found = {"study": fitted, "report": Report.of(fitted), "show": show, "np": np, "pd": pd}
    exec("\n".join(cell.source for cell in steps if cell.cell_type == "code"), found)
    assert found["by_level"].is_monotonic_increasing
    assert 0 < np.ptp(found["by_level"]) < 20 * np.spacing(1e15)  # too narrow for a histogram
