from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from tailwatch.report import draw
from tailwatch.report.theme import ALERT, BLUE, GRID, MUTED, PALETTE

HOSTILE = '<script>&"\x07港口'


def marks(chart, tag, **wanted):
    found = ElementTree.fromstring(chart.figure).iterfind(f"{{*}}{tag}")
    return [each for each in found if wanted.items() <= each.attrib.items()]


def sizes(chart, side, fill):
    return np.array([float(each.get(side)) for each in marks(chart, "rect", fill=fill)])


def test_bars_are_in_proportion_from_one_zero_and_names_stay_text():
    chart = draw.bars(pd.DataFrame({"Change": [30.0, -10, None]}, [HOSTILE, "b", "c"]), "t")
    (rise, cut), (zero, left) = sizes(chart, "width", BLUE), sizes(chart, "x", BLUE)
    assert (rise / cut, left + cut) == pytest.approx((3, zero), abs=0.1)
    assert [each.text for each in marks(chart, "text")] == [
        '<script>&" 港口',
        "30",
        "b",
        "−10",
        "c",
    ]


def test_layers_are_stacked_against_their_axis():
    days = pd.date_range("2024-03-01", periods=2)
    chart = draw.timeline(pd.DataFrame({"Ore": [100, 0], "Oil": [50, 25]}, days), "t")
    labels = [each.text for each in marks(chart, "text")]
    assert labels == ["Ore", "Oil", "0", "50", "100", "150", "2 Mar 2024", "1 Mar 2024"]
    zero, fifty, hundred, top = sizes(chart, "y", GRID)
    assert sizes(chart, "y", BLUE)[1:] == pytest.approx([hundred])  # the first is the legend's
    assert sizes(chart, "y", PALETTE[1])[1:] == pytest.approx([top, (zero + fifty) / 2], abs=0.1)
    assert chart.values["Oil"].tolist() == [50, 25]


def test_a_finding_is_shaded_over_its_bars_and_the_line_breaks_at_a_long_gap():
    days = pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-03", "2024-03-20"])
    line = pd.Series(5.0, days, name="Expected")
    chart = draw.timeline(line.to_frame("Counted"), "t", line=line, shade=[(days[1], days[2])])
    (left,), (width,) = sizes(chart, "x", ALERT), sizes(chart, "width", ALERT)
    bars = sizes(chart, "x", MUTED)[1:]
    assert ((left <= bars) & (bars < left + width)).tolist() == [False, True, True, False]
    assert [step for step in marks(chart, "path")[0].get("d") if step in "ML"] == [*"MLLM"]
    assert "linecap: round" in marks(chart, "path")[0].get("style")  # or the last point is unseen


def test_the_time_axis_names_only_dates_that_have_a_bar():
    weeks = pd.DataFrame({"a": 1.0}, pd.date_range("2024-03-01", periods=3, freq="7D"))
    labels = marks(draw.timeline(weeks, "t", days=7), "text", **{"text-anchor": "middle"})
    assert [each.text for each in labels] == ["15 Mar 2024", "8 Mar 2024", "1 Mar 2024"]


def test_the_values_under_a_chart_keep_three_figures():
    values = pd.DataFrame({"a": [0.0031, 12.5]}, pd.date_range("2024-03-01", periods=2))
    for chart in (draw.bars(values, "t"), draw.timeline(values, "t")):
        assert ">0.00310<" in chart.table()
        assert ">12.5<" in chart.table()


@pytest.mark.parametrize("value", [0.0, np.nan, 1e-9, 1e15])
def test_one_value_of_any_size_is_drawn(value):
    one = pd.DataFrame({"a": [value]}, pd.to_datetime(["2024-03-01"]))
    line = one["a"].rename("b")
    for chart in (draw.bars(one, "t"), draw.timeline(one, "t"), draw.timeline(one, "t", line=line)):
        assert marks(chart, "text")
        assert "nan" not in chart.figure
