import os
import subprocess

import numpy as np
import pandas as pd
import pytest
import yaml

from tailwatch.build.job import Job
from tailwatch.common.registry import STUDIES
from tailwatch.errors import InputError
from tailwatch.starter.files import TO_DO, start


def init(study, folder, *data, notebook=False):
    file = start(STUDIES[study], folder, data, notebook=notebook, target=None)[0]
    return yaml.safe_load(file.read_text(encoding="utf-8")).get("data")


def loaded(study, folder):
    return STUDIES[study].room("load").load(Job.read(folder / f"{study}.yaml").params).frame


def flash_report(slip=0):
    """Original and revised figures side by side, the revised ones mostly blank."""
    return pd.DataFrame(
        {
            "Sl. No.": [1, 2, 3],
            "Project Code": ["020100044", "N02000010", "N02000011"],
            "Project Name": ["Reactor", "Rail link", "Bypass"],
            "Date of Approval": ["9/2003", "10/2009", "1/2015"],
            "Original Cost (Rs. crore)": ["3,492.00", "410.00", "1,200.50"],
            "Revised Cost (Rs. crore)": ["5,677.00", "", ""],
            "Cost Overrun (%)": [62.6, 0, 0],
            "Cumulative Expenditure": ["5,100.00", "2,050.00", "12.00"],
            "Original Date of Commissioning": ["9/2010", "3/2014", ""],
            "Revised Date of Commissioning": [f"{3 + slip}/2026", "", ""],
            "Time Overrun (months)": [186, 0, 0],
        }
    )


def test_revised_figures_fall_back_on_the_original_ones(tmp_path):
    months = [flash_report(n).assign(Month=f"{n + 1}/2024") for n in range(3)]
    pd.concat(months).to_csv(tmp_path / "flash.csv", index=False)
    init("overruns", tmp_path, tmp_path / "flash.csv")
    last = loaded("overruns", tmp_path).groupby("project_id").last()
    assert last["cost"].to_dict() == {"020100044": 5677, "N02000010": 410, "N02000011": 1200.5}
    assert last["original_cost"].tolist() == [3492, 410, 1200.5]
    assert last["completion"].dt.strftime("%Y-%m").tolist()[:2] == ["2026-05", "2014-03"]
    assert last["start"].dt.year.tolist() == [2003, 2009, 2015]
    assert last["expenditure"].tolist() == [5100, 2050, 12]


@pytest.mark.parametrize("where", ["file", "sheet", "title"])
def test_each_cycle_may_be_dated_outside_its_table(where, tmp_path):
    (exports := tmp_path / "exports").mkdir()
    months = ["January 2024", "February 2024", "March 2024"]
    if where == "sheet":
        with pd.ExcelWriter(exports / "all.xlsx") as book:
            pd.DataFrame({"Notes": ["None"]}).to_excel(book, sheet_name="Read me", index=False)
            for month in months:
                flash_report().to_excel(book, sheet_name=month, index=False)
    for number, month in enumerate(months * (where != "sheet")):
        name, title = (month, "") if where == "file" else (number, f"Projects as on {month}\n\n")
        (exports / f"flash {name}.csv").write_text(title + flash_report().to_csv(index=False))
    data = init("overruns", tmp_path, exports)
    assert data["month_from"] == where
    assert data["reports"] == "exports"
    assert sorted(loaded("overruns", tmp_path)["month"].dt.month) == [1, 1, 1, 2, 2, 2, 3, 3, 3]


def test_the_sheet_is_named_in_each_of_its_spellings(tmp_path):
    for month, name in [("2024-01", "Details"), ("2024-02", "Project details")]:
        with pd.ExcelWriter(tmp_path / f"{month}.xlsx") as book:
            flash_report().iloc[:, 1:3].to_excel(book, sheet_name="Cancelled", index=False)
            flash_report().to_excel(book, sheet_name=name, index=False)
    assert init("overruns", tmp_path, tmp_path / "*.xlsx")["sheet"] == [
        "Details",
        "Project details",
    ]
    assert len(loaded("overruns", tmp_path)) == 6


def test_a_status_that_could_mean_anything_is_left_to_the_user(tmp_path):
    report = flash_report().assign(Month="1/2024", Status=["Delayed", "Completed", "Closed"])
    report.to_csv(tmp_path / "r.csv", index=False)
    status = init("overruns", tmp_path, tmp_path / "r.csv")["status"]
    assert status == {"running": ["Delayed"], "completed": ["Completed"], "other": []}
    with pytest.raises(InputError, match="Closed"):
        loaded("overruns", tmp_path)


