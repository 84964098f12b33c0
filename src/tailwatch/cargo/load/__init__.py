"""Read the log and the expected calls, and refuse a log that cannot support a forecast."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from tailwatch.cargo import simulate
from tailwatch.cargo.load import products, rows, tonnage
from tailwatch.cargo.load.calls import (
    BEFORE_ARRIVAL,
    FEWEST_TO_LEARN_FROM,
    SEPARATORS,
    among,
    cargo_columns,
    labels,
    later,
    moving,
    tonnes,
)
from tailwatch.cargo.params import TARGETS, Params
from tailwatch.common.params import DataSection, Files, Section
from tailwatch.errors import InputError
from tailwatch.tables import Column, Dataset, Table, breaks, given_or_simulated, read_table

FEWEST_MOVING_CALLS = 2 * FEWEST_TO_LEARN_FROM

_ETA = Column("eta", "time", required=True, key=True, hints=("expected arrival", "arrival", "date"))
_DEADWEIGHT = Column(
    "vesseldwt", "number", required=True, negative=False, large=True, aliases=("dwt", "deadweight")
)
_PARTICULARS = (
    Column("vesselid", "id", hints=("imo", "vessel", "vessel name", "ship", "mmsi")),
    Column("vesseltype", "category", hints=("ship type", "type", "class")),
    Column("traveltype", "category", hints=("movement", "call type")),
    Column("previousportid", "category", hints=("previous port", "last port", "origin", "from")),
    Column("nextportid", "category", hints=("next port", "destination", "to")),
    Column("stevedorenames", "text", hints=("stevedores", "stevedore", "handlers", "terminal")),
    Column("cargo", "category", hints=("commodity", "product", "cargo type", "goods")),
    Column("earliesteta", "time"),
    Column("latesteta", "time"),
)
_LOGGED = (
    _ETA,
    _DEADWEIGHT,
    *_PARTICULARS,
    Column("ata", "time", hints=("actual arrival",)),
    Column("atd", "time", hints=("actual departure",)),
)
_TONNES = (
    Column("discharge1", "number", aliases=("discharge",), hints=("discharged", "unloaded")),
    Column("load1", "number", aliases=("load",), hints=("loaded", "tonnes loaded")),
    *(Column(f"{target}{slot}", "number") for target in TARGETS for slot in (2, 3, 4)),
)
INPUTS = {
    "calls": (*_LOGGED, *_TONNES),
    "expected": (replace(_ETA, key=False), replace(_DEADWEIGHT, required=False), *_PARTICULARS),
}


class _Coming(Section):
    expected: Files = ()


class Expected(NamedTuple):
    """The calls to forecast, and the columns of `data.carry` for each."""

    calls: pd.DataFrame
    carried: pd.DataFrame


@dataclass(frozen=True)
class PortLog(Dataset):
    """`frame` has a row for each call, and `cargo_types` names each of its columns of tonnes."""

    cargo_types: dict[str, str] = field(default_factory=dict)

    @property
    def expected(self) -> Expected:
        """No rows when none were given."""
        if "expected" in self.tables:
            return _calls_of(self.tables["expected"])
        return Expected(self.frame.filter(["eta", *BEFORE_ARRIVAL])[:0], self.frame[[]][:0])


def load(params: Params) -> PortLog:
    """The cleaned log as `frame`; the expected calls, if any, are among the `tables`."""
    with given_or_simulated(params, simulate.write) as data:
        log, names, notes = _read_log(data)
        tables = {"calls": log}
        if data.expected:
            tables["expected"] = _read_expected(data.expected, log, data)
    frame, call = log.frame.join(log.features), products.call_of(log.frame)
    if "cargo" in frame and all(len(cargo_columns(frame, target)) <= 1 for target in TARGETS):
        frame, names = products.by_named_type(frame)
    else:
        given = dict(enumerate(params.cargo_types or (), start=1))
        names = {c: given.get(int(re.sub(r"\D", "", c)), name) for c, name in names.items()}
    calls = products.joined(frame, call, SEPARATORS)
    keys: tuple[str, ...] = ()
    if len(calls) < len(frame):
        notes.append(f"The log's {len(frame):,} rows are the products of {len(calls):,} calls.")
        keys = ("eta", "vesselid" if "vesselid" in calls else "vesseldwt")
    return PortLog(
        frame=calls,
        tables=tables,
        simulated=params.data is None,
        notes=(*notes, *targets_left_out(calls, params, log.sources[0].name)),
        period=(calls["eta"].min(), calls["eta"].max()),
        keys=keys,
        cargo_types=names,
    )


def expected(new: Any, log: PortLog, data: DataSection | None) -> Expected:
    """Further calls to forecast, given in any form that `data.expected` takes."""
    files = _Coming().changed(expected=new).expected
    return _calls_of(_read_expected(files, log.tables["calls"], data or DataSection()))


def targets(calls: pd.DataFrame, params: Params) -> list[str]:
    """Those asked for that the log can support."""
    asked = params.targets or TARGETS
    return [t for t in TARGETS if t in asked and not _shortfall(calls, t, params)]


def targets_left_out(calls: pd.DataFrame, params: Params, file: str) -> list[str]:
    """Why each is left out. One that was asked for by name, or the last one, is an error."""
    asked = dict.fromkeys(params.targets or TARGETS)
    problems = {t: problem for t in asked if (problem := _shortfall(calls, t, params))}
    if len(problems) == len(asked) or (problems and params.targets):
        way_out = ", or remove it from 'targets'" if len(problems) < len(asked) else ""
        raise InputError(
            f"{file}: {'; '.join(problems.values())}. Give a log with more such calls{way_out}."
        )
    return [f"{t.capitalize()} is not forecast: {why}." for t, why in problems.items()]


def _without_tonnes(data: DataSection) -> DataSection:
    mapped = {key: headers for key, headers in data.columns.items() if not tonnage.is_key(key)}
    return data.model_copy(update={"columns": mapped})


def _read_log(data: Any) -> tuple[Table, dict[str, str], list[str]]:
    table = read_table(
        data.calls,
        [*_LOGGED, *tonnage.columns(data.columns)],
        _without_tonnes(data),
        own=True,
        others=tonnage.may_hold_tonnes,
        also_known=TARGETS,
    )
    table, unknown, names, notes = tonnage.gather(table, data.columns)
    if "cargo" not in data.columns and _holds_figures(labels(table.frame, "cargo")):
        table = table.with_frame(table.frame.drop(columns="cargo"))
        notes.append("The column 'cargo' holds figures, so it is not taken for the cargo's name.")
    table = breaks.stray_dates(rows.tidy(table, table.frame), "eta")
    table = rows.without_unknown(table, unknown)
    table = table.with_frame(table.frame.fillna(dict.fromkeys(names, 0)))
    table = rows.without_copies(breaks.repeated_events(table, "eta", ["vesseldwt", *names]))
    table = rows.in_tonnes(table, list(names))
    call = products.call_of(table.frame)
    for target in TARGETS:
        carried = tonnes(table.frame, target).groupby(call).transform("sum")
        table = table.flag(carried > table.frame["vesseldwt"], f"{target} above deadweight")
    return rows.flag_repeats(table), names, notes


def _holds_figures(names: pd.Series) -> bool:
    return bool(names[names != ""].str.fullmatch("[0-9., ]+").mean() > 0.5)


def _read_expected(files: Any, log: Table, data: DataSection) -> Table:
    table = read_table(
        files,
        [c for c in INPUTS["expected"] if c.name != "cargo" or "cargo" in log.frame],
        _without_tonnes(data),
        own=True,
        like=log,
        also_known=[column.name for column in _LOGGED],
        may_lack_mapped=True,
    )
    table = rows.without_copies(rows.tidy(table, log.frame))
    table = rows.in_unit_of(log.frame, table)
    table = rows.without_empty_columns(rows.without_stray_dates(table), log.frame)
    table = table.flag(table.frame["eta"].isna(), "no eta: forecast, but in no day's total")
    table = table.flag(among(table.frame, log.frame), "already in the log, with its cargo")
    return rows.flag_repeats(table)


def _calls_of(table: Table) -> Expected:
    call, carried = products.call_of(table.frame), table.carried
    calls = products.joined(
        table.frame.join(table.features).join(table.own.filter(["doubt"])), call, SEPARATORS
    )
    if carried.columns.empty:
        return Expected(calls, calls[[]])
    # By position, since a header of the user's may be one that has a meaning here.
    numbered = carried.set_axis([f"carried{n}" for n in range(carried.shape[1])], axis=1)
    numbered = products.joined(numbered, call, dict.fromkeys(numbered, "; "))
    return Expected(calls, numbered.set_axis(carried.columns, axis=1))


def _shortfall(calls: pd.DataFrame, target: str, params: Params) -> str | None:
    if not cargo_columns(calls, target):
        return f"the log has no {target} column"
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
