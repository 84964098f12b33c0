import shutil

import pytest

from tailwatch.build import job
from tailwatch.build.job import Job
from tailwatch.common import sources
from tailwatch.common.registry import STUDIES

EVERY = set(STUDIES)


def fingerprints():
    return {name: Job.read(study.example).fingerprint for name, study in STUDIES.items()}


def stale(before):
    return {name for name, fingerprint in fingerprints().items() if fingerprint != before[name]}


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("overruns.load", {"overruns"}),
        ("aadhaar.load.files", {"aadhaar"}),
        ("anomalies.figures", {"aadhaar", "counts"}),
        ("cargo.simulate", {"cargo"}),
        ("balancing.load", {"imbalanced"}),
        ("imbalanced.smogn", {"cargo", "imbalanced"}),
        ("tables.dates", EVERY),
        ("build.page", EVERY),
        ("starter", set()),
    ],
)
def test_editing_source_rebuilds_exactly_the_studies_that_use_it(monkeypatch, module, expected):
    before, modules = fingerprints(), sources.read_modules()
    modules[f"tailwatch.{module}"] += b"# edit"
    monkeypatch.setattr(sources, "read_modules", lambda: modules)
    assert stale(before) == expected


def test_templates_and_versions_rebuild_everything(monkeypatch, tmp_path):
    before = fingerprints()
    monkeypatch.setattr(job, "TEMPLATES", shutil.copytree(job.TEMPLATES, tmp_path / "templates"))
    assert stale(before) == set()
    (job.TEMPLATES / "page.css").write_text("")
    assert stale(before) == EVERY
    before = fingerprints()
    monkeypatch.setattr(sources, "installed", lambda: ["pandas-9.dist-info"])
    assert stale(before) == EVERY


def test_settings_steps_and_own_modules_count_and_comments_do_not(toy):
    seen = [Job.read(toy.params).fingerprint]
    toy.params.write_text(toy.params.read_text() + "# a comment\n")
    assert Job.read(toy.params).fingerprint == seen[0]
    for change in (
        lambda: toy.params.write_text(toy.params.read_text() + "seed: 1\n"),
        lambda: toy.write_notebook("import mine"),
        lambda: toy.params.with_name("mine.py").write_text("x = 1"),
    ):
        change()
        seen.append(Job.read(toy.params).fingerprint)
    assert len(set(seen)) == 4
