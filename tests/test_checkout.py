import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tailwatch.common.registry import CHECKOUT

PRIVATE = [
    "LOG.CSV",
    "log.pq",
    "data/export.ods",
    "docs/export.xlsx",
    "index.html",
    "notebooks/cargo-Copy1.ipynb",
    "notebooks/.ipynb_checkpoints/cargo-checkpoint.ipynb",
    "out/index.html",
    "params/roads.yaml",
    "params/roads/overruns.ipynb",
    "params/roads/overruns.yaml",
    "reports/examples/roads/report.html",
    "reports/roads/failed.ipynb",
    "src/tailwatch/log.csv",
    "tests/cargo/real.csv",
]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The project's files, among those that an analyst leaves lying about."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("src", "notebooks", "params"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in (".gitignore", "CHANGELOG.md", "README.md", "pyproject.toml"):
        shutil.copy(CHECKOUT / name, folder)
    for name in PRIVATE:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("private")
    return folder


def test_git_sees_the_project_and_nothing_of_the_users(checkout):
    subprocess.run(["git", "init", "-q"], cwd=checkout, check=True)
    listing = ["git", "ls-files", "--others", "--exclude-standard"]
    seen = set(subprocess.check_output(listing, cwd=checkout, text=True).split())
    assert seen.isdisjoint(PRIVATE)
    assert {"notebooks/cargo.ipynb", "params/cargo.yaml", "src/tailwatch/cli.py"} <= seen


def test_the_sdist_holds_nothing_of_the_users_and_builds_the_wheel(checkout, tmp_path):
    def build(target, source):
        command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", tmp_path]
        return subprocess.check_output(command, cwd=source, stderr=subprocess.PIPE)

    build("sdist", checkout)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        assert {name.partition("/")[2] for name in sdist.getnames()}.isdisjoint(PRIVATE)
        sdist.extractall(tmp_path / "source", filter="data")
    build("wheel", next((tmp_path / "source").iterdir()))
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    assert {"tailwatch/notebooks/cargo.ipynb", "tailwatch/report/templates/table.js"} <= packed
