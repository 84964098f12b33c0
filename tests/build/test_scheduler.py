"""What `run` tells a person and a scheduler."""

import json

import pytest

KEYS = {"name", "finding", "data_date", "new", "warnings", "page"}
# The data is a date and the new items.
TELL = """
day, *new = pathlib.Path("data.csv").read_text().split()
summary["cycle"] = dict(date=day, new_items=[day + item for item in new], warnings=[])
summary["finding"] = ["Found\\x1b it.", "Act now.", "A row was set aside."]
summary["trust"] = ["Of 10 listed, 7 were right."]
summary["repairs"] = ["A row was set aside."]
summary["checks"] = [dict(name="Fine", status="warn", detail="By 3.", problem="It is wrong.")]
_ = (results / "metrics.json").write_text(json.dumps(summary))
"""


@pytest.fixture
def toy(toy):
    toy.write_notebook(TELL)
    toy.data.write_text("2024-01 a b")
    return toy


def test_a_run_prints_the_finding_and_what_is_wrong(toy):
    for result in (toy.run(), toy.run()):
        assert result.exit_code == 0
        assert result.stdout.splitlines()[1] == "  Found it. Act now."
        assert "It is wrong." in result.stderr
    page = (toy.folder / "report.html").read_text(encoding="utf-8")
    assert "<strong>Warning.</strong> It is wrong. By 3." in page


def test_new_items_raise_one_alarm_whoever_built_the_report(toy):
    def told(*more):
        result = toy.run("--json", "--exit-on-new", *more)
        return result.exit_code, json.loads(result.stdout)["new"]

    toy.run()
    assert [told(), told(), told("--force")] == [(3, 2), (0, 0), (0, 0)]
    toy.data.write_text("2024-02")
    assert told() == (0, 0)
    toy.data.write_text("2024-03 a")
    assert told("--quick") == (3, 1)
    toy.data.write_text("2024-03 a b b")  # a correction adds two, and then one is dismissed
    assert told() == (3, 2)
    toy.data.write_text("2024-03 b b")
    assert told() == (0, 0)


def test_json_has_a_line_for_every_report_and_a_failure_decides_the_status(toy):
    result = toy.run("--json", "--exit-on-new", "missing.yaml")
    built, failed = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1
    assert set(built) & set(failed) == KEYS
    assert built["name"] == toy.params.stem
    assert (built["data_date"], built["new"]) == ("2024-01", 2)
    assert built["warnings"][0] == "It is wrong."
    assert built["page"] == str(toy.folder / "report.html")
    assert "missing.yaml" in failed["error"]


def test_reports_built_side_by_side_pass_on_their_lines_and_status(toy, make_toy):
    quiet = make_toy("quiet.yaml")
    result = toy.run(quiet.params, "--json", "--exit-on-new", kernel=True)
    assert result.exit_code == 3
    assert sorted(json.loads(line)["new"] for line in result.stdout.splitlines()) == [0, 2]


def test_a_quick_run_repeats_the_warnings_of_the_last_full_one(toy):
    toy.run()
    toy.write_notebook()
    assert "It is wrong." in toy.run("--quick").stderr
