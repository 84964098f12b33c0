"""Read project reports into the panel, and say what in them would fake a result."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.common.params import DataSection
from tailwatch.errors import InputError, did_you_mean
from tailwatch.overruns import folds, outcomes, simulate
from tailwatch.overruns.history import Timeline
from tailwatch.overruns.params import Data, Params, Status
from tailwatch.tables import Column, Dataset, Table, breaks, given_or_simulated, read_table, scales
from tailwatch.tables.headers import propose

KEYS = ("project_id", "month")
LABELS = ("name", "sector", "agency", "region", "status")
NUMBERS = ("cost", "original_cost", "expenditure", "physical_progress", "size")
DATES = ("completion", "original_completion", "start")
_POSITIVE = ("cost", "original_cost", "size")  # 0 means that none was given
_KINDS: dict[str, Any] = {"project_id": "id", "month": "date", "name": "text"}
_KINDS |= dict.fromkeys(NUMBERS, "number") | dict.fromkeys(DATES, "month")
# Other headers that may stand for each column.
_HINTS = {
    "project_id": "pid, id, project code, project number, code, project no",
    "month": "date reported as of, report date, period, report month, reporting month, as of, "
    "as on, snapshot",
    "cost": "budget forecast, revised cost, budget, estimate",
    "completion": "forecast completion, anticipated completion, expected completion, end date, "
    "commissioning, finish, due date, cod, doc",
    "original_cost": "approved cost, sanctioned cost",
    "original_completion": "planned completion, original end date",
    "start": "design start, start date, approval date, date of sanction, commencement",
    "expenditure": "cumulative expenditure, spent, spend to date, actual cost, cost incurred",
    "physical_progress": "percent complete, progress",
    "size": "capacity, mw",
    "name": "project name, title, project",
    "sector": "category, project type, fuel",
    "agency": "managing agency, department, ministry, owner, developer, entity",
    "region": "borough, state, province, district, zone",
    "status": "project status",
}
_MONEY = ("cost", "original_cost", "expenditure")
COLUMNS = tuple(
    Column(
        name,
        _KINDS.get(name, "category"),
        key=name in KEYS,
        zero=name not in _POSITIVE,
        money=name in _MONEY,
        hints=tuple(hints.split(", ")),
    )
    for name, hints in _HINTS.items()
)
INPUTS = {"reports": COLUMNS}
_PROPOSED = ("project_id", "name", "sector", "agency", "cost", "completion")
_BY_PROJECT = {"unit": "project_id", "time": "month"}
_OUTCOMES = ["cost", "completion"]
# A report that gives none of these says nothing about the project, not even that it is running.
_SUBSTANCE = [*_OUTCOMES, "expenditure", "physical_progress", "size", "status"]
# Until a report states one of these, the project's first value of the other column stands for it.
_FIRST_OF = {"original_cost": "cost", "original_completion": "completion", "start": "month"}
_OPTIONAL = ("expenditure", "physical_progress", "sector", "agency", "region")
_SWITCHED_OFF = {
    "cost": "Without costs, only delay counts as an overrun.",
    "completion": "Without completion dates, only cost growth counts as an overrun.",
    "status": "Without a status, every listed project counts as running, and one that leaves the "
    "reports has an unknown outcome even if it finished.",
}
# A status that is not plain has to be explained. A likely meaning is only ever proposed.
_PLAIN = {
    "running": ("running", "ongoing", "on-going", "active", "in progress", "under construction"),
    "completed": ("completed", "complete", "finished", "commissioned", "done"),
    "other": ("cancelled", "canceled", "abandoned", "suspended", "on hold", "planned", "stopped"),
}
_LIKELY = {
    "running": r"under ?way|on ?going|delayed|ahead( of schedule)?"
    r"|(on|behind) (schedule|track|time)|(under|in) (construction|implementation|execution)",
    "completed": r"delivered",
    "other": r"dropped|terminated|withdrawn|not (yet )?started",
}
_PLACEHOLDER = re.compile(r"(?i)[\s\-–—_.?*/]*|#?n[./ ]?a\.?|nan|nil|null|none")
_MOST_NAMED = 40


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
    describe = partial(_notes, data=data, params=params)
    proposed = {"proposals": proposals(data.proposals, read, params)} if data.proposals else {}
    return Dataset(
        frame=(frame := frame.reset_index(drop=True)),
        tables={"reports": table, **proposed},
        unrepaired={"reports": read},
        simulated=params.data is None,
        period=(pd.Period(frame["month"].min(), "M"), pd.Period(frame["month"].max(), "M")),
        notes=tuple(describe(frame)),
        describe=describe,
        keys=KEYS,
    )


def _notes(frame: pd.DataFrame, data: Data, params: Params) -> Iterator[str]:
    if counts := frame["status"].value_counts().loc[lambda counts: counts > 0].to_dict():
        parts = (f"{text} ({_meaning(text, data.status)}) {n:,}" for text, n in counts.items())
        yield f"Reports by status: {'; '.join(parts)}."
    yield from (note for name, note in _SWITCHED_OFF.items() if frame[name].isna().all())
    if unused := [name.replace("_", " ") for name in _OPTIONAL if frame[name].isna().all()]:
        yield f"Without {fmt.listing(unused, 'or')}, the features that need them are left out."
    horizon, wanted = params.horizon_months, folds.requested(params)
    labels = outcomes.label(frame, horizon, params.overrun)
    planned = folds.plan(labels, wanted, horizon)
    if planned.empty:
        yield f"No model can be tested: {folds.obstacle(labels, horizon)}."
        if (gap := pd.Series(Timeline.of(frame).gap).median()) > horizon:
            yield f"Set horizon_months to {gap:.0f} or more, the usual months between reports."
    elif wanted and planned["chosen"].any():
        yield "The folds asked for have too few known outcomes, so folds are chosen from the data."
    elif skipped := [f.test_from for n, f in enumerate(wanted, 1) if n not in set(planned["fold"])]:
        yield f"Folds left out for lack of known outcomes: those from {', '.join(skipped)}."


def extended(dataset: Dataset, data: Data) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The panel that a fresh fit would have with these further reports; and their keys."""
    known, unit = dataset.unrepaired["reports"], getattr(dataset.params, "money_unit", "") or ""
    new = read_table(
        data.reports, COLUMNS, data, own=True, like=known, may_lack_mapped=True, amounts_in=unit
    )
    if lacking := [name for name in _OUTCOMES if name in known.frame and name not in new.frame]:
        raise InputError(f"The new reports have no column '{lacking[0]}', which the study uses.")
    table = _mended(known.followed_by(new, replacing=KEYS), data)
    dataset.warn_of(table)
    frame = assemble(table.frame, data.status).join(table.own)
    if not (is_new := frame.index >= known.rows_read).any():
        raise InputError("The new reports hold no row that can be used.")
    return dataset.with_new(frame, is_new), frame.loc[is_new, list(KEYS)]


