"""A whole report on a log that is unlike the simulator's."""

import re

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from tailwatch.build.run import build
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
    report = build(folder / "port.yaml", folder / "reports").page.parent
    page = BeautifulSoup((report / "report.html").read_text(encoding="utf-8"), "html.parser").main
    for code in page.select("details.code, footer, script[type]"):
        code.decompose()
    assert not re.search(r"\b(nan|NaT|inf|None)\b", page.get_text(" "))
    return report, page


@pytest.mark.usefixtures("no_kernel")
@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_hostile_names_stay_text_and_no_deadweight_is_assumed(tmp_path):
    log, coming = (
        calls.assign(
            vesseltype=calls["vesseltype"].map({5: HOSTILE, 3: "_Box ship"}).fillna("Bulk"),
            vesselid="@<b>" + calls["vesselid"].astype(str),
        ).drop(columns="vesseldwt")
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
    assert "the naive rule takes the median tonnes of each vessel type" in page.text
    assert "a cut-down reference" in page.text
    assert not re.search(r"(share of|ship's|from|Median|above the) deadweight", page.text)
    assert not forecast["caveat"].astype("str").str.contains("deadweight").any()
