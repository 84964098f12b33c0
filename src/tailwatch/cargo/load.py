"""Read the log and the expected calls, and refuse a log that cannot support a forecast."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tailwatch.cargo import simulate
from tailwatch.cargo.calls import (
    CARGO_SLOTS,
    FEWEST_TO_LEARN_FROM,
    cargo_columns,
    labels,
    later,
    moving,
    tonnes,
)
from tailwatch.cargo.params import TARGETS, Params
from tailwatch.errors import InputError
from tailwatch.tables import Column, Dataset, Table, given_or_simulated, read_table

FEWEST_MOVING_CALLS = 2 * FEWEST_TO_LEARN_FROM
USUAL_CARGO_TYPES = ("Ore", "Coal", "Oil", "Petrol")
# Twenty times the largest ship ever built: such a figure is kilograms, or a slip of the hand.
MOST_TONNES = 10_000_000

_ETA = Column("eta", "time", required=True, key=True, hints=("expected arrival", "arrival", "date"))
_DEADWEIGHT = Column(
    "vesseldwt", "number", required=True, negative=False, aliases=("dwt", "deadweight")
)
_PARTICULARS = (
    Column("vesselid", "id", hints=("imo", "vessel", "vessel name", "ship", "mmsi")),
    Column("vesseltype", "category", hints=("ship type", "type", "class")),
    Column("traveltype", "category", hints=("movement", "call type")),
    Column("previousportid", "category", hints=("previous port", "last port", "origin", "from")),
    Column("nextportid", "category", hints=("next port", "destination", "to")),
    Column("stevedorenames", "text", hints=("stevedores", "stevedore", "handlers", "terminal")),
    Column("earliesteta", "time"),
    Column("latesteta", "time"),
)
_CARGO_HINTS = {
    "discharge": ("discharged", "tonnes discharged", "unloaded"),
    "load": ("loaded", "tonnes loaded"),
}
_CARGO = tuple(
    Column(f"{target}1", "number", negative=False, aliases=(target,), hints=_CARGO_HINTS[target])
    if slot == 1
    else Column(f"{target}{slot}", "number", negative=False)
    for target in TARGETS
    for slot in CARGO_SLOTS
)
_ACTUAL_TIMES = (
    Column("ata", "time", hints=("actual arrival",)),
    Column("atd", "time", hints=("actual departure",)),
)
INPUTS = {
    "calls": (_ETA, _DEADWEIGHT, *_PARTICULARS, *_ACTUAL_TIMES, *_CARGO),
    "expected": (replace(_ETA, key=False), replace(_DEADWEIGHT, required=False), *_PARTICULARS),
}


def load(params: Params) -> Dataset:
    """The cleaned log as `frame`; the expected calls, if any, are among the `tables`."""
    with given_or_simulated(params, simulate.write) as data:
        log = _clean_log(_tidy(read_table(data.calls, INPUTS["calls"], data)))
        tables = {"calls": log}
        if data.expected:
            names = [column.name for column in INPUTS["calls"]]
            coming = read_table(
                data.expected, INPUTS["expected"], data, also_known=names, may_lack_mapped=True
            )
            tables["expected"] = _flag_expected(_tidy(coming), log.frame)
    return Dataset(
        frame=log.frame,
        tables=tables,
        simulated=params.data is None,
        period=(log.frame["eta"].min(), log.frame["eta"].max()),
        notes=_notes_or_refusal(log, params),
    )


def expected(dataset: Dataset) -> pd.DataFrame:
    """The calls to forecast; no rows when none were given."""
    given = dataset.tables.get("expected")
    return given.frame if given else dataset.frame.iloc[:0]


def targets(calls: pd.DataFrame, params: Params) -> list[str]:
    """Those asked for that the log can support."""
    asked = params.targets or TARGETS
    return [t for t in TARGETS if t in asked and not _shortfall(calls, t, params)]


def cargo_types(params: Params) -> dict[str, str]:
    """A name for each cargo column: the one given, its mapped header, or the usual one."""
    mapped = params.data.columns if params.data else {}
    given = dict(zip(CARGO_SLOTS, params.cargo_types or (), strict=False))
    return {
        f"{target}{slot}": given.get(slot) or mapped.get(f"{target}{slot}", [usual])[0]
        for target in TARGETS
        for slot, usual in zip(CARGO_SLOTS, USUAL_CARGO_TYPES, strict=True)
    }


def _tidy(table: Table) -> Table:
    calls = table.frame.copy()
    for name in calls.select_dtypes("number"):
        problem = f"is over {MOST_TONNES:,} tonnes"
        table.refuse(calls[name] > MOST_TONNES, name, problem, "Give tonnes, not kilograms")
    if "vesseldwt" in calls:
        calls["vesseldwt"] = calls["vesseldwt"].replace(0, np.nan)
        table = table.flag(calls["vesseldwt"].isna(), "deadweight blank or 0")
    if "stevedorenames" in calls:
        lists = calls["stevedorenames"].map(_name_list, na_action="ignore")
        calls["stevedorenames"] = lists.astype("str").astype("category")
    return table.with_frame(calls)


def _name_list(text: str) -> str | None:
    return ",".join(sorted({name.strip() for name in re.split("[,;]", text)} - {""})) or None


def _clean_log(table: Table) -> Table:
    cargo = table.frame.filter([column.name for column in _CARGO])
    if cargo.columns.empty:
        raise InputError(
            f"{table.sources[0].name}: no cargo column. The log needs one or more of discharge1 to"
            " discharge4 or load1 to load4; map yours under data.columns, as 'discharge1: Tonnes"
            " in'. Calls without cargo columns belong under data.expected."
        )
    # A log that writes 0 for no cargo means something else by a blank; other logs mean none.
    if (cargo == 0).any(axis=None):
        table = table.set_aside(cargo.isna().all(axis="columns"), "cargo not recorded")
    table = table.with_frame(table.frame.fillna(dict.fromkeys(cargo, 0)))
    # Without an id, two equal rows may be sister ships.
    identified = labels(table.frame, "vesselid") != ""
    table = table.set_aside(identified & table.frame.duplicated(), "exact duplicate")
    for target in TARGETS:
        too_heavy = tonnes(table.frame, target) > table.frame["vesseldwt"]
        table = table.flag(too_heavy, f"{target} above deadweight")
    return _flag_repeats(table)


def _flag_expected(table: Table, log: pd.DataFrame) -> Table:
    table = table.flag(table.frame["eta"].isna(), "no eta: forecast, but in no day's total")
    logged = _visits(table.frame).reset_index().merge(_visits(log))["row"]
    table = table.flag(table.frame.index.isin(logged), "already in the log, with its cargo")
    return _flag_repeats(table)


def _flag_repeats(table: Table) -> Table:
    return table.flag(_visits(table.frame).duplicated(), "same vessel and eta as an earlier row")


def _visits(calls: pd.DataFrame) -> pd.DataFrame:
    visits = calls[["eta"]].assign(vessel=labels(calls, "vesselid"))
    return visits[visits["vessel"] != ""].dropna()


def _notes_or_refusal(log: Table, params: Params) -> tuple[str, ...]:
    """Why a target is left out. One that was asked for by name, or the last one, is an error."""
    asked = dict.fromkeys(params.targets or TARGETS)
    problems = {t: problem for t in asked if (problem := _shortfall(log.frame, t, params))}
    if len(problems) == len(asked) or (problems and params.targets):
        way_out = ", or remove it from 'targets'" if len(problems) < len(asked) else ""
        raise InputError(
            f"{log.sources[0].name}: {'; '.join(problems.values())}. Give a log with more such"
            f" calls{way_out}."
        )
    return tuple(f"{t.capitalize()} is not forecast: {why}." for t, why in problems.items())


def _shortfall(calls: pd.DataFrame, target: str, params: Params) -> str | None:
    if not cargo_columns(calls, target):
        return f"the log has no column {target}1 to {target}4"
    usable = moving(calls, target)["vesseldwt"].notna()
    if usable.sum() < FEWEST_MOVING_CALLS:
        return (
            f"{FEWEST_MOVING_CALLS} calls that {target} cargo and have a deadweight are needed,"
            f" and the log has {usable.sum()}"
        )
    earlier = (usable & ~later(calls, target, params.backtest.later_share)).sum()
    if earlier < FEWEST_TO_LEARN_FROM:
        return (
            f"{FEWEST_TO_LEARN_FROM} calls that {target} cargo are needed with an eta before the"
            f" period kept for testing, and the log has {earlier}"
        )
    return None