def proposals(files: Any, reports: Table, params: Params) -> Table:
    """Proposals as people type them: a few columns, under the reports' headers or similar ones."""
    data = params.data or DataSection()
    columns = [
        replace(column, key=False, aliases=data.columns.get(column.name, ()))
        for column in COLUMNS
        if column.name in _PROPOSED
    ]
    read = partial(read_table, files, columns, like=reports, notes=True, amounts_in=params.unit)
    table = read(options := data.changed(columns={}, sheet=()))
    if likely := propose(table.ignored, [each for each in columns if each.name in table.absent]):
        table = read(options.changed(columns=likely))
    if table.frame.columns.empty:
        wanted = fmt.listing(_PROPOSED, "or")
        raise InputError(f"{table.sources[0].name}: proposals need a column headed {wanted}.")
    for name, header in likely.items():
        table = table.repaired(f"In the proposals, '{header}' is read as {name}.")
    return table


def _refuse_if_unusable(table: Table, data: Data) -> None:
    """One of cost and completion may be absent, but not just because its header was missed."""
    lacking = [c for c in COLUMNS if c.name in _OUTCOMES and c.name in table.absent]
    where, headers = table.sources[0].name, [h for h in table.ignored if h not in data.carry]
    for name, header in propose(headers, lacking).items():
        raise InputError(
            f"{where}: no column '{name}'. Did you mean '{header}'? If so, name it under "
            f"data.columns.{name}; if it is something else, list it under data.carry."
        )
    given = table.frame.reindex(columns=_OUTCOMES)
    if given["completion"].isna().all() and not (given["cost"] > 0).any():
        raise InputError(
            f"{where}: no report gives a cost above zero or a completion date, and one of the two "
            "is needed. Name yours under data.columns, as cost or completion."
        )


