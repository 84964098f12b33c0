"""The manual's examples, and what each page says that they give."""

import re

import numpy as np
import pytest

from tailwatch.build.job import Job


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


def run_examples(page, text):
    """Run a page's Python blocks in order, here, and check their results."""
    names = {"__name__": "__main__"}
    for block in blocks(text, "python"):
        exec(compile(block, f"{page}.md", "exec"), names)
    RESULTS[page](**names)


def read_example(block, folder):
    """The job for a YAML example, with an empty file for each that it names."""
    for name in re.findall(r"[\w./*-]+\.(?:csv|xlsx|parquet|ipynb)(?:\.gz)?", block):
        file = folder / name.replace("*", "any")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    (folder / "example.yaml").write_text(block, encoding="utf-8")
    return Job.read(folder / "example.yaml")


def _counts(study, findings, **_):
    scores = study.score()
    assert 0 < len(findings) < len(scores) / 20
    assert findings["first_date"].isin(scores["date"]).all()
    assert (findings["excess"] != 0).all()


def _cargo(forecast, days, **_):
    assert set(forecast["target"]) == {"discharge", "load"}
    assert forecast["prediction"].between(forecast["low"], forecast["high"]).all()
    assert days["expected"].sum() > 0


def _imbalanced(study, repairs, **_):
    jobs = repairs(200, seed=2)
    predicted = study.predict(jobs).sort_values("row")
    cost = jobs["Repair cost"].to_numpy()
    assert np.mean((predicted["low"] <= cost) & (cost <= predicted["high"])) > 0.8
    assert np.corrcoef(predicted["prediction"], cost)[0, 1] > 0.3


def _overruns(watchlist, evidence, **_):
    assert watchlist["expected_loss"].is_monotonic_decreasing
    risks = evidence.backtest.groupby("outcome")["recommended"].mean()
    assert risks[1] > risks[0]


def _python(watchlist, backtest, table, outcome, **_):
    assert watchlist["project_id"].is_unique
    risks = backtest.groupby("outcome")["recommended"].mean()
    assert risks[1] > risks[0]
    assert table.frame["cost"].tolist() == [1234.5]
    assert "Simulated data" in outcome.page.read_text(encoding="utf-8")


def _smogn(y, y_new, rows, table, **_):
    assert y_new.mean() > y.mean()
    plain = table.query("metric == 'rmse' and method == 'plain'")["value"].item()
    assert plain == pytest.approx(np.sqrt(np.mean((rows["plain"] - y) ** 2)))
    assert plain < y.std()


RESULTS = {
    "aadhaar": _counts,
    "cargo": _cargo,
    "counts": _counts,
    "imbalanced": _imbalanced,
    "overruns": _overruns,
    "python": _python,
    "smogn": _smogn,
}
