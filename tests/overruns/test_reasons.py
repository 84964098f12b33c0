import re

import numpy as np
import pandas as pd
import pytest

from tailwatch.overruns import reasons
from tests.overruns.panels import assembled, drawn, history_of, one_project

MONTHS = ["2020-01", "2020-05", "2020-09"]


def latest_reason(panel, **effects):
    return reasons.write(history_of(panel), pd.DataFrame(effects, panel.index[-1:]))[0]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            {"cost": [30e6, 36e6, 90e6], "completion": ["2029-01", "2030-01", "2030-01"]},
            "cost up 150% in this report, from 36 million to 90 million, now 3.0 times the "
            "original; 12 months behind its original date, last slipped 4 months ago",
        ),
        (
            {"cost": [100, 150, 150], "completion": ["2020-09", "2020-09", "2020-10"]},
            "slipped 1 month in this report; cost 50% above the original, last raised 4 months "
            "ago; due in 1 month",
        ),
        (
            {"completion": ["2030-01", "2030-07", None]},
            "6 months behind its original date, last slipped 4 months ago",
        ),
        (
            {"completion": "2020-07", "physical_progress": [10, 42, 42]},
            "2 months overdue, 42% built; no building reported for 4 months",
        ),
        ({}, "no slip or cost rise in its 3 reports"),
    ],
)
def test_the_news_comes_first_then_what_has_moved_so_far(columns, expected):
    assert latest_reason(one_project(MONTHS, **columns)) == expected


def test_a_rise_in_cost_does_not_pass_for_a_halt_in_spending():
    panel = one_project(MONTHS, cost=[100, 200, 400], expenditure=[50, 60, 70])
    assert "no spending" not in latest_reason(panel)


def test_a_label_is_given_only_if_it_raises_the_risk_and_never_alone():
    panel = one_project(MONTHS).assign(own_Phase="Design")
    steady = "no slip or cost rise in its 3 reports"
    assert latest_reason(panel, own_Phase=0.5) == f"{steady}; Phase: Design"
    assert latest_reason(panel, own_Phase=-0.5) == steady


def figures_of(reports):
    """By the words around it, what each figure should be, from one project's reports so far."""
    month, now = reports["month"].dt.year * 12 + reports["month"].dt.month, reports.iloc[-1]
    due = (reports["completion"].dt.year * 12 + reports["completion"].dt.month).ffill()
    cost, spent, built = (reports[n].ffill() for n in ("cost", "expenditure", "physical_progress"))

    def since(marked):
        return month.iloc[-1] - month[marked].max()

    left, step = due.iloc[-1] - month.iloc[-1], 100 * cost.pct_change().iloc[-1]
    times, used = now["cost"] / now["original_cost"], spent.iloc[-1] / now["cost"]
    back = max(0, (month <= month.iloc[-1] - 6).sum() - 1)
    return {
        "cost up #%": step,
        "cost down #%": -step,
        "from # to": cost.shift().iloc[-1],
        r"\d to #": now["cost"],
        "#% above the original": 100 * (times - 1),
        "# times the original": times,
        "last raised # months? ago": since(cost.diff() > 0),
        "slipped # months? in this report": due.diff().iloc[-1],
        "brought forward # months?": -due.diff().iloc[-1],
        "# months? behind": due.iloc[-1] - due.bfill().iloc[0],
        "last slipped # months? ago": since(due.diff() > 0),
        "due in # months?": left,
        "# months? overdue": -left,
        "#% built": built.iloc[-1],
        "#% spent": 100 * used,
        "spent #% more": 100 * (used - 1),
        "no building reported for # months": since(~(built.diff() <= 0)),
        "building #% a month": (built.iloc[-1] - built.iloc[back])
        / (since(month.index[[back]]) or 1),
        "needs #%": (100 - built.iloc[-1]) / (left or 1),
        "in its # reports": len(reports),
    }


@pytest.mark.parametrize("seed", range(3))
def test_every_figure_in_a_reason_is_true_and_no_slip_or_rise_goes_unsaid(seed):
    panel = assembled(drawn(seed, projects=30, months=60))
    rows = panel.sample(60, random_state=seed).index
    number = r"(\d+(?:,\d{3})*(?:\.\d+)?)"
    for row, text in zip(rows, reasons.write(history_of(panel), panel.loc[rows, []]), strict=True):
        own = panel.loc[:row][lambda all_: all_["project_id"] == all_["project_id"].iloc[-1]]
        true, checked = figures_of(own), 0
        text = re.sub("<1%|>99%", "some", text)
        for words, value in true.items():
            for shown in re.findall(words.replace("#", number), text):
                slack = (
                    {"rel": 0.005} if " to" in words else {"abs": 0.051 if "." in shown else 0.51}
                )
                assert float(shown.replace(",", "")) == pytest.approx(value, **slack), text
                checked += 1
        assert checked == len(re.findall(number, text)), text
        if true["# months? behind"] > 0:
            assert re.search("slipped .* in this report|behind its original", text)
        if true["#% above the original"] > 0:
            assert re.search("cost up|above the original|times the original", text)
        if re.search("no (slip|cost rise)", text):
            assert np.isnan(
                [true["last raised # months? ago"], true["last slipped # months? ago"]]
            ).all()
        assert "Agency" not in text