def _with_gaps_told(table: Table) -> Table:
    """A renamed header must not pass for a report in which nothing changed."""
    for name in _SUBSTANCE:
        lacking = [source.name for source in table.sources if name not in source.used]
        if lacking and name in table.frame:
            gap = f"There is no column '{name}' in {fmt.listing(lacking, most=3)}"
            if name in _OUTCOMES:
                raise InputError(
                    f"{gap}, though the other files have one. List each of its headers under "
                    f"data.columns.{name}, or add the column."
                )
            table = table.repaired(f"{gap}, so the last value given stands.")
        elif lacking and name in _OUTCOMES and table.ignored:
            table = table.repaired(f"No column is mapped to '{name}'. {_SWITCHED_OFF[name]}")
    return table


def _up_to(table: Table, as_of: str | None) -> Table:
    if as_of is None:
        return table
    later = table.frame["month"] >= (pd.Period(as_of, "M") + 1).start_time
    if later.all():
        first = f"{table.frame['month'].min():%Y-%m}"
        raise InputError(f"'as_of' is {as_of}, before the first report. Use {first} or later.")
    return table.set_aside(later, f"after as_of, {as_of}")


def _mended(table: Table, data: Data) -> Table:
    """Sorted, with one report of a project for each month, and its breaks settled."""
    if "status" in table.frame:
        given = table.frame["status"].cat
        dashes = filter(_PLACEHOLDER.fullmatch, map(str, given.categories))
        blanks = [text for text in dashes if not _meaning(text, data.status)]
        table = table.with_frame(table.frame.assign(status=given.remove_categories(blanks)))
    # Exports that overlap may differ in their columns: the fuller copy is the one that stays.
    twice = table.frame[table.frame.duplicated(KEYS, keep=False)]
    fullest = twice.iloc[np.argsort(twice.isna().sum(axis=1), kind="stable")]
    again = fullest.duplicated(fullest.columns.intersection([*KEYS, *_OUTCOMES]))
    file = pd.Series(table.file_of(fullest.index), fullest.index)
    elsewhere = file != file.groupby([fullest[key] for key in KEYS]).transform("first")
    copies = fullest.index[(again & elsewhere) | fullest.duplicated()]
    table = breaks.repeated(table, table.frame.index.isin(copies))
    table.refuse_clashes(list(KEYS))
    frame = table.frame.sort_values(list(KEYS))
    frame["month"] = frame["month"].to_numpy("datetime64[M]").astype("datetime64[s]")
    outdated = frame.duplicated(list(KEYS), keep="last")
    table = table.with_frame(frame).set_aside(outdated, "a later report in the same month stands")
    table = breaks.summing_units(table, ["cost", "expenditure", "size"], **_BY_PROJECT)
    table = breaks.stray_dates(table, "month", "project_id")
    for amounts in (list(_MONEY), ["size"]):
        table = scales.unit_of_reports(table, amounts, **_BY_PROJECT)
    for name in table.frame.columns.intersection(["cost", "size", "completion"]):
        table = scales.blips(table, name, unit="project_id")
    for amounts in (list(_MONEY), ["size"]):
        table = scales.jumps(table, amounts, **_BY_PROJECT) if amounts[0] in frame else table
    if "physical_progress" not in frame:
        return table
    money = table.frame.reindex(columns=["cost", "expenditure"])
    spent = money["expenditure"] / money["cost"]
    return scales.shares(table, "physical_progress", spent, **_BY_PROJECT)


