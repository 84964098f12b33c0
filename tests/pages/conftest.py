import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tailwatch.common.registry import CHECKOUT, STUDIES


@pytest.fixture(scope="session")
def workshop(tmp_path_factory, worker_id):
    """One folder for all test processes, so that each report is built once."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "workshop"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def run(workshop):
    @cache
    def run(params, out):
        command = [Path(sys.executable).with_name("tailwatch"), "run", params, "--out", out]
        environment = os.environ | {"TAILWATCH_CACHE": str(workshop / "cache" / out.name)}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return out / params.stem

    return run


@pytest.fixture(params=STUDIES.values(), ids=STUDIES)
def study(request):
    return request.param


@pytest.fixture
def small(study):
    return CHECKOUT / "tests" / study.package / "small.yaml"


@pytest.fixture
def report(study, small, run, workshop):
    """The folder of the study's report on a little simulated data."""
    return run(small, workshop / study.name)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("no Chromium on PATH; install it, or set CHROMIUM")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def page(browser):
    """A phone's tab, which must finish with no console error and no request off the disk."""
    with browser.new_context(viewport={"width": 390, "height": 800}) as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda m: m.type == "error" and complaints.append(m.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on(
            "request", lambda r: r.url.startswith(("file:", "data:")) or complaints.append(r.url)
        )
        yield page
        assert complaints == []
