"""What the calendar explains, and what it must not."""

import numpy as np
import pandas as pd
import pytest

from tailwatch import Counts
from tests.counts.helpers import START, findings, flat, log

DATES = pd.date_range(START, "2025-12-26")


def expected(study, unit, date):
    return study.score().set_index(["unit", "date"]).loc[(unit, date), "expected_sales"]


@pytest.fixture(scope="module")
def christmases():
    """Trade is a fifth on Christmas Day, except in S000. S001 triples on the 1st of each month."""
    means = flat(len(DATES), 10, 400)
    means[(DATES.month == 12) & (DATES.day == 25), 1:] /= 5
    means[DATES.day == 1, 1] *= 3
    means[-2, 2] *= 15
    return log(means)


def test_a_holiday_is_expected_for_each_unit_and_hides_no_surge(christmases):
    study = Counts(holidays="US").fit(christmases)
    [surge] = findings(study).query("current").itertuples()
    assert (surge.unit, surge.kind) == ("S002", "surge")
    assert expected(study, "S005", "2025-12-25") == pytest.approx(80, rel=0.5)
    assert expected(study, "S000", "2025-12-25") > 1.5 * expected(study, "S005", "2025-12-25")
    assert expected(study, "S001", "2025-12-01") == pytest.approx(1200, rel=0.1)


def test_without_a_calendar_the_finding_says_that_it_happened_a_year_before(christmases):
    first = findings(Counts().fit(christmases)).iloc[0]
    assert (first["scope"], first["kind"]) == ("all", "drop")
    assert "a similar finding at the same time the year before." in first["reason"]


def test_shutting_on_the_first_holiday_in_the_log_is_no_finding():
    means = flat(150, 10, 400)
    means[DATES.get_loc("2024-05-27")] = 0
    assert findings(Counts(holidays="GB-ENG").fit(log(means))).empty
    assert findings(Counts(holidays="JP").fit(log(means)))["scope"].tolist() == ["all"]


def test_the_sixth_identical_december_is_not_news_but_a_larger_one_is():
    months = pd.date_range("2019", periods=72, freq="MS")
    means = flat(72, 8, 200)
    means[months.month == 12, :2] *= 3
    means[-1, 1] *= 3
    study = Counts().fit(log(means).assign(date=np.repeat(months, 8)))
    assert findings(study).query("current")["unit"].tolist() == ["S001"]
    assert expected(study, "S000", "2024-12-01") == pytest.approx(600, rel=0.1)


def test_a_december_that_fails_to_come_is_a_drop():
    months = pd.date_range("2019", periods=72, freq="MS")
    means = flat(72, 8, 200)
    means[11:60:12, 0] *= 3
    study = Counts().fit(log(means).assign(date=np.repeat(months, 8)))
    assert findings(study).query("current")[["unit", "kind"]].values.tolist() == [["S000", "drop"]]
