import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from tailwatch.cli import main

COMMAND = str(Path(sys.executable).with_name("tailwatch"))


def test_a_report_is_built_once_and_again_when_its_data_changes(toy, tmp_path):
    toy.write_notebook("import sys; print('noise' * 2, file=sys.stderr)")
    assert "noisenoise" in toy.run(kernel=True).stderr
    assert set(toy.files()) == {"list.csv", "metrics.json", "report.html", "report.ipynb"}
    assert b"noisenoise" not in toy.files()["report.html"]
    assert not any(str(tmp_path).encode() in content for content in toy.files().values())
    assert "Found it." in (toy.out / "index.html").read_text()

    os.utime(toy.data, (1, 1))
    assert "up to date" in toy.run().output
    toy.data.write_text("other")
    os.utime(toy.data, (1, 1))
    assert "built" in toy.run().output
    assert toy.files()["list.csv"] == b"other"
    (toy.folder / "list.csv").unlink()
    assert "built" in toy.run().output


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("os.kill(os.getpid(), 9)", "kernel died"),
        ("from tailwatch.errors import InputError; raise InputError('Bad cell.')", "Bad cell."),
        ("(results / 'metrics.json').unlink()", "report.finish"),
    ],
)
def test_a_failure_leaves_the_previous_report_whole(toy, step, message):
    toy.run()
    before = toy.files()
    toy.data.write_text("second")
    toy.write_notebook(step)
    result = toy.run(kernel=True)
    assert result.exit_code == 1
    assert message in result.stderr
    assert "Traceback" not in result.output
    after = toy.files()
    assert step.encode() in after.pop("failed.ipynb")
    assert after == before
    assert "the last run failed" in (toy.out / "index.html").read_text()


def test_one_failure_does_not_stop_the_others_and_success_clears_it(make_toy):
    broken, sound = make_toy("a/broken.yaml"), make_toy("b/sound.yaml")
    broken.write_notebook("1 / 0")
    assert broken.run("missing.yaml", sound.params, kernel=True).exit_code == 1
    assert set(broken.files()) == {"failed.ipynb"}
    assert "report.html" in sound.files()
    broken.write_notebook()
    assert broken.run().exit_code == 0
    assert "failed.ipynb" not in broken.files()


