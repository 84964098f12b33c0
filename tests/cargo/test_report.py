"""A whole report, and its parts, on a log that is unlike the simulator's."""

import json
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from tailwatch.build.run import build
from tailwatch.common.registry import RESULTS_VARIABLE, STUDIES
from tailwatch.report import Report, show
from tests.cargo import logs
from tests.hidden import packed

QUICK = """study: cargo
workers: 1
backtest: {folds: 2}
model: {trees: 20}
reference: {candidates: 1, inner_folds: 2, trees: 5}
"""
HOSTILE = "=<script>alert($1$)</script>, 港"


def built(folder, settings, **files):
    for name, frame in files.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    (folder / "port.yaml").write_text(QUICK + settings, encoding="utf-8")
    report = build(folder / "port.yaml", folder / "reports").page.parent
    page = BeautifulSoup((report / "report.html").read_text(encoding="utf-8"), "html.parser").main
    for code in page.select("details.code, footer, script[type]"):
        code.decompose()
    assert not re.search(r"\b(nan|NaT|inf|None)\b", page.get_text(" "))
    return report, page


@pytest.mark.usefixtures("no_kernel")
@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_hostile_names_stay_text_and_no_deadweight_is_assumed(tmp_path):
    log, coming = (
        calls.assign(
            vesseltype=calls["vesseltype"].map({5: HOSTILE, 3: "_Box ship"}).fillna("Bulk"),
            vesselid="@<b>" + calls["vesselid"].astype(str),
        ).drop(columns="vesseldwt")
        for calls in logs.raw(1200)
    )
    coming = coming.assign(eta=coming["eta"].where(coming.index > 0)).head(40)
    settings = f"""data: {{calls: calls.csv, expected: expected.csv}}
targets: discharge
cargo_types: ['{HOSTILE}', day, day, _]
"""
    report, page = built(tmp_path, settings, calls=log, expected=coming)
    assert HOSTILE in page.text
    assert not page.select("script, td b")
    forecast = pd.read_csv(report / "forecast.csv")
    assert forecast["row"].tolist() == list(range(len(coming)))
    assert forecast["reference"].notna().all()
    assert forecast["vesselid"].str.startswith("'@<b>").all()
    assert "That naive rule takes the median of each vessel type" in page.text
    assert "a cut-down reference" in page.text
    assert not re.search(r"(ship's|above the) deadweight", page.text)
    assert not forecast["caveat"].astype("str").str.contains("deadweight").any()


AGENTS = ["Ahlers", "Brightwell", "Corvo"]


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    """A port with three agents, whose vessels bear their agent's name, and its quick report."""
    log, coming = (
        calls.assign(Agent=[AGENTS[number % 3] for number in calls["vesselid"]]).assign(
            vesselid=lambda calls: calls["Agent"] + " " + calls["vesselid"].astype(str)
        )
        for calls in logs.raw()
    )
    log.loc[log["eta"].idxmin(), ["Agent", "vesselid"]] = ["Defunct", "Defunct 1"]
    coming = coming.head(90).drop(columns=["ata", "atd"])
    folder = tmp_path_factory.mktemp("split")
    data = {"carry": ["Agent"]}
    study = logs.study(data=data, split_by="Agent").fit(log, expected=coming)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(RESULTS_VARIABLE, str(folder))
        report = Report.of(study)
        report.days(), report.cargo_types(), report.calls(), report.vessels()
        report.finish()
    return study, folder, log, coming


@cache
def sheets(file):
    return pd.read_excel(file, sheet_name=None, engine="openpyxl")


def by_type(texts):
    found = texts.dropna().str.extractall(r"(\w+) ([\d,]+)")
    return found[1].str.replace(",", "").astype(int).groupby(found[0]).sum().to_dict()


@pytest.mark.parametrize("file", ["results.xlsx", "by/Corvo.xlsx"])
def test_a_days_ships_add_up_to_its_figure_and_to_its_cargo_types(split, file):
    book = sheets(split[1] / file)
    days, ships = book["Days"].set_index("Day"), book["Ships"]
    assert days.index.tolist() == list(pd.date_range(days.index[0], days.index[-1]))
    assert (ships["Due or in port"] == "In port").any()
    for day, figures in days.iterrows():
        lines = ships[ships["Day"] == day]
        for target in ("Discharge", "Load"):
            tonnes, types = f"{target} (t)", f"{target} by cargo type (t)"
            assert lines[tonnes].sum() == figures[tonnes] == sum(by_type(lines[types]).values())
            assert by_type(lines[types]) == by_type(days.loc[[day], types])
    [peak] = re.findall(r"busiest day is ([^,]+)", " ".join(book["About"].iloc[:, 0]))
    assert pd.Timestamp(peak) == days["In all (t)"].idxmax()