def test_a_file_that_cannot_be_read_still_gets_its_parameter_file(tmp_path):
    (tmp_path / "r.xls").write_text("<html><table></table></html>")
    assert init("overruns", tmp_path, tmp_path / "r.xls")["reports"] == "r.xls"
    assert f"{TO_DO}r.xls is a web page" in (tmp_path / "overruns.yaml").read_text()


def test_expected_calls_are_told_from_the_log_in_either_order(tmp_path):
    (tmp_path / "a.csv").write_text("Arrival,DWT\n2024-03-01,50000\n")
    log = "Arrival,DWT,Coal discharged,Ore discharged\n2024-01-01,50000,40000,0\n"
    (tmp_path / "b.csv").write_text(log)
    data = init("cargo", tmp_path, tmp_path)
    assert (data["calls"], data["expected"]) == ("b*.csv", "a*.csv")
    assert set(data["columns"].values()) == {"Arrival", "Coal discharged", "Ore discharged"}


def to_do(study, folder):
    lines = (folder / f"{study}.yaml").read_text(encoding="utf-8").splitlines()
    return " ".join(line for line in lines if line.startswith(TO_DO))


def files_read(folder):
    return {file.name for file in Job.read(folder / "counts.yaml").data_files}


@pytest.mark.parametrize(
    ("names", "given", "written"),
    [
        (["in/a.csv", "in/b.xlsx"], ["in"], "../in"),
        (["in/s_1.csv", "in/s_2.csv"], ["in/s_?.csv"], "../in/s_?.csv"),
        (["in/1/a.csv", "in/2/b.csv"], ["in/**/*.csv"], "../in/**/*.csv"),
        (["s_2024-11.csv", "s_2024-12.csv", "s_2025-01.csv"], None, "../s_*.csv"),
        (["Log June.csv", "Log July.csv", "Log August.csv"], None, "../Log *.csv"),
        (["11_log.csv.gz", "12_log.csv.gz", "1_log.csv.gz"], None, "../*_log.csv.gz"),
        (["[x]/11/log.csv", "[x]/12/log.csv", "[x]/1/log_b.csv"], None, "../[[]x]/*/log*.csv"),
    ],
)
def test_the_next_export_is_read_too(tmp_path, names, given, written):
    touch(tmp_path, *names[:-1], "notes.csv", "old.csv.gz")
    init("counts", tmp_path / "work", *(tmp_path / name for name in given or names[:-1]))
    touch(tmp_path, names[-1])
    assert f'counts: "{written}"' in (tmp_path / "work/counts.yaml").read_text()
    assert files_read(tmp_path / "work") == {name.split("/")[-1] for name in names}


@pytest.mark.parametrize("given", [["s_1.csv", "s_2.csv"], ["s_2024-03.csv"]])
def test_files_that_no_pattern_fits_are_named_with_a_warning(tmp_path, given):
    touch(tmp_path, "s_1.csv", "s_2.csv", "s_2024-03.csv")
    init("counts", tmp_path, *(tmp_path / name for name in given))
    assert files_read(tmp_path) == set(given)
    assert "a new export will not be read" in to_do("counts", tmp_path)


@pytest.mark.parametrize("given", ["in", "in/*.csv", "in/a.csv"])
def test_data_on_another_drive_is_named_in_full(tmp_path, monkeypatch, given):
    def across_drives(*paths):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    touch(tmp_path, "in/a.csv")
    with monkeypatch.context() as windows:
        windows.setattr(os.path, "relpath", across_drives)
        data = init("counts", tmp_path / "work", tmp_path / given)
    assert data["counts"] == (tmp_path / given).as_posix()


def shops(rows_a_day=1):
    day, shop, _ = np.indices((40, 6, rows_a_day)).reshape(3, -1)
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "Order ID": [f"A{n}" for n in range(len(day))],
            "Date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "State": np.where(shop < 3, "Ohio", "Utah"),
            "Outlet": [f"Shop {n}" for n in shop],
            "Store Number": 100 + shop,
            "Floor area": 500 + 10 * shop,
            "Rain": day % 7,
            "Promotion": random.integers(2, size=len(day)),
            "Sales": random.poisson(9000, len(day)) / 100,
        }
    )


