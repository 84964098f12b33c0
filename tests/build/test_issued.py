"""Issued lists are the user's records: no run or clean may lose one, nor a failed run add one."""

import hashlib
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from tailwatch.cli import main

# The data is a date and a list. The report counts the lists that it was shown.
ISSUE = """
day, _, text = pathlib.Path("data.csv").read_text().partition(" ")
(results / "issued").mkdir()
(results / "issued" / f"{day}.csv").write_text(text)
kept = pathlib.Path(os.environ["TAILWATCH_ISSUED"]).glob("*.csv")
_ = (results / "seen.csv").write_text(" ".join(sorted(f.stem for f in kept if f.stem < day)))
"""


@pytest.fixture
def toy(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("TAILWATCH_CACHE", str(tmp_path / "cache"))
    toy.write_notebook(ISSUE)
    return toy


def cycle(toy, data):
    toy.data.write_text(data)
    return toy.run()


def issued(toy):
    return {file.stem: file.read_text() for file in toy.folder.glob("issued/*")}


def clean(toy):
    CliRunner().invoke(main, ["clean", "--out", str(toy.out)], catch_exceptions=False)


def test_lists_gather_outlast_a_clean_and_belong_to_one_report(toy, make_toy):
    cycle(toy, "2024-01 a")
    cycle(toy, "2024-01 b")
    clean(toy)
    assert {file.name for file in toy.folder.iterdir()} == {
        "issued",
        ".gitignore",
        ".tailwatch.json",
    }
    assert "another parameter file" in make_toy(f"other/{toy.params.name}").run().stderr
    cycle(toy, "2024-02 c")
    assert issued(toy) == {"2024-01": "b", "2024-02": "c"}
    assert (toy.folder / "seen.csv").read_text() == "2024-01"
    assert "up to date" in toy.run().output

    (toy.folder / "issued/2024-01.csv").unlink()
    (toy.folder / "issued/2024-02.csv").write_text("with my notes")
    assert "2024-02.edited-1.csv" in toy.run().stderr
    assert (toy.folder / "seen.csv").read_text() == ""
    assert issued(toy) == {"2024-02": "c", "2024-02.edited-1": "with my notes"}


def test_a_failed_run_neither_adds_nor_replaces_a_list(toy, monkeypatch):
    cycle(toy, "2024-01 a")
    with monkeypatch.context() as patch:
        patch.setattr("tailwatch.build.page.render", lambda *_: 1 / 0)
        assert cycle(toy, "2024-02 b").exit_code == 1
    toy.write_notebook(ISSUE, "1 / 0")
    assert "failed.ipynb" in cycle(toy, "2024-01 b").stderr
    assert issued(toy) == {"2024-01": "a"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_issues_nothing_then_or_later(toy, stop):
    toy.data.write_text("2024-01 a")
    toy.write_notebook(ISSUE, "import time; pathlib.Path('started').touch(); time.sleep(60)")
    command = [Path(sys.executable).with_name("tailwatch"), *toy.arguments]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not toy.data.with_name("started").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(stop)
    toy.write_notebook(ISSUE)
    cycle(toy, "2024-02 b")
    assert issued(toy) == {"2024-02": "b"}


def as_first_released(toy):
    """The folder as 0.1.0 left it, with a result that the user has since edited."""
    summary = {"study": "overruns", "title": "Old", "simulated": False, "finding": ["Found then."]}
    summary["checks"] = [{"name": "Calibration", "status": "pass", "detail": "Off by 2 points."}]
    files = dict.fromkeys(["report.html", "report.ipynb", "list.csv", "backtest.csv"], "old")
    files["metrics.json"] = json.dumps(summary)
    files[".gitignore"] = (
        "# A report holds its data, so it stays out of git.\n"
        "/*.csv\n/report*\n/failed*\n/metrics*\n/.tailwatch.json\n/.gitignore\n"
    )
    toy.folder.mkdir(parents=True)
    manifest = {
        "format": 1,
        "parameter_file": f"../../{toy.params.parent.name}/{toy.params.name}",
        "fingerprint": "5f" * 32,
        "files": {n: [hashlib.sha256(text.encode()).hexdigest()] for n, text in files.items()},
    }
    for name, text in (
        files | {".tailwatch.json": json.dumps(manifest), "list.csv": "mine"}
    ).items():
        (toy.folder / name).write_text(text)


def test_a_folder_of_the_first_format_is_listed_rebuilt_and_cleaned_whole(toy, make_toy):
    as_first_released(toy)
    make_toy("other.yaml").run()
    assert "Found then." in (toy.out / "index.html").read_text()

    assert cycle(toy, "2024-01 a").exit_code == 0
    assert (toy.folder / "list.edited-1.csv").read_text() == "mine"
    assert not (toy.folder / "backtest.csv").exists()
    assert json.loads((toy.folder / ".tailwatch.json").read_text())["format"] == 2
    clean(toy)
    assert {file.name for file in toy.folder.glob("[!.]*")} == {"issued", "list.edited-1.csv"}
    subprocess.run(["git", "init", "--quiet", toy.folder], check=True)
    status = subprocess.run(["git", "status", "--short"], cwd=toy.folder, capture_output=True)
    assert status.stdout == b""


def test_a_folder_of_a_later_format_is_left_alone(toy):
    toy.folder.mkdir(parents=True)
    (toy.folder / ".tailwatch.json").write_text('{"format": 3}')
    assert "later Tailwatch" in toy.run().stderr
