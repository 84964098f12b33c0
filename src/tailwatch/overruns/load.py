"""Read project reports into the panel, and say what in them would fake a result."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailwatch.errors import InputError
from tailwatch.overruns import folds, outcomes, panel, simulate, status
from tailwatch.overruns.params import Params
from tailwatch.overruns.timeline import Timeline
from tailwatch.tables import Column, Dataset, Table, given_or_simulated, read_table

COLUMNS = (
    Column("project_id", "id", key=True, hints=("pid", "id", "project code", "project number")),
    Column("month", "month", key=True, hints=("date reported as of", "report date", "period")),
    Column("cost", "number", required=True, hints=("budget forecast", "revised cost", "budget")),
    Column(
        "completion",
        "month",
        required=True,
        hints=("forecast completion", "anticipated completion", "expected completion", "end date"),
    ),
    Column("original_cost", "number", hints=("approved cost", "sanctioned cost")),
    Column("original_completion", "month", hints=("planned completion", "original end date")),
    Column("start", "month", hints=("design start", "start date", "approval date")),
    Column("expenditure", "number", hints=("cumulative expenditure", "spent", "spend to date")),
    Column("physical_progress", "number", hints=("percent complete", "progress")),
    Column("name", "text", hints=("project name", "title")),
    Column("sector", "category", hints=("category", "project type")),
    Column("agency", "category", hints=("managing agency", "department", "ministry")),
    Column("region", "category", hints=("borough", "state", "province", "district")),
    Column("status", "category", hints=("project status",)),
)
INPUTS = {"reports": COLUMNS}

JUMP = 50  # a slipped decimal point or unit, allowing for a true revision at the same time
_SWITCHED_OFF = {
    "expenditure": "Without expenditure, no measure of spending is used.",
    "physical_progress": "Without physical progress, no measure of work done is used.",
    "sector": "Without sectors, projects are not compared with their sector.",
    "agency": "Without agencies, no agency's record is used.",
    "region": "Without regions, no region's record is used.",
    "status": "Without a status, every listed project counts as running, and one that leaves the "
    "reports has an unknown outcome even if it finished.",
}


def load(params: Params) -> Dataset:
    """The panel: one row per project and report, sorted by both, up to `as_of`."""
    with given_or_simulated(params, simulate.write) as data:
        table = read_table(data.reports, COLUMNS, data)
    if params.as_of:
        table = _up_to(table, params.as_of)
    table = table.unique_by(["project_id", "month"])
    table = table.with_frame(table.frame.sort_values(["project_id", "month"]))
    _refuse_if_unusable(table)
    table, scale_notes = _progress_in_percent(table)
    if "status" in table.frame:
        given = status.without_placeholders(table.frame["status"], data.status)
        table = table.with_frame(table.frame.assign(status=given))
        scale_notes.append(status.account(given, data.status))
    table = _flag_oddities(table)
    frame = panel.assemble(table.frame, data.status).reset_index(drop=True)
    absent = [note for name, note in _SWITCHED_OFF.items() if frame[name].isna().all()]
    return Dataset(
        frame=frame,
        tables={"reports": table},
        simulated=params.data is None,
        period=(pd.Period(frame["month"].min(), "M"), pd.Period(frame["month"].max(), "M")),
        notes=(*scale_notes, *absent, *_fold_notes(frame, params)),
    )


def _up_to(table: Table, as_of: str) -> Table:
    later = table.frame["month"] > pd.Timestamp(as_of)
    if later.all():
        first = table.frame["month"].min()
        raise InputError(
            f"'as_of' is {as_of}, before the first report. Use {first:%Y-%m} or later."
        )
    return table.set_aside(later, f"after as_of, {as_of}")


def _refuse_if_unusable(table: Table) -> None:
    remedy = "Fill it in, or map another column under data.columns"
    if table.frame["completion"].isna().all():
        table.refuse(True, "completion", "no report gives a completion date", remedy)
    if not (table.frame["cost"] > 0).any():
        table.refuse(True, "cost", "no report gives a cost above zero", remedy)


def _progress_in_percent(table: Table) -> tuple[Table, list[str]]:
    """A spreadsheet stores 41% as 0.41."""
    built = table.frame.get("physical_progress")
    if built is None or not 0 < built.max() <= 1 or not (built % 1 > 0).any():
        return table, []
    note = "Physical progress never exceeds 1, so it is read as a share: 0.41 is 41%."
    return table.with_frame(table.frame.assign(physical_progress=100 * built)), [note]


def _flag_oddities(table: Table) -> Table:
    frame = table.frame
    timeline = Timeline.of(frame)
    away, jumps = _cost_jumps(timeline, frame["cost"].where(frame["cost"] > 0).to_numpy())
    flags = {
        "cost jumps about a hundredfold or more, and back": away,
        "cost jumps about a hundredfold or more, and stays": jumps,
        "cost is blank or not positive; the last positive one stands": ~(frame["cost"] > 0),
    }
    if "expenditure" in frame:
        spent = timeline.latest(frame["expenditure"].to_numpy())
        flags["spending falls"] = timeline.change(spent) < 0
        flags["spending is negative"] = frame["expenditure"] < 0
    if "physical_progress" in frame:
        built = frame["physical_progress"]
        flags["physical progress is outside 0 to 100"] = (built < 0) | (built > 100)
    if "start" in frame:
        flags["completion is before the start"] = frame["completion"] < frame["start"]
    for reason, mask in flags.items():
        table = table.flag(mask, reason)
    return table


def _cost_jumps(timeline: Timeline, cost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reports between a jump and its return, and the jumps that never return."""
    step = timeline.change(np.log(timeline.latest(cost)))
    jumps = np.flatnonzero(np.abs(step) >= np.log(JUMP))
    away, lasting = np.zeros(len(cost), bool), np.zeros(len(cost), bool)
    departure = None
    for row in jumps:
        same_project = departure is not None and timeline.first_row[row] <= departure
        if same_project and step[row] * step[departure] < 0:
            away[departure:row], lasting[departure], departure = True, False, None
        else:
            lasting[row], departure = True, row
    return away, lasting


def _fold_notes(frame: pd.DataFrame, params: Params) -> Iterator[str]:
    horizon, wanted = params.horizon_months, folds.requested(params)
    labels = outcomes.label(frame, horizon, params.overrun)
    planned = folds.plan(labels, wanted, horizon)
    if planned.empty:
        known = labels.loc[labels["eligible"], "outcome"]
        yield (
            f"No model can be tested yet, so projects are ranked by their deadline alone. A test "
            f"needs {folds.MIN_EACH} reports followed by an overrun and {folds.MIN_EACH} followed "
            f"by none, each a project's third or later and {horizon} months old; then another "
            f"{horizon} months, to see how the first predictions turn out. That takes at least "
            f"{2 * horizon + 3} months of reports. So far "
            f"{(known == 1).sum():,} overruns and {(known == 0).sum():,} others are known."
        )
        if (gap := pd.Series(Timeline.of(frame).gap).median()) > horizon:
            yield (
                f"Reports are usually {gap:.0f} months apart, so most windows hold none. Set "
                f"horizon_months to {gap:.0f} or more."
            )
    elif wanted and planned["chosen"].any():
        yield "The folds asked for have too few known outcomes, so folds are chosen from the data."
    elif len(planned) < len(wanted):
        skipped = [f.test_from for n, f in enumerate(wanted, 1) if n not in set(planned["fold"])]
        yield f"Folds left out for lack of known outcomes: those from {', '.join(skipped)}."