@pytest.mark.parametrize(
    ("rows_a_day", "dropped", "unit", "measures", "asked"),
    [
        (1, [], "Store Number", ["Sales"], None),
        (1, ["Store Number", "Floor area"], "Outlet", ["Sales"], None),
        (3, [], "Store Number", None, "such as Sales"),
        (3, ["Sales", "Promotion"], "Store Number", [], None),
        (3, ["Store Number"], None, None, "for 'unit'"),
    ],
)
def test_a_unit_and_its_measures_are_told_or_asked_for(
    tmp_path, rows_a_day, dropped, unit, measures, asked
):
    shops(rows_a_day).drop(columns=dropped).to_csv(tmp_path / "a.csv", index=False)
    data = init("counts", tmp_path, tmp_path / "a.csv")
    assert ((data["columns"] or {}).get("unit"), data.get("measures")) == (unit, measures)
    asks = to_do("counts", tmp_path)
    assert "holidays" in asks
    assert asked in asks if asked else asks.count(TO_DO) == 1


def test_dates_across_the_columns_are_not_measures(tmp_path):
    wide = shops().pivot(index="Outlet", columns="Date", values="Sales")
    wide.to_csv(tmp_path / "a.csv")
    data = init("counts", tmp_path, tmp_path / "a.csv")
    assert (data["columns"], data["measures"]) == ({"unit": "Outlet"}, ["count"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.csv", "ETA,DWT,Ship,Cargo,Next port\n2024-03-01,50000,A,Ore,Oslo\n"),
        ("b.csv", "ETA,DWT,Discharge\n2024-03-01,50000,\n"),
        ("line-up.csv", "ETA,DWT,Discharge\n2024-03-01,50000,30000\n"),
    ],
)
def test_a_line_up_is_not_a_log(tmp_path, name, text):
    (tmp_path / "a.csv").write_text("ETA,DWT,Discharge\n2024-01-01,50000,40000\n")
    (tmp_path / name).write_text(text)
    data = init("cargo", tmp_path, tmp_path / name, tmp_path / "a.csv")
    assert (data["calls"], data["expected"]) == ("a.csv", name)


def test_a_line_up_alone_asks_for_the_log(tmp_path):
    (tmp_path / "a.csv").write_text("ETA,DWT\n2024-03-01,50000\n")
    assert "calls" not in init("cargo", tmp_path, tmp_path / "a.csv")
    assert "data.calls" in to_do("cargo", tmp_path)


def untracked(folder):
    listing = ["git", "ls-files", "-z", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=folder, capture_output=True, text=True, check=True).stdout
    return set(names.split("\0")) - {""}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("a,b\n")


def test_nothing_with_data_in_it_reaches_git(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    init("cargo", tmp_path / "work", notebook=True)
    touch(
        tmp_path / "work", "LOG.CSV", "log.pq", "x.new", "copy.ipynb", "my.yaml", "out/index.html"
    )
    touch(tmp_path / "work", "README.md")
    assert untracked(tmp_path) == {"work/.gitignore", "work/README.md"}


def test_the_users_own_files_and_rules_are_left_as_they_were(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    own = [
        "notes [old].txt",
        "src/app.rs",
        "src/lib.rs",
        "Makefile",
        "config.yaml",
        ".github/ci.yml",
    ]
    work = tmp_path / "work"
    touch(work, *own, "secret.json", "private.py", "draft.md", "old.csv", "src/calls.txt")
    (tmp_path / ".gitignore").write_text("secret.json\nprivate.py\n")
    (work / ".gitignore").write_text("draft.md\n")
    init("cargo", work, work / "src/calls.txt")
    touch(work, "src/later.rs", "later.csv")
    assert untracked(work) == {*own, "src/later.rs", ".gitignore"}


def test_a_copied_notebook_has_none_of_the_checkouts_edits(tmp_path, monkeypatch):
    def edit(old, new):
        assert old in checkouts.read_text()
        checkouts.write_text(checkouts.read_text().replace(old, new))

    def copied(folder):
        init("cargo", tmp_path / folder, notebook=True)
        return (tmp_path / folder / "cargo.ipynb").read_text()

    shipped = copied("first")
    (checkout := tmp_path / "checkout").mkdir()
    checkouts = checkout / "cargo.ipynb"
    checkouts.write_bytes(STUDIES["cargo"].notebook.read_bytes())
    monkeypatch.setattr(type(STUDIES["cargo"]), "notebook", checkouts)
    git = ["git", "-C", checkout, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "As shipped"]):
        subprocess.run([*git, *command], check=True)

    edit("../params/cargo.yaml", "../other/port.yaml")
    assert copied("second") == shipped
    edit("study.load()", "study.load().with_frame(mine)")
    assert copied("third") == shipped
    subprocess.run([*git, "commit", "-qam", "Mine"], check=True)
    with pytest.raises(InputError, match="has been edited"):
        copied("fourth")
    assert not (tmp_path / "fourth").exists()