def test_a_full_disk_leaves_the_previous_report_whole(toy, monkeypatch):
    toy.run()
    before = toy.files()
    toy.data.write_text("second")

    def no_space(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", no_space)
        result = toy.run()
    assert (result.exit_code, toy.files()) == (1, before)
    assert "No space left" in result.stderr
    assert "built" in toy.run().output


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize("name", ["list.csv", "results.xlsx", "obsolete.csv", "2024-01.csv"])
def test_a_file_held_open_on_windows_leaves_the_previous_report_whole(
    toy, monkeypatch, name, edited
):
    def step(text, *names):
        lines = [f"(results / '{each}').write_text('{text}')" for each in names]
        toy.write_notebook("(results / 'issued').mkdir()", *lines)

    def contents():
        return {file: file.read_bytes() for file in toy.folder.rglob("*") if file.is_file()}

    def refusing(operation):
        def refuse(*paths):
            if held in map(Path, paths):
                raise PermissionError(errno.EACCES, "In use by another process", str(held))
            return operation(*paths)

        return refuse

    step("old", "results.xlsx", "obsolete.csv", "issued/2024-01.csv")
    toy.run()
    held = next(toy.folder.rglob(name))
    for file in (held, toy.folder / "metrics.json") if edited else ():
        file.write_text("edited")
    before = contents()
    toy.data.write_text("second")
    step("new", "results.xlsx", "added.csv", "issued/2024-01.csv")
    with monkeypatch.context() as patch:
        for operation in ("replace", "rename"):
            patch.setattr(Path, operation, refusing(getattr(Path, operation)))
        unlink = Path.unlink
        patch.setattr(Path, "unlink", lambda file, **_: refusing(unlink)(file))
        result = toy.run()
    assert result.exit_code == 1
    assert name in result.stderr
    assert "close it and run again" in result.stderr
    assert contents() == before
    assert "built" in toy.run().output
    assert (toy.files()["results.xlsx"], "obsolete.csv" in toy.files()) == (b"new", False)


def test_a_report_on_another_drive_is_built_and_found_fresh(toy, monkeypatch):
    def no_route(*_):
        raise ValueError("path is on mount 'C:', start on mount 'D:'")

    monkeypatch.setattr(os.path, "relpath", no_route)
    assert "built" in toy.run().output
    assert "up to date" in toy.run().output
    assert "Out of date" not in (toy.out / "index.html").read_text()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_previous_report_whole(toy, stop):
    toy.run()
    before = toy.files()
    toy.data.write_text("second")
    started = toy.data.with_name("started")
    toy.write_notebook("import time; pathlib.Path('started').touch(); time.sleep(60)")
    with subprocess.Popen([COMMAND, *toy.arguments], stderr=subprocess.DEVNULL) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(stop)
        assert process.wait(timeout=40) != 0
    after = toy.files()
    assert ("failed.ipynb" in after) == (stop != signal.SIGKILL)
    assert {name: after[name] for name in before} == before
    toy.write_notebook()
    assert "built" in toy.run().output


def test_two_runs_at_once_build_once(toy):
    runs = [subprocess.Popen([COMMAND, *toy.arguments], stdout=subprocess.PIPE) for _ in range(2)]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert sorted(b"up to date" in output for output in outputs) == [False, True]


def test_two_parameter_files_with_one_stem_do_not_overwrite_each_other(make_toy):
    first, second = make_toy("a/same.yaml"), make_toy("b/same.yaml")
    second.data.write_text("second")
    result = first.run(second.params)
    assert result.exit_code == 1
    assert "same name" in result.stderr
    assert first.files()["list.csv"] == b"first"


@pytest.mark.parametrize("name", ["report.html", "list.csv"])
def test_a_file_in_the_way_is_never_replaced(toy, name):
    toy.folder.mkdir(parents=True)
    for file in (toy.folder / name, toy.out / "index.html"):
        file.write_text("mine")
    result = toy.run()
    assert result.exit_code == 1
    assert f"{name} was not written by Tailwatch" in result.stderr
    assert toy.files()[name] == (toy.out / "index.html").read_bytes() == b"mine"


def test_added_and_edited_files_survive_a_rebuild_and_a_clean(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("TAILWATCH_CACHE", str(tmp_path / "cache"))
    toy.run()
    (toy.folder / "notes.txt").write_text("added")
    (toy.folder / "list.csv").write_text("edited")
    assert "list.edited-1.csv" in toy.run("--force").stderr
    (toy.folder / "report.html").write_text("edited too")
    CliRunner().invoke(main, ["clean", "--out", str(toy.out)], catch_exceptions=False)
    assert toy.files() == {
        "notes.txt": b"added",
        "list.edited-1.csv": b"edited",
        "report.html": b"edited too",
    }
    assert not (toy.out / "index.html").exists()


def test_a_notebook_that_would_ignore_the_parameters_is_refused(toy):
    notebook = toy.params.with_suffix(".ipynb")
    notebook.write_text(notebook.read_text().replace('"parameters"', '"other"'))
    assert "tagged 'parameters'" in toy.run().stderr


def test_data_that_changes_during_a_build_is_not_published(toy):
    toy.run()
    undone = "data = pathlib.Path('data.csv'); data.write_text('x'); _ = data.write_text('first')"
    toy.write_notebook(undone)
    result = toy.run()
    assert result.exit_code == 1
    assert "data.csv changed during the build" in result.stderr


def test_the_index_marks_a_report_whose_inputs_have_changed_or_gone(toy, make_toy):
    other = make_toy("other/other.yaml")
    toy.run(other.params)
    assert "Out of date" not in (toy.out / "index.html").read_text()
    other.data.write_text("second")
    toy.run()
    assert "have changed" in (toy.out / "index.html").read_text()
    other.data.unlink()
    assert other.run().exit_code == 1
    assert "has gone" in (toy.out / "index.html").read_text()


def test_a_build_ignores_its_surroundings(toy, tmp_path, monkeypatch):
    startup = tmp_path / "ipython" / "profile_default" / "startup"
    long = tmp_path / ("t" * 120)
    for folder in (startup, long):
        folder.mkdir(parents=True)
    (startup / "mine.py").write_text("intruder = 1")
    for name in ("tailwatch", "pandas", "json"):
        toy.params.with_name(f"{name}.py").write_text("1 / 0")
    toy.params.with_name("own.py").write_text("value = 7")
    monkeypatch.setenv("IPYTHONDIR", str(startup.parents[1]))
    monkeypatch.setenv("PYTHONSTARTUP", str(startup / "mine.py"))
    monkeypatch.setenv("TMPDIR", str(long))
    toy.write_notebook("import own, tailwatch.errors; assert 'intruder' not in dir()")
    result = subprocess.run([COMMAND, *toy.arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("step", ["", "1 / 0"])
def test_nothing_that_a_run_writes_reaches_git(toy, step):
    def untracked():
        command = ["git", "ls-files", "--others", "--exclude-standard"]
        return subprocess.check_output(command, cwd=toy.out, text=True).split()

    subprocess.run(["git", "init", "-q", toy.out], check=True)
    (toy.out / ".gitignore").write_text("*.tmp")
    (toy.out / "notes.tmp").touch()
    toy.write_notebook(step)
    toy.run()
    assert untracked() == [".gitignore"]
    (toy.folder / ("failed.ipynb" if step else "list.csv")).write_text("edited")
    CliRunner().invoke(main, ["clean", "--out", str(toy.out)], catch_exceptions=False)
    assert toy.files()
    assert untracked() == [".gitignore"]


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="one core builds one report at a time")
def test_reports_are_built_side_by_side(make_toy):
    first, second = make_toy("first.yaml"), make_toy("second.yaml")
    for toy, other in ((first, "second"), (second, "first")):
        toy.write_notebook(
            f"import time; pathlib.Path('{toy.params.stem}').touch()",
            f"assert any(time.sleep(0.1) or os.path.exists('{other}') for _ in range(600))",
        )
    assert first.run(second.params, kernel=True).exit_code == 0
    assert first.files()["list.csv"] == second.files()["list.csv"] == b"first"
