import json
import re

import pandas as pd
import pytest

from tailwatch.common.registry import RESULTS_VARIABLE
from tailwatch.errors import InputError
from tailwatch.report import Report
from tests.balancing.tables import bills, study
from tests.hidden import packed

TABLE = bills(300)
NEW = bills(60, seed=1).drop(columns="cost").assign(Depot=["Ashby", "Brigg", "Corby"] * 20)


def unpacked(html):
    return html + packed(html)


@pytest.mark.parametrize("column", ["Depot", "kind"], ids=["carried", "label"])
def test_each_part_has_its_own_rows_ranks_and_total(column, tmp_path, monkeypatch):
    monkeypatch.setenv(RESULTS_VARIABLE, str(tmp_path))
    report = Report.of(study(split_by=column).fit(TABLE, new=NEW, carry=["Depot"]))
    report.predictions()
    report.finish()
    whole = pd.read_csv(tmp_path / "predictions.csv")
    for value, own in whole.groupby(column):
        sections = json.loads((tmp_path / "by" / f"{value}.json").read_text())["sections"]
        page = unpacked("".join(sections.values()))
        assert set(re.findall(r"J1-\d+", page)) == set(own["job"])
        assert not [other for other in set(NEW[column]) - {value} if other in page]
        total = re.search(r"Of (\d+) new rows, expect .*?; cost should total ([\d.]+)\.", page)
        assert float(total[2]) == pytest.approx(own["expected"].sum(), abs=0.5)
        assert int(total[1]) == len(own)
        sheet = pd.read_excel(tmp_path / "by" / f"{value}.xlsx", engine="openpyxl")
        assert sheet["job"].tolist() == own["job"].tolist()
        assert sheet["Rank"].tolist() == list(range(1, len(own) + 1))


def test_parts_need_rows_to_predict():
    with pytest.raises(InputError, match=r"there are none\. Name their file as data\.new"):
        Report.of(study(split_by="kind").fit(TABLE)).data()
