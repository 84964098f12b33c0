from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest

from tailwatch.balancing import evaluate, features, figures, findings, load, models, simulate
from tailwatch.balancing.params import Params

SMALL = Params.read(Path(__file__).with_name("small.yaml"))
DESIGN = models.Design.of(SMALL)
LDS_RECIPE = pd.DataFrame({"treatment": ["lds"], "stretch": [0.04]})


def scored(rare_rows, on_rare, on_others=1.0):
    """200 test rows that plain misses by 1, and every other method by these amounts."""
    rare = np.arange(200) < rare_rows
    rows = pd.DataFrame({"actual": np.arange(200.0), "rare": rare, "relevance": 1.0 * rare})
    treated = rows["actual"] + np.where(rare, on_rare, on_others)
    rows = rows.assign(**dict.fromkeys(evaluate.METHODS, treated) | {"plain": rows["actual"] + 1})
    rows = rows.assign(fold=1 + rows.index % 2, chosen="lds", stretch=0.0)
    return evaluate.scores(rows, np.arange(200), seed=0), rows


def test_every_row_is_tested_once_and_recommended_is_its_folds_choice_stretched():
    examples = features.examples(load.load(SMALL).frame, SMALL)
    rows = evaluate.tested_rows(models.backtest(examples, DESIGN), DESIGN)
    assert rows["row"].tolist() == examples.target.index.tolist()
    assert rows["actual"].tolist() == examples.target.tolist()
    for fold, tested in rows.groupby("fold"):
        chosen = tested[tested["chosen"].iloc[0]]
        median = rows.loc[rows["fold"] != fold, "actual"].median()
        expected = median + (1 + tested["stretch"]) * (chosen - median)
        assert tested["recommended"].to_numpy() == pytest.approx(expected)


def test_hostile_column_names_change_no_prediction_and_stay_text(tmp_path):
    target = "=$cost$ <b>लागत"
    names = {"Repair cost": target, "Age, years": "actual", "Duty": "fold", "Machine": "row"}
    table = simulate.repairs(100, seed=0)[list(names)]
    results = []
    for headers in (["y", "a", "b", "c"], list(names.values())):
        table.set_axis(headers, axis="columns").to_csv(tmp_path / "table.csv", index=False)
        params = SMALL.changed(data={"table": tmp_path / "table.csv"}, target=headers[0])
        examples = features.examples(load.load(params).frame, params)
        results.append(evaluate.tested_rows(models.backtest(examples, DESIGN), DESIGN))
    pd.testing.assert_frame_equal(*results)
    drawing = figures.error_by_band(evaluate.by_band(results[1]), target).image()
    assert "=$cost$ &lt;b&gt;लागत" in urlopen(drawing).read().decode()


def test_relevance_points_decide_both_the_rare_rows_and_the_resampling():
    params = SMALL.changed(rare={"points": [[500, 1], [700, 0]]})
    examples = features.examples(load.load(params).frame, params)
    bins = evaluate.histograms(examples, models.Design.of(params))
    assert bins["rare_rows"].sum() == bins["rare_rows"][bins["low"] < 700].sum() > 0
    assert bins["after_smogn"][bins["low"] < 700].sum() >= len(examples.target) // 2


def test_a_gain_is_reported_with_its_cost_and_the_advice():
    headline, _, alone, advice = findings.summary(*scored(50, 0.8, 1.2), LDS_RECIPE, "cost")
    # Overall: sqrt(0.25 * 0.64 + 0.75 * 1.44) = 1.114.
    assert "works: error is 20% lower on the 50 rare rows, and 11% higher on all" in headline
    assert "LDS (−20%)" in alone
    assert "use LDS, with predictions stretched 4%" in advice


@pytest.mark.parametrize(
    ("rare_rows", "on_rare", "phrases"),
    [
        (10, 0.8, ["seems to work", "a rough range"]),
        (50, 1.3, ["does harm", "30% higher", "keep to a tuned model"]),
        (50, 1.0, ["no clear gain", "unchanged", "Neither SMOGN nor LDS"]),
        (4, 0.5, ["no clear gain", "too few to judge"]),
        (0, 1.0, ["no rare values"]),
    ],
)
def test_a_weak_or_bad_result_is_said_plainly(rare_rows, on_rare, phrases):
    finding = " ".join(findings.summary(*scored(rare_rows, on_rare), LDS_RECIPE, "cost"))
    assert [phrase for phrase in phrases if phrase not in finding] == []


@pytest.mark.parametrize(
    ("errors", "guess", "correlation", "status"),
    [((50, 0.8, 1.05), 5, 0.7, "pass"), ((10, 1.3, 1.3), 1, 0.999, "warn")],
)
def test_each_check_can_pass_and_warn(errors, guess, correlation, status):
    scores, rows = scored(*errors)
    closest = pd.Series({"paid": correlation})
    checks = findings.checks(scores, evaluate.by_fold(rows), guess, closest, tolerance=0.07)
    assert [check.status for check in checks] == [status] * 5


def test_without_rare_rows_there_is_no_trade_to_draw():
    assert figures.trade_off(scored(0, 1.0)[0]) is None


def test_the_guess_uses_the_other_folds_only():
    rows = pd.DataFrame({"fold": [1, 1, 2, 2], "actual": [0.0, 2, 4, 6]})
    assert evaluate.guess_rmse(rows) == pytest.approx(((25 + 9 + 9 + 25) / 4) ** 0.5)


def test_bands_cover_every_row_and_show_where_the_error_is():
    bands = evaluate.by_band(scored(21, 3.0)[1])
    assert bands["rows"].sum() == 200
    assert bands["lds"].tolist() == [3, 3, 1, 1, 1, 1, 1]


def test_whole_numbers_get_a_bar_each():
    target = pd.Series(np.r_[np.arange(1.0, 30), [5] * 40])
    examples = features.Examples(target.to_frame("x"), target, np.arange(69))
    assert evaluate.histograms(examples, DESIGN)["rows"].tolist() == [1] * 4 + [41] + [1] * 24
