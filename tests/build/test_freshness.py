import shutil

from tailwatch.build import job
from tailwatch.build.job import Job
from tailwatch.common import checksums
from tailwatch.common.registry import STUDIES

EVERY = set(STUDIES)


def fingerprints():
    return {name: Job.read(study.example).fingerprint for name, study in STUDIES.items()}


def stale(before):
    return {name for name, fingerprint in fingerprints().items() if fingerprint != before[name]}


def test_editing_any_source_rebuilds_everything(monkeypatch, tmp_path):
    before = fingerprints()
    copy = shutil.copytree(checksums.PACKAGE, tmp_path / "copy")
    monkeypatch.setattr(checksums, "PACKAGE", copy)
    assert stale(before) == set()
    (copy / "evaluation" / "ranking.py").write_text("")
    assert stale(before) == EVERY


def test_templates_and_versions_rebuild_everything(monkeypatch, tmp_path):
    before = fingerprints()
    monkeypatch.setattr(job, "TEMPLATES", shutil.copytree(job.TEMPLATES, tmp_path / "templates"))
    assert stale(before) == set()
    (job.TEMPLATES / "page.css").write_text("")
    assert stale(before) == EVERY
    before = fingerprints()
    monkeypatch.setattr(checksums, "installed", lambda: ["pandas-9.dist-info"])
    assert stale(before) == EVERY


def test_settings_steps_and_own_modules_count_and_comments_do_not(toy):
    seen = [Job.read(toy.params).fingerprint]
    toy.params.write_text(toy.params.read_text() + "# a comment\n")
    assert Job.read(toy.params).fingerprint == seen[0]
    for change in (
        lambda: toy.params.write_text(toy.params.read_text() + "seed: 1\n"),
        lambda: toy.write_notebook("%time 1\nimport os, mine as m", "from yours import x"),
        lambda: toy.params.with_name("mine.py").write_text("x = 1"),
        lambda: toy.params.with_name("yours.py").write_text("x = 1"),
    ):
        change()
        seen.append(Job.read(toy.params).fingerprint)
    assert len(set(seen)) == 5
