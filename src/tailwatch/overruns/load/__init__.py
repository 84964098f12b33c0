"""Read project reports into the panel, and say what in them would fake a result."""

from collections.abc import Iterator

import pandas as pd

from tailwatch.common import fmt
from tailwatch.errors import InputError
from tailwatch.overruns import folds, outcomes, simulate
from tailwatch.overruns.history import Timeline
from tailwatch.overruns.load import panel, status
from tailwatch.overruns.params import Data, Params
from tailwatch.tables import Column, Dataset, Table, breaks, given_or_simulated, read_table
from tailwatch.tables.headers import propose

COLUMNS = (
    Column(
        "project_id",
        "id",
        key=True,
        hints=("pid", "id", "project code", "project number", "code", "project no"),
    ),
    Column(
        "month",
        "date",
        key=True,
        hints=(
            "date reported as of",
            "report date",
            "period",
            "report month",
            "reporting month",
            "as of",
            "as on",
            "snapshot",
        ),
    ),
    Column(
        "cost",
        "number",
        zero=False,
        hints=("budget forecast", "revised cost", "budget", "estimate"),
    ),
    Column(
        "completion",
        "month",
        hints=(
            "forecast completion",
            "anticipated completion",
            "expected completion",
            "end date",
            "commissioning",
            "finish",
            "due date",
            "cod",
            "doc",
        ),
    ),
    Column("original_cost", "number", zero=False, hints=("approved cost", "sanctioned cost")),
    Column("original_completion", "month", hints=("planned completion", "original end date")),
    Column(
        "start",
        "month",
        hints=("design start", "start date", "approval date", "date of sanction", "commencement"),
    ),
    Column(
        "expenditure",
        "number",
        hints=("cumulative expenditure", "spent", "spend to date", "actual cost", "cost incurred"),
    ),
    Column("physical_progress", "number", hints=("percent complete", "progress")),
    Column("size", "number", zero=False, hints=("capacity", "mw")),
    Column("name", "text", hints=("project name", "title", "project")),
    Column("sector", "category", hints=("category", "project type", "fuel")),
    Column(
        "agency",
        "category",
        hints=("managing agency", "department", "ministry", "owner", "developer", "entity"),
    ),
    Column("region", "category", hints=("borough", "state", "province", "district", "zone")),
    Column("status", "category", hints=("project status",)),
)
INPUTS = {"reports": COLUMNS}
KEYS = ("project_id", "month")
_BY_PROJECT = {"unit": "project_id", "time": "month"}
_SWITCHED_OFF = {
    "cost": "Without costs, only delay counts as an overrun.",
    "completion": "Without completion dates, only cost growth counts as an overrun.",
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
        table = read_table(data.reports, COLUMNS, data, own=True)
    _refuse_if_unusable(table, data)
    table = _up_to(breaks.lone_dates(_with_gaps_told(table), "month"), params.as_of)
    table = _flag_oddities(_mended(_one_a_month(table, data)))
    frame = panel.assemble(table.frame, data.status)
    running = frame["state"] == "running"
    table = breaks.partial_export(table, noun="projects", expected=running, **_BY_PROJECT)
    frame = frame.join(_own_columns(table)).reset_index(drop=True)
    notes = [note for name, note in _SWITCHED_OFF.items() if frame[name].isna().all()]
    if "status" in table.frame:
        notes.insert(0, status.account(table.frame["status"], data.status))
    return Dataset(
        frame=frame,
        tables={"reports": table},
        simulated=params.data is None,
        period=(pd.Period(frame["month"].min(), "M"), pd.Period(frame["month"].max(), "M")),
        notes=(*notes, *_fold_notes(frame, params)),
        keys=KEYS,
    )


def extended(dataset: Dataset, data: Data) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The panel with further reports, which replace any for the same month; and their keys.

    They are cleaned beside the earlier ones, so a change of unit is seen and gaps are filled.
    """
    known = dataset.tables["reports"]
    new = read_table(data.reports, COLUMNS, data, own=True, like=known, may_lack_mapped=True)
    if lacking := [
        name for name in ("cost", "completion") if name in known.frame and name not in new.frame
    ]:
        raise InputError(f"The new reports have no column '{lacking[0]}', which the study uses.")
    new = _one_a_month(new, data)
    rows, own = (
        part.set_axis(part.index + known.rows_read) for part in (new.frame, _own_columns(new))
    )
    both = _mended(Table(_stacked(known.frame, rows), (*known.sources, *new.sources)))
    added = panel.assemble(both.frame, data.status).join(own, how="inner")
    if added.empty:
        raise InputError("The new reports hold no row that can be used.")
    return _stacked(dataset.frame, added).reset_index(drop=True), added[list(KEYS)]


def _stacked(earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    labels = {*earlier.select_dtypes("category"), *later.select_dtypes("category")}
    both = pd.concat([earlier, later]).astype(dict.fromkeys(labels, "category"))
    return both.drop_duplicates(list(KEYS), keep="last").sort_values(list(KEYS))


def _own_columns(table: Table) -> pd.DataFrame:
    return table.features.join(table.carried.add_prefix(panel.CARRIED))


def _refuse_if_unusable(table: Table, data: Data) -> None:
    """One of cost and completion may be absent, but not just because its header was missed."""
    lacking = [c for c in COLUMNS if c.name in ("cost", "completion") and c.name in table.absent]
    where, headers = table.sources[0].name, [h for h in table.ignored if h not in data.carry]
    for name, header in propose(headers, lacking).items():
        raise InputError(
            f"{where}: no column '{name}'. Did you mean '{header}'? If so, name it under "
            f"data.columns.{name}; if it is something else, list it under data.carry."
        )
    given = table.frame.reindex(columns=["cost", "completion"])
    if given["completion"].isna().all() and not (given["cost"] > 0).any():
        raise InputError(
            f"{where}: no report gives a cost above zero or a completion date, and one of the two "
            "is needed. Name yours under data.columns, as cost or completion."
        )


def _with_gaps_told(table: Table) -> Table:
    """A renamed header must not pass for a report in which nothing changed."""
    for name in ("cost", "completion", "status", "size", "expenditure", "physical_progress"):
        lacking = [source.name for source in table.sources if name not in source.used]
        if lacking and name in table.frame:
            gap = f"There is no column '{name}' in {fmt.listing(lacking, most=3)}"
            if name in ("cost", "completion"):
                raise InputError(
                    f"{gap}, though the other files have one. List each of its headers under "
                    f"data.columns.{name}, or add the column."
                )
            table = table.repaired(f"{gap}, so the last value given stands.")
        elif lacking and name in ("cost", "completion") and table.ignored:
            table = table.repaired(f"No column is mapped to '{name}'. {_SWITCHED_OFF[name]}")
    return table


def _up_to(table: Table, as_of: str | None) -> Table:
    if as_of is None:
        return table
    later = table.frame["month"] >= (pd.Period(as_of, "M") + 1).start_time
    if later.all():
        first = table.frame["month"].min()
        raise InputError(
            f"'as_of' is {as_of}, before the first report. Use {first:%Y-%m} or later."
        )
    return table.set_aside(later, f"after as_of, {as_of}")


def _one_a_month(table: Table, data: Data) -> Table:
    """Sorted, with each project's latest report of a month standing for that month."""
    if "status" in table.frame:
        given = status.without_placeholders(table.frame["status"], data.status)
        table = table.with_frame(table.frame.assign(status=given))
    table = breaks.overlaps(table, "month", ["project_id", "cost", "completion"]).unique_by(KEYS)
    frame = table.frame.sort_values(list(KEYS))
    frame["month"] = frame["month"].to_numpy("datetime64[M]").astype("datetime64[s]")
    timeline = Timeline.of(frame)
    outdated = timeline.following(timeline.month) == timeline.month
    return table.with_frame(frame).set_aside(outdated, "a later report in the same month stands")


def _mended(table: Table) -> Table:
    table = breaks.same_unit(table, ["cost", "original_cost", "expenditure"], **_BY_PROJECT)
    table = breaks.same_unit(table, ["size"], **_BY_PROJECT)
    table = breaks.in_percent(table, "physical_progress", **_BY_PROJECT)
    return breaks.blips(table, ["cost", "size", "completion"], **_BY_PROJECT)


def _flag_oddities(table: Table) -> Table:
    frame = table.frame
    timeline = Timeline.of(frame)
    flags = {}
    if "cost" in frame:
        flags["cost is blank or not positive; the last positive one stands"] = ~(frame["cost"] > 0)
    if "expenditure" in frame:
        spent = timeline.latest(frame["expenditure"].to_numpy())
        flags["spending falls"] = timeline.change(spent) < 0
        flags["spending is negative"] = frame["expenditure"] < 0
    if "physical_progress" in frame:
        built = frame["physical_progress"]
        flags["physical progress is outside 0 to 100"] = (built < 0) | (built > 100)
    if "start" in frame and "completion" in frame:
        flags["completion is before the start"] = frame["completion"] < frame["start"]
    for reason, mask in flags.items():
        table = table.flag(mask, reason)
    return table


def _fold_notes(frame: pd.DataFrame, params: Params) -> Iterator[str]:
    horizon, wanted = params.horizon_months, folds.requested(params)
    labels = outcomes.label(frame, horizon, params.overrun)
    planned = folds.plan(labels, wanted, horizon)
    if planned.empty:
        yield (
            f"No model can be tested: {folds.obstacle(labels, horizon)}. A test needs "
            f"{folds.MIN_EACH} reports followed by an overrun and {folds.MIN_EACH} followed by "
            f"none, each a project's third or later and {horizon} months old; then another "
            f"{horizon} months, to see how the first predictions turn out."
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
