"""Whole reports on logs that are unlike the simulator's."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
from bs4 import BeautifulSoup

from tests.cargo import logs

QUICK = """study: cargo
workers: 1
backtest: {folds: 2}
model: {trees: 20}
reference: {candidates: 1, inner_folds: 2, trees: 5}
"""
HOSTILE = "=<script>alert($1$)</script>, 港"


def built(folder, settings, **files):
    for name, frame in files.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    (folder / "port.yaml").write_text(QUICK + settings, encoding="utf-8")
    command = [Path(sys.executable).with_name("tailwatch"), "run", "port.yaml"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    assert "warning" not in (run.stdout + run.stderr).lower()
    report = folder / "reports" / "port"
    page = BeautifulSoup((report / "report.html").read_text(encoding="utf-8"), "html.parser").main
    for code in page.select("details.code, footer, script[type]"):
        code.decompose()
    assert not re.search(r"\b(nan|NaT|inf|None)\b", page.get_text(" "))
    return report, page


def test_three_columns_in_which_every_call_discharges_about_the_same(tmp_path):
    sizes = pd.Series(range(5000, 5600, 10))
    days = pd.date_range("2024-01-01", periods=60)
    log = pd.DataFrame({"ETA": days, "DWT": sizes, "Discharge": sizes * 0.8})
    report, page = built(tmp_path, "data: {calls: calls.csv}", calls=log)
    assert "No expected calls were given" in page.text
    assert "no call is rare" in page.text
    assert "a cut-down reference" in page.text
    assert pd.read_csv(report / "forecast.csv").empty
    checks = json.loads((report / "metrics.json").read_bytes())["checks"]
    verdicts = {check["name"]: check["status"] for check in checks}
    assert verdicts["Better than the naive rule"] == verdicts["Enough cargoes"] == "warn"
    assert verdicts["Works for unseen vessels"] == "not applicable"


def test_hostile_names_stay_text(tmp_path):
    log, coming = (
        calls.assign(
            vesseltype=calls["vesseltype"].map({5: HOSTILE, 3: "_Box ship"}).fillna("Bulk"),
            vesselid="@<b>" + calls["vesselid"].astype(str),
        )
        for calls in logs.raw(1200)
    )
    coming = coming.assign(eta=coming["eta"].where(coming.index > 0)).head(40)
    settings = f"""data: {{calls: calls.csv, expected: expected.csv}}
targets: discharge
cargo_types: ['{HOSTILE}', day, day, _]
"""
    report, page = built(tmp_path, settings, calls=log, expected=coming)
    assert HOSTILE in page.text
    assert not page.select("script, td b")
    forecast = pd.read_csv(report / "forecast.csv")
    assert forecast["row"].tolist() == list(range(len(coming)))
    assert forecast["reference"].notna().all()
    assert forecast["vesselid"].str.startswith("'@<b>").all()
