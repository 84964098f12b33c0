"""The page's lists."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from tailwatch.anomalies.alerts import overview
from tailwatch.anomalies.alerts.memory import OUTCOMES
from tailwatch.anomalies.alerts.scored import carried_names
from tailwatch.anomalies.alerts.sensitivity import LASTING
from tailwatch.anomalies.findings.answer import times, window
from tailwatch.anomalies.layout import UNGROUPED, Layout
from tailwatch.common import fmt
from tailwatch.report import Field, Panel, ResultTable, Traces

if TYPE_CHECKING:
    from tailwatch.anomalies.study import AnomalyStudy

_SPAN = {"first_date": Field("From"), "last_date": Field("To")}
# Past this many rows the page has no room for their charts.
_MOST_CHARTED = 5000


def current_findings(study: "AnomalyStudy", alerts: pd.DataFrame) -> ResultTable:
    return _episodes(study, alerts[alerts["current"] & alerts["finding"]], "Current findings", 20)


def earlier_findings(study: "AnomalyStudy", alerts: pd.DataFrame) -> ResultTable:
    return _episodes(study, alerts[~alerts["current"] & alerts["finding"]], "Earlier findings", 10)


def within_chance(study: "AnomalyStudy", alerts: pd.DataFrame) -> ResultTable:
    rows = alerts[alerts["current"] & ~alerts["finding"]]
    return _episodes(study, rows, "Current episodes within chance", 10)


def totals(study: "AnomalyStudy", alerts: pd.DataFrame, area: str) -> ResultTable | None:
    """Totals by the layout's `group` or `region`; none if the data does not name them."""
    layout, findings = study.layout_, alerts[alerts["headline"]]
    by = layout.areas[::-1] if area == layout.group else [area]
    rows = overview.totals(layout, study.scores_, findings, study.params.alerts, by)
    if rows[area].isna().all():
        return None
    fields = {
        **{name: Field(_heading(layout, name)) for name in by if rows[name].notna().any()},
        "findings": Field("Findings", fmt.count),
        "excess": Field("Excess or shortfall", fmt.count),
        "units": Field(_heading(layout, "units"), fmt.count),
        "reporting": Field("Reporting", fmt.count),
        **{f"total_{name}": Field(_heading(layout, name), fmt.count) for name in layout.totals},
    }
    by_area = "Overall" if (rows[area] == UNGROUPED).all() else f"By {layout.word(area)}"
    return ResultTable(
        rows, fields, caption=f"{by_area}, in the {window(study)}", sheet=by_area, limit=10
    )


def sensitivity(study: "AnomalyStudy", changes: pd.DataFrame) -> ResultTable:
    layout = study.layout_
    lasting = f"{LASTING} {layout.period}s"
    rows = changes.assign(
        spike=changes["spike"].map(times),
        rise=changes["rise"].map(times),
        drop=changes["drop"].map(
            lambda left: "Not even 100%" if pd.isna(left) else f"{1 - left:.0%}"
        ),
    )
    fields = {
        "view": Field("Count", partial(_heading, layout)),
        "volume": Field(f"Usual count a {layout.period}"),
        "units": Field(_heading(layout, "units"), fmt.count),
        "spike": Field(f"Rise for one {layout.period}"),
        "rise": Field(f"Rise for {lasting}"),
        "drop": Field(f"Fall for {lasting}"),
    }
    return ResultTable(rows, fields, caption="The smallest change that would be a finding")


def track_record(study: "AnomalyStudy", record: pd.DataFrame | None) -> ResultTable | None:
    if record is None:
        return None
    fields = {
        **_places(study.layout_, record),
        "issued": Field("Issued"),
        **_SPAN,
        "excess": Field("Excess", fmt.count),
        "outcome": Field("Since then", OUTCOMES.__getitem__),
    }
    return ResultTable(record, fields, caption="Track record", limit=10, file="track_record.csv")


def warnings(study: "AnomalyStudy", rows: pd.DataFrame) -> ResultTable:
    fields = {
        **_places(study.layout_, rows),
        "date": Field("Date"),
        "risk": Field("Risk", fmt.number),
        "rise": Field("Rise in risk", fmt.number),
        "reason": Field("Reason"),
    }
    return ResultTable(rows, fields, caption="Early warnings", limit=5, file="warnings.csv")


def swings(study: "AnomalyStudy", rows: pd.DataFrame) -> ResultTable:
    layout = study.layout_
    fields = {
        "where": Field("Where"),
        "side": Field("Count", partial(_heading, layout)),
        **_SPAN,
        "observed": Field("Counted", fmt.count),
        "typical": Field("Typical", fmt.count),
        "change": Field("Change", lambda share: "+" * (share > 0) + fmt.percent(share)),
        f"{layout.group}s": Field(_heading(layout, "groups"), detail=True),
    }
    return ResultTable(rows, fields, caption="Swings", limit=10, file="swings.csv")


def _episodes(study: "AnomalyStudy", rows: pd.DataFrame, caption: str, limit: int) -> ResultTable:
    layout = study.layout_
    fields = {
        **_places(layout, rows),
        **_SPAN,
        "observed": Field("Counted", fmt.count),
        "expected": Field("Expected", lambda count: fmt.number(count, int(count < 10))),
        "reason": Field("Reason"),
        "excess": Field("Excess", fmt.count, detail=True),
        "q_value": Field("q-value", _q_value, detail=True),
        "peak_risk": Field("Peak risk", fmt.number, detail=True),
        "level": Field("Level", detail=True),
    }
    if layout.region and rows[layout.region].notna().any():
        fields[layout.region] = Field(_heading(layout, layout.region), detail=True)
    if rows["members"].notna().any():
        fields["members"] = Field(_heading(layout, "units"), detail=True)
    courses = overview.courses(layout, study.scores_, rows.head(_MOST_CHARTED))
    panel = Panel(
        f"Count a {layout.period}", {"observed": "Counted", "expected": "Expected"}, "bars"
    )
    return ResultTable(
        rows.assign(alert=rows.index),
        fields,
        caption=caption,
        limit=limit,
        file="alerts.csv",
        carried=list(carried_names(study.scores_, study.alerts_.columns).values()),
        traces=Traces(courses, "alert", "date", [panel], shade=("first_date", "last_date")),
    )


def _places(layout: Layout, rows: pd.DataFrame) -> dict[str, Field]:
    grouped = bool((rows[layout.group] != UNGROUPED).any())
    return {
        name: Field(_heading(layout, name)) for name in [layout.unit, layout.group][: 1 + grouped]
    }


def _heading(layout: Layout, name: str) -> str:
    word = layout.word(name)
    return word[:1].upper() + word[1:]


def _q_value(value: float) -> str:
    return "<0.001" if value < 0.001 else fmt.number(value, 3)