def test_ships_of_a_few_tonnes_share_one_line_a_day(split):
    ships = sheets(split[1] / "results.xlsx")["Ships"]
    shared = ships["Vessel"].str.contains("ships under 100 t each")
    small = ships["Discharge (t)"] + ships["Load (t)"] < 100
    assert shared.any()
    assert ships["Day"][shared | (small & (ships["Due or in port"] != "In port"))].is_unique


def test_every_vessel_is_listed_with_its_past_calls(split):
    _, folder, log, coming = split
    vessels = sheets(folder / "results.xlsx")["Vessels"].set_index("Vessel")
    assert set(vessels.index) == {*log["vesselid"], *coming["vesselid"]}
    assert vessels["Past calls"].loc[lambda n: n > 0].to_dict() == dict(
        log["vesselid"].value_counts()
    )


def test_parts_add_up_to_the_whole_and_hold_nothing_of_each_other(split):
    parts = split[1] / "by"
    assert sorted(file.stem for file in parts.glob("*.xlsx")) == AGENTS
    days = []
    for agent in AGENTS:
        html = "".join(json.loads((parts / f"{agent}.json").read_text())["sections"].values())
        hidden = packed(html)
        book = sheets(parts / f"{agent}.xlsx")
        everything = html + hidden + "".join(sheet.to_csv() for sheet in book.values())
        assert agent in hidden
        assert [name for name in [*AGENTS, "Defunct"] if name in everything] == [agent]
        days.append(book["Days"].set_index("Day"))
    whole, added = sheets(split[1] / "results.xlsx")["Days"].set_index("Day"), pd.concat(days)
    added = added.groupby("Day").sum(numeric_only=True)
    for column in ("Discharge (t)", "Load (t)", "Calls due"):
        assert added[column].to_dict() == pytest.approx(whole[column].to_dict(), abs=2)
    assert days[0]["Discharge (t), high"].sum() < 0.8 * whole["Discharge (t), high"].sum()


def test_a_part_that_is_a_cargo_names_no_other_cargo():
    log = logs.plain(cargo=["Coal", "Wheat", "Salt"] * 20).rename(columns={"discharge1": "load"})
    coming = log.tail(3).drop(columns="load").assign(cargo=["Coal / Salt", None, "Wheat"])
    coming["eta"] += pd.Timedelta(days=5)
    report = Report.of(logs.study(split_by="cargo").fit(log, expected=coming))
    for value in ("Coal / Salt", "(not given)"):
        part = Report.of(report.study)
        part.whole, part.part, part._members = report, value, report._parts()[value]
        shown = "".join(filter(None, part._part_sections().values()))
        assert "load about 800" in shown
        shown += "".join(table.rows.to_csv() for table in part._tables.values())
        assert not re.search("Coal|Wheat|Salt", shown.replace(value, ""))


def test_the_notebooks_arithmetic_gives_the_listed_forecast(split):
    study, cells = split[0], json.loads(STUDIES["cargo"].notebook.read_bytes())["cells"]
    sources = [(cell["cell_type"], "".join(cell["source"])) for cell in cells]
    tags = [cell["metadata"].get("tags") for cell in cells]
    first, last = tags.index(["steps"]), tags.index(["evidence"])
    found = {"study": study, "params": study.params, "show": show, "np": np}
    exec("\n".join(text for kind, text in sources[first:last] if kind == "code"), found)
    listed = study.predict().nlargest(1, "expected").iloc[0]
    worked_out = [found[name] for name in ("prediction", "lower", "upper", "expected")]
    assert worked_out == pytest.approx(
        list(listed[["prediction", "low", "high", "expected"]]), abs=1
    )
    ships = study.schedule().ships
    own = ships[(ships["row"] == listed["row"]) & (ships["target"] == listed["target"])]
    assert found["days"]["tonnes"].tolist() == pytest.approx(own["expected"].tolist(), abs=1)
