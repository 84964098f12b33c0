import os
import re
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from click.testing import CliRunner

from tailwatch.build.job import Job
from tailwatch.cli import main
from tailwatch.common.registry import CHECKOUT, STUDIES

each_study = pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)


def tailwatch(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def simulated_files(study, folder):
    params = Job.read(CHECKOUT / "tests" / study.package / "small.yaml").params
    folder.mkdir()
    return study.room("simulate").write(folder, params)


@each_study
def test_init_with_data_gives_parameters_that_check_accepts(study, tmp_path):
    data = simulated_files(study, tmp_path / "it's my [data]")
    options = [word for file in data.files() for word in ("--data", file)]
    assert tailwatch("init", study.name, tmp_path / "work", *options).exit_code == 0
    params = tmp_path / "work" / f"{study.name}.yaml"
    assert Job.read(params).params.data.files() == data.files()

    result = tailwatch("check", params, "--dump", tmp_path / "clean.csv")
    assert result.exit_code == 0, result.output
    assert re.search(r"[\d,]+ rows read = [\d,]+ used \+ [\d,]+ set aside", result.output)
    assert len(pd.read_csv(tmp_path / "clean.csv")) > 100
    assert tailwatch("check", params, "--dump", data.files()[0]).exit_code == 1


def test_a_dump_replaces_only_an_earlier_dump(tmp_path):
    dump = tmp_path / "clean.csv"
    for size in (200, 300):
        (tmp_path / "p.yaml").write_text(f"study: imbalanced\nsimulation: {{size: {size}}}")
        assert tailwatch("check", tmp_path / "p.yaml", "--dump", dump).exit_code == 0
    annotated = dump.read_text() + "my note\n"
    dump.write_text(annotated)
    assert "not an earlier dump" in tailwatch("check", tmp_path / "p.yaml", "--dump", dump).stderr
    assert dump.read_text() == annotated


@each_study
def test_the_example_documents_every_parameter(study):
    def keys(settings):
        for key, value in settings.items():
            yield key
            if isinstance(value, dict):
                yield from keys(value)

    text = study.example.read_text(encoding="utf-8")
    settings = Job.read(study.example).params.model_dump()
    assert [key for key in keys(settings) if f"{key}:" not in text] == []


def test_init_proposes_a_mapping_for_unfamiliar_headers(tmp_path):
    header = "PID,Date Reported As Of,Project Name,Budget Forecast,Forecast Completion,Remarks"
    (tmp_path / "export.csv").write_text(f"Capital plan\n\n{header}\n1,2024-01,A,5,2025-01,\n")
    tailwatch("init", "overruns", tmp_path, "--data", tmp_path / "export.csv")
    mapping = Job.read(tmp_path / "overruns.yaml").params.data.columns
    names = ["project_id", "month", "name", "cost", "completion"]
    assert mapping == {name: (text,) for name, text in zip(names, header.split(","), strict=False)}


def test_init_hands_over_a_notebook_and_overwrites_nothing(tmp_path):
    assert tailwatch("init", "cargo", tmp_path, "--notebook").exit_code == 0
    assert Job.read(tmp_path / "cargo.yaml").notebook == tmp_path / "cargo.ipynb"
    assert "../params" not in (tmp_path / "cargo.ipynb").read_text(encoding="utf-8")
    (tmp_path / "cargo.yaml").write_text("mine")
    assert "already exists" in tailwatch("init", "cargo", tmp_path).stderr
    assert (tmp_path / "cargo.yaml").read_text() == "mine"


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("study: overrun", "Did you mean 'overruns'"),
        ("study: overruns\nhorizon_month: 6", "Did you mean 'horizon_months'"),
        ("study: overruns\ndata: {reports: log.csv}", "no column 'month'"),
    ],
)
@pytest.mark.usefixtures("no_kernel")
def test_bad_input_stops_with_a_message(command, text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("project_id,cost\na,1\n")
    (tmp_path / "p.yaml").write_text(text)
    result = tailwatch(command, "p.yaml")
    assert result.exit_code == 1
    assert message in result.stderr
    assert "Traceback" not in result.output


def test_the_wheel_works_away_from_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def installed(*arguments):
        code = "import tailwatch.cli as cli; print(cli.__file__); cli.main()"
        command = [sys.executable, "-c", code, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    for study in STUDIES:
        assert (tmp_path / f"site/tailwatch/notebooks/{study}.ipynb").is_file()
        assert (tmp_path / f"site/tailwatch/examples/{study}.yaml").is_file()
    assert str(tmp_path / "site") in installed("init", "cargo", "--notebook")
    small = (CHECKOUT / "tests/balancing/small.yaml").read_text()
    (tmp_path / "small.yaml").write_text(small)
    installed("run", "--quick", "small.yaml")
    assert (tmp_path / "reports/small/report.html").is_file()