def assemble(reports: pd.DataFrame, meanings: Status | None = None) -> pd.DataFrame:
    """Every column of the study, blank where the input lacks it, and `state` from the status.

    Only earlier reports fill a gap, and only in what stands until revised: labels, cost, start and
    the originals. Spending, progress and the completion date stay blank. `size` is the cost
    unless it is given; with neither, every project counts as 1.
    """
    panel = reports.sort_values(list(KEYS)).reindex(columns=[*KEYS, *LABELS, *NUMBERS, *DATES])
    panel = panel.astype(dict.fromkeys(DATES, "M8[s]") | dict.fromkeys(LABELS, "category"))
    empty, projects = panel[_SUBSTANCE].isna().all(axis=1), panel["project_id"]
    panel[list(_POSITIVE)] = panel[list(_POSITIVE)].where(lambda amounts: amounts > 0)
    standing = [*LABELS, *_POSITIVE, "original_completion", "start"]
    panel[standing] = panel[standing].groupby(projects).ffill()
    for name, source in _FIRST_OF.items():
        so_far = panel[source].notna().groupby(projects).cummax()
        first = panel[source].groupby(projects).transform("first").where(so_far)
        panel[name] = panel[name].where(panel[name].notna(), first)
    for name in ("project_id", *LABELS):
        panel[name] = panel[name].cat.remove_unused_categories()
    size = next((panel[name] for name in ("size", "cost") if panel[name].notna().any()), 1.0)
    state = _states(panel["status"], meanings)
    return panel.assign(size=size, state=state.mask(empty & (state == "running"), "blank"))


def _flag_oddities(table: Table) -> Table:
    rows = table.frame.reindex(columns=[*NUMBERS, *DATES]).astype(dict.fromkeys(DATES, "M8[s]"))
    spent, built = rows["expenditure"], rows["physical_progress"]
    no_cost = ~(rows["cost"] > 0) & ("cost" in table.frame)
    table = table.flag(no_cost, "cost is blank or not positive; the last positive one stands")
    falls = spent.dropna().groupby(table.frame["project_id"]).diff() < 0
    table = table.flag(falls, "spending falls").flag(spent < 0, "spending is negative")
    table = table.flag((built < 0) | (built > 100), "physical progress is outside 0 to 100")
    return table.flag(rows["completion"] < rows["start"], "completion is before the start")


def _states(values: pd.Series, status: Status | None) -> pd.Series:
    """Running, completed or other, for each report. Without a status it is running."""
    found, states = list(values.cat.categories), pd.Index([*_PLAIN, "blank"])
    if unclear := [text for text in found if not _meaning(text, status)]:
        raise InputError(_request(unclear, found, status or Status()))
    meant = states.get_indexer([*(_meaning(text, status) for text in found), "running"])
    return pd.Series(pd.Categorical.from_codes(meant[values.cat.codes], states), values.index)


def likely_state(text: str) -> str | None:
    """What a status probably means, if its words say."""
    matching = (state for state, words in _LIKELY.items() if re.fullmatch(words, _folded(text)))
    return _meaning(text, None) or next(matching, None)


def _meaning(text: str, status: Status | None) -> str | None:
    lists = [*(status or ()), *_PLAIN.items()]
    return next((state for state, words in lists if _folded(text) in map(_folded, words)), None)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _request(unclear: list[str], found: list[str], status: Status) -> str:
    lists, present = {state: list(words) for state, words in status}, set(map(_folded, found))
    misspelt = "".join(
        f" data.status lists '{word}', which no report has.{hint}"
        for word in chain(*lists.values())
        if _folded(word) not in present and (hint := did_you_mean(word, unclear))
    )
    for text in unclear[:_MOST_NAMED]:
        lists[likely_state(text) or "running"].append(text)  # a doubtful project stays in view
    lines = [f"    {key}: {json.dumps(words, ensure_ascii=False)}" for key, words in lists.items()]
    return (
        f"The status column holds {fmt.listing(map(repr, unclear), most=_MOST_NAMED)}, "
        f"which could mean running, completed or neither.{misspelt} Paste these lines "
        "under 'data:', and move any value that is in the wrong list. Only running projects "
        "are ranked; 'other' is for those stopped or not yet started.\n  status:\n"
    ) + "\n".join(lines)
