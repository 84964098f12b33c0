"""Read project reports into the panel, and say what in them would fake a result."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.errors import InputError
from tailwatch.overruns import folds, outcomes, simulate, status
from tailwatch.overruns.history import Timeline, month_dates, month_numbers
from tailwatch.overruns.params import Data, Params, Status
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
LABELS = ("name", "sector", "agency", "region", "status")
NUMBERS = ("cost", "original_cost", "expenditure", "physical_progress", "size")
DATES = ("completion", "original_completion", "start")
STATES = ("running", "completed", "other", "blank")
# A report that gives none of these says nothing about the project, not even that it is running.
_SUBSTANCE = ["cost", "completion", "expenditure", "physical_progress", "size", "status"]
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
        read = read_table(data.reports, COLUMNS, data, own=True, amounts_in=params.money_unit or "")
    _refuse_if_unusable(read, data)
    read = _up_to(_with_gaps_told(read), params.as_of)
    table = _flag_oddities(_mended(read, data))
    frame = assemble(table.frame, data.status).join(table.own)
    running = frame["state"] == "running"
    table = breaks.partial_export(table, noun="projects", expected=running, **_BY_PROJECT)
    notes = [note for name, note in _SWITCHED_OFF.items() if frame[name].isna().all()]
    if "status" in table.frame:
        notes.insert(0, status.account(table.frame["status"], data.status))
    return Dataset(
        frame=(frame := frame.reset_index(drop=True)),
        tables={"reports": table},
        unrepaired={"reports": read},
        simulated=params.data is None,
        period=(pd.Period(frame["month"].min(), "M"), pd.Period(frame["month"].max(), "M")),
        notes=(*notes, *_fold_notes(frame, params)),
        keys=KEYS,
    )


def extended(dataset: Dataset, data: Data) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The panel that a fresh fit would have with these further reports; and their keys."""
    known, unit = dataset.unrepaired["reports"], getattr(dataset.params, "money_unit", "") or ""
    new = read_table(
        data.reports, COLUMNS, data, own=True, like=known, may_lack_mapped=True, amounts_in=unit
    )
    for name in (
        name for name in ("cost", "completion") if name in known.frame and name not in new.frame
    ):
        raise InputError(f"The new reports have no column '{name}', which the study uses.")
    table = _mended(known.followed_by(new, replacing=KEYS), data)
    for repair in (repair for repair in table.repairs if repair not in dataset.repairs):
        warnings.warn(repair, stacklevel=4)
    frame = assemble(table.frame, data.status).join(table.own)
    if not (is_new := frame.index >= known.rows_read).any():
        raise InputError("The new reports hold no row that can be used.")
    return dataset.with_new(frame, is_new), frame.loc[is_new, list(KEYS)]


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


def _mended(table: Table, data: Data) -> Table:
    """Sorted, with one report of a project for each month, and its breaks settled."""
    if "status" in table.frame:
        given = status.without_placeholders(table.frame["status"], data.status)
        table = table.with_frame(table.frame.assign(status=given))
    # Exports that overlap may differ in their columns: the fuller copy is the one that stays.
    fullest = table.frame.iloc[np.argsort(table.frame.isna().sum(axis=1), kind="stable")]
    again = fullest.duplicated(fullest.columns.intersection([*KEYS, "cost", "completion"]))
    file = pd.Series(table.file_of(fullest.index), fullest.index)
    elsewhere = file != file.groupby([fullest[key] for key in KEYS]).transform("first")
    copies = ((again & elsewhere) | fullest.duplicated()).reindex(table.frame.index)
    table = breaks.repeated(table, copies)
    table.refuse_clashes(KEYS)
    frame = table.frame.sort_values(list(KEYS))
    frame["month"] = frame["month"].to_numpy("datetime64[M]").astype("datetime64[s]")
    outdated = frame.duplicated(list(KEYS), keep="last")
    table = table.with_frame(frame).set_aside(outdated, "a later report in the same month stands")
    table = breaks.stray_dates(table, "month", "project_id")
    for amounts in (["cost", "original_cost", "expenditure"], ["size"]):
        table = breaks.unit_of_reports(table, amounts, **_BY_PROJECT)
    for name in table.frame.columns.intersection(["cost", "size", "completion"]):
        table = breaks.blips(table, name, unit="project_id")
    for amounts in (["cost", "original_cost", "expenditure"], ["size"]):
        table = breaks.jumps(table, amounts, **_BY_PROJECT) if amounts[0] in frame else table
    if "physical_progress" not in frame:
        return table
    money = table.frame.reindex(columns=["cost", "expenditure"])
    spent = money["expenditure"] / money["cost"]
    return breaks.shares(table, "physical_progress", spent, **_BY_PROJECT)


def assemble(reports: pd.DataFrame, meanings: Status | None = None) -> pd.DataFrame:
    """Every column of the study, blank where the input lacks it, and `state` from the status.

    Only earlier reports fill a gap, and only in what stands until revised: labels, cost, start and
    the originals. Spending, progress and the completion date stay blank. `size` is the cost
    unless it is given; with neither, every project counts as 1.
    """
    given = reports.sort_values(["project_id", "month"])
    given = given.reindex(columns=["project_id", "month", *LABELS, *NUMBERS, *DATES])
    given = given.astype(dict.fromkeys(DATES, "datetime64[s]"))
    given["project_id"] = given["project_id"].cat.remove_unused_categories()
    timeline = Timeline.of(given)
    labels = {name: _carried(timeline, given[name].astype("category")) for name in LABELS}
    cost, original_cost, size = (
        timeline.latest(given[name].to_numpy(), (given[name] > 0).to_numpy())
        for name in ("cost", "original_cost", "size")
    )

    def stated_or_first(name: str, months: np.ndarray) -> np.ndarray:
        stated = timeline.latest(month_numbers(given[name]))
        return month_dates(np.where(np.isnan(stated), timeline.earliest(months), stated))

    return given.assign(
        **labels,
        state=_states(labels["status"], meanings, given[_SUBSTANCE].isna().all(axis=1).to_numpy()),
        cost=cost,
        size=next((values for values in (size, cost) if not np.isnan(values).all()), 1.0),
        original_cost=np.where(np.isnan(original_cost), timeline.earliest(cost), original_cost),
        original_completion=stated_or_first(
            "original_completion", month_numbers(given["completion"])
        ),
        start=stated_or_first("start", timeline.month),
    )


def _carried(timeline: Timeline, labels: pd.Series) -> pd.Categorical:
    codes = labels.cat.codes.to_numpy()
    latest = np.nan_to_num(timeline.latest(codes, codes >= 0), nan=-1).astype(int)
    return pd.Categorical.from_codes(latest, dtype=labels.dtype).remove_unused_categories()


def _states(values: pd.Categorical, meanings: Status | None, empty: np.ndarray) -> pd.Categorical:
    meant = status.states([str(value) for value in values.categories], meanings)
    # A project that has never had a status is running: its code, -1, picks the last entry.
    codes = np.array([STATES.index(state) for state in [*meant, "running"]])[values.codes]
    codes[empty & (codes == STATES.index("running"))] = STATES.index("blank")
    return pd.Categorical.from_codes(codes, STATES)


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
