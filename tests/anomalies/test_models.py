"""The model's parts against independent formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tailwatch.anomalies.features import Calendar, season
from tailwatch.anomalies.load import Layout
from tailwatch.anomalies.models import forecast
from tailwatch.anomalies.models.episodes import find, q_values
from tailwatch.anomalies.models.noise import Crowds, deviance, normal_score
from tailwatch.anomalies.models.scan import Scan, as_risk, runs
from tailwatch.counts.params import Params
from tests.counts.helpers import day, flat, log


@pytest.mark.parametrize("count", [0, 3, 11])
def test_the_deviance_is_the_negative_binomials(count):
    best, given = (stats.nbinom.logpmf(count, 5, 5 / (5 + mean)) for mean in (count + 1e-12, 12))
    assert deviance(np.array(float(count)), 12.0, 0.2) == pytest.approx(2 * (best - given))


@pytest.mark.parametrize(("count", "mean"), [(8, 1), (70, 40), (15, 40), (1120, 1000)])
def test_a_score_is_as_rare_as_the_poisson_count(count, mean):
    tail = min(stats.poisson.sf(count - 1, mean), stats.poisson.cdf(count, mean))
    score = normal_score(np.array(float(count)), np.array(float(mean)), 1e-9, 1e6)
    assert score == pytest.approx(np.sign(count - mean) * stats.norm.isf(tail), abs=0.15)


def test_q_values_are_benjamini_and_hochbergs():
    p_values = np.random.default_rng(0).random(50) ** 4
    wanted = stats.false_discovery_control(p_values)
    assert q_values(p_values, np.ones(50), tests=50) == pytest.approx(wanted)


def test_risk_has_its_stated_thresholds():
    assert as_risk(np.log([100, 3000])) == pytest.approx([0.4, 0.7], abs=0.005)


def test_a_run_adds_up_and_a_spike_does_not_linger():
    scores = np.array([[0, 0], [3, 9], [3, 0.1], [3, 0.1]], float)
    rarity, length = runs(scores, False, 0.0)
    assert length[-1, 0] == 3
    assert rarity[-1, 0] == pytest.approx(-np.log(30 * stats.norm.sf(9 / np.sqrt(3 * 1.12))))
    assert rarity[2:, 1].max() < 1


def test_a_moving_holiday_keeps_its_terms_and_a_month_its_last_day():
    dates = pd.DatetimeIndex(["2023-02-28", "2023-03-31", "2023-11-23", "2024-11-28", "2024-12-05"])
    calendar = Calendar.of(Layout({}), dates, "US")
    assert calendar.is_holiday.tolist() == [False, False, True, True, False]
    assert calendar.terms[2].tolist() == calendar.terms[3].tolist()
    assert calendar.recurrences[0, 0] == calendar.recurrences[1, 0]


def test_a_season_needs_two_years_and_no_later_one():
    months = np.arange(60)
    counts = np.full((60, 3), 1000.0)
    counts[months % 12 == 8, 0] *= 2
    counts[20, 1] *= 2
    index = season(Layout({}, period="month"), months, counts)
    assert not index[:24].any()
    assert index[56] - index[55] == pytest.approx([np.log(2), 0, 0], abs=0.12)
    assert season(Layout({}, period="month"), months[:45], counts[:45]) == pytest.approx(index[:45])


def test_a_units_crowd_is_the_others_in_its_group_and_one_outlier_hardly_moves_it():
    crowds = Crowds(np.array([0, 1] * 10))
    counts = np.array([*[2e6, 1e6] * 9, 2e6, 9e6, 0, 0, 0])[None, None]
    expected, spread = np.full_like(counts, 1e6), np.full_like(counts, 1e-4)
    observed, habit, factor, active = crowds.of(counts, expected, spread, counts > 0)
    assert factor[0, 0, :20] == pytest.approx([2, 1] * 10, rel=0.01)
    assert (observed / habit)[0, 0, 20:22] == pytest.approx([2, 1], rel=0.01)
    assert active[0, 0].tolist() == [False] * 20 + [True] * 3


def scan_of(rows, *measures, place=None):
    layout = Layout({name: [name] for name in measures})
    return Scan.of(layout, rows.reset_index(drop=True), day(27), place)


def test_no_score_draws_on_a_later_day_of_its_week_or_on_how_measures_are_batched(monkeypatch):
    """The last week has a holiday, an event, a silence, a new unit and a measure's first count."""
    means = flat(63, 12, 60)
    means[57:, 0], means[58:60, 1] = 200, 0
    rows = log(means).assign(calls=log(means, seed=1)["sales"]).sample(frac=0.95, random_state=0)
    rows = rows.sort_index().query("unit != 'S011' or date > @day(59)")
    rows["calls"] = rows["calls"].mask((rows["unit"] == "S002") & (rows["date"] < day(46)))
    whole = scan_of(rows, "sales", "calls", place="KR").risk()
    monkeypatch.setattr(forecast, "SERIES_AT_ONCE", 1)
    for last in range(55, 63):
        risk = scan_of(rows[rows["date"] <= day(last)], "sales", "calls", place="KR").risk()
        np.testing.assert_array_equal(risk, whole[: len(risk)])


def test_a_move_of_one_of_two_groups_is_that_groups():
    means = flat(60, 20)
    means[:, :10] *= 2
    means[-1, :10] *= 1.5
    found = find(scan_of(log(means), "sales"), day(27), Params()).query("q_value < 0.01")
    assert found[["search", "series", "first"]].to_numpy().tolist() == [["group", 20, 59]]


@pytest.mark.parametrize("shut", [5, 6])
def test_the_whole_logs_payday_is_learnt_although_all_shut_one_weekday(shut):
    dates = pd.date_range(day(0), "2024-10-15")
    means = flat(len(dates), 8, 300)
    means[dates.day == 15] *= 2
    means[shut::7] = 0
    expected = scan_of(log(means), "sales").forecasts["sales"].expected
    assert expected[-1].mean() == pytest.approx(600, rel=0.1)
