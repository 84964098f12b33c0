"""Read the log and the expected calls, and refuse a log that cannot support a forecast."""

import re
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.cargo import simulate, tonnage
from tailwatch.cargo.calls import among, cargo_columns, deadweight, in_order, labels, tonnes
from tailwatch.cargo.params import BEFORE_ARRIVAL, OTHER_CARGO, SEPARATORS, TARGETS, Data, Params
from tailwatch.common.fmt import say
from tailwatch.common.params import DataSection, Files, Section
from tailwatch.errors import InputError
from tailwatch.tables import Column, Dataset, Table, breaks, given_or_simulated, read_table
from tailwatch.tables.headers import fold, unaccented

# All are judgements.
MOST_TONNES = 10_000_000  # twenty times the largest ship: such a figure is kilograms, or a slip
STRAY_ETA = pd.Timedelta(days=180)  # from the middle of the expected calls
WRONG_YEAR = pd.Timedelta(days=300)  # no list looks this far ahead
FEWEST_OF_A_TYPE = 3  # calls; a rarer cargo name may be a misspelling, and is pooled if not
MOST_TYPES = 20
MOST_SPELLINGS = 200  # the commonest names, which others may be misspellings of
SPELT_ALIKE = 0.88  # by difflib's ratio
RARER = 10  # a misspelling repeated by habit is still this much rarer than the right name
_FIXED = re.compile(r"^.|\d+")  # no misspelling changes these: ethanol is not methanol, nor S10 S50

_ETA = Column("eta", "time", required=True, key=True, hints=("expected arrival", "arrival", "date"))
_PARTICULARS = (
    Column("vesseldwt", "number", negative=False, large=True, aliases=("dwt", "deadweight")),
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
_ATA = Column("ata", "time", hints=("actual arrival",))
_LOGGED = (_ETA, *_PARTICULARS, _ATA, Column("atd", "time", hints=("actual departure",)))
_TONNES = (
    Column("discharge1", "number", aliases=("discharge",), hints=("discharged", "unloaded")),
    Column("load1", "number", aliases=("load",), hints=("loaded", "tonnes loaded")),
    *(Column(f"{target}{slot}", "number") for target in TARGETS for slot in (2, 3, 4)),
)
INPUTS = {"calls": (*_LOGGED, *_TONNES), "expected": (replace(_ETA, key=False), *_PARTICULARS)}


class _Coming(Section):
    expected: Files = ()


@dataclass(frozen=True, repr=False)
class PortLog(Dataset):
    """A `Dataset` whose `frame` has a row for each call; `cargo_types` names its tonnes."""

    cargo_types: dict[str, str] = field(default_factory=dict)

    def expected(self, new: Any = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The calls of `data.expected`, or `new` ones, and their columns of `data.carry`."""
        table = self.tables.get("expected")
        if new is not None:
            data = getattr(self.params, "data", None) or DataSection()
            files = _Coming().changed(expected=new).expected
            self.warn_of(table := _read_expected(files, self.tables["calls"], data))
        if table is None:
            return self.frame.filter(["eta", *BEFORE_ARRIVAL])[:0], self.frame[[]][:0]
        call = _call_of(table.frame)
        calls = _joined(table.frame.join(table.features).join(table.own.filter(["doubt"])), call)
        return calls, carried(table).reindex(calls.index)


def carried(table: Table) -> pd.DataFrame:
    """Each call's columns of `data.carry`, under the first of its rows."""
    call = _call_of(table.frame)
    return pd.DataFrame({h: _listed(cells, call, "; ") for h, cells in table.carried.items()})


def load(params: Params) -> PortLog:
    """The cleaned log as `frame`; the expected calls, if any, are among the `tables`."""
    with given_or_simulated(params, simulate.write) as data:
        log, names, notes = _read_log(data, params.cargo_types or ())
        tables = {"calls": log}
        if data.expected:
            tables["expected"] = _read_expected(data.expected, log, data)
    rows = log.frame.join(log.features)
    if "cargo" in rows and all(len(cargo_columns(rows, target)) <= 1 for target in TARGETS):
        rows, names = _by_named_type(rows)
    calls = _joined(rows, _call_of(log.frame))
    if all(tonnage.shortfall(calls, target, params) for target in params.targets or TARGETS):
        calls = calls.drop(columns="vesseldwt", errors="ignore")
    if "vesseldwt" not in calls:
        notes.append(
            "The log gives deadweight for too few calls or none, so no forecast knows the size of"
            " its ship. If it is in another column, map that as vesseldwt under data.columns."
        )
    keys: tuple[str, ...] = ()
    if len(calls) < len(rows):
        notes.append(f"The log's {len(rows):,} rows are the products of {len(calls):,} calls.")
        keys = ("eta", *calls.filter(["vesselid", "vesseldwt"]).columns[:1])
    notes += tonnage.targets(calls, params, log)[1]
    period, simulated = (calls["eta"].min(), calls["eta"].max()), params.data is None
    return PortLog(calls, tables, simulated, period, tuple(notes), keys=keys, cargo_types=names)


def _read_log(data: Data, given_names: tuple[str, ...]) -> tuple[Table, dict[str, str], list[str]]:
    """The log's rows, the name of each of its columns of tonnes, and notes."""
    mapped = {key: headers for key, headers in data.columns.items() if tonnage.KEY.fullmatch(key)}
    columns, others = [*_LOGGED, *tonnage.columns(mapped)], tonnage.may_hold_tonnes
    options = _without_tonnes(data)
    table = read_table(data.calls, columns, options, own=True, others=others, also_known=TARGETS)
    table, unknown, names, notes = tonnage.gather(table, mapped, given_names)
    if not (deadweight(table.frame) > 0).any():
        table = table.with_frame(table.frame.drop(columns="vesseldwt", errors="ignore"))
        for header in (h for h in table.ignored if re.search("dwt|deadweight", fold(h))):
            raise InputError(
                f"{table.sources[0].name}: the column '{header}' looks like deadweight. If it is,"
                " map it as vesseldwt under data.columns. If not, name it under data.carry."
            )
    figures = labels(table.frame, "cargo")[lambda name: name != ""].str.fullmatch("[0-9., ]+")
    if "cargo" not in data.columns and figures.mean() > 0.5:
        table = table.with_frame(table.frame.drop(columns="cargo"))
        notes.append("The column 'cargo' holds figures, so it is not taken for the cargo's name.")
    table = _without_unknown(breaks.stray_dates(_tidy(table, table.frame), "eta"), unknown)
    table = table.with_frame(table.frame.fillna(dict.fromkeys(names, 0)))
    table = breaks.repeated_events(table, "eta", ["vesseldwt", *names])
    table = tonnage.in_tonnes(_without_copies(table, _unread(table, data)), list(names))
    call = _call_of(table.frame)
    for target in TARGETS:
        moved = tonnes(table.frame, target).groupby(call).transform("sum")
        table = table.flag(moved > deadweight(table.frame), f"{target} above deadweight")
    return _flag_repeats(table), names, notes


def _read_expected(files: Any, log: Table, data: DataSection) -> Table:
    columns = [c for c in INPUTS["expected"] if c.name != "cargo" or "cargo" in log.frame]
    options, known = _without_tonnes(data), [column.name for column in _LOGGED]
    table = read_table(
        files, columns, options, own=True, like=log, also_known=known, may_lack_mapped=True
    )
    table = tonnage.in_unit_of(log.frame, _without_copies(_tidy(table, log.frame)))
    table = _without_stray_dates(table)
    # In the log a blank may mean no cargo. A list with more than chance explains lacks the column.
    calls, blanks = table.frame, log.frame.filter(BEFORE_ARRIVAL).isna().mean()
    unlikely = calls.filter(blanks.index[blanks ** len(calls) < 1e-6].difference(["vesselid"]))
    table = table.with_frame(calls.drop(columns=unlikely.columns[unlikely.isna().all()]))
    table = table.flag(calls["eta"].isna(), "no eta: forecast, but in no day's total")
    return _flag_repeats(table.flag(among(calls, log.frame), "already in the log, with its cargo"))


def _without_tonnes(data: DataSection) -> DataSection:
    mapped = {key: each for key, each in data.columns.items() if not tonnage.KEY.fullmatch(key)}
    return data.model_copy(update={"columns": mapped})


def _tidy(table: Table, log: pd.DataFrame) -> Table:
    calls, problem = table.frame.copy(), f"is over {MOST_TONNES:,} tonnes"
    for name in calls.select_dtypes("number"):
        table.refuse(calls[name] > MOST_TONNES, name, problem, "Give tonnes, not kilograms")
    if "vesseldwt" in calls:
        calls["vesseldwt"] = calls["vesseldwt"].replace(0, np.nan)
        table = table.flag(calls["vesseldwt"].isna(), "deadweight blank or 0")
    if "stevedorenames" in calls:
        lists = calls["stevedorenames"].map(lambda t: ",".join(_names(t, "[,;]")) or None, "ignore")
        calls["stevedorenames"] = lists.astype("str").astype("category")
    if "cargo" in calls:
        calls["cargo"] = respelt(calls["cargo"], log["cargo"])
    return table.with_frame(calls)


def _without_unknown(table: Table, unknown: pd.Series) -> Table:
    """A call is left out whole, since the rest of its products would pass for its cargo."""
    unknown = unknown[table.frame.index]
    if unknown.mean() > 0.5 and "unknown_cargo" not in table.choices:
        column = table.frame.loc[unknown.idxmax(), cargo_columns(table.frame)].isna().idxmax()
        problem = "the tonnes are not known, as in most of the log"
        table.refuse(unknown, column, problem, "Where that means no cargo, write 0")
    unknown = unknown.groupby(_call_of(table.frame)).transform("any")
    seen = say("{rows:# row has|# rows have} unknown tonnes", rows=unknown.sum())
    return breaks.settle(table, "unknown_cargo", "proven", unknown, seen)


def _unread(table: Table, data: Data) -> pd.DataFrame | None:
    """Where rows are alike, the columns that the study does not use: one may be a call's id."""
    if not (table.ignored and _visits(table.frame).duplicated().any()):
        return None
    like = replace(table, inferred=dict.fromkeys(table.ignored, "category"))
    known = [*TARGETS, *data.columns]
    return read_table(data.calls, [_ETA], data, others=True, like=like, also_known=known).frame


def _without_copies(table: Table, unread: pd.DataFrame | None = None) -> Table:
    # Without an id, two equal rows may be sister ships; with another reference, two parcels.
    rows = pd.concat([table.frame, table.features, table.carried], axis=1, ignore_index=True)
    copies = (labels(table.frame, "vesselid") != "") & rows.duplicated()
    if unread is not None:  # each export may number its own rows, so only one file's are compared
        rows["file"] = table.file_of(rows.index)
        copies &= ~rows.duplicated() | rows.join(unread.add_prefix("unread_")).duplicated()
    # Where calls have several parcels of one cargo, two of them may well be equal.
    parcels = _visits(table.frame[~copies]).join(labels(table.frame, "cargo").rename("cargo"))
    split = "cargo" in table.frame and parcels.duplicated().sum() > copies.sum()
    if cargo_columns(table.frame) or "cargo" not in table.frame:  # else they join into one call
        table = breaks.repeated(table, copies, "doubtful" if split else "proven")
    visits = _visits(table.frame)
    file = pd.Series(table.file_of(visits.index), visits.index)
    # Files of discharges and of loads, or of one product each, may share a call.
    stated = (tonnes(table.frame, target) > 0 for target in TARGETS)
    keys = [visits["eta"], visits["vessel"], labels(table.frame, "cargo"), *stated]
    revised = table.frame.index.isin(file.index[file < file.groupby(keys).transform("max")])
    seen = say("{calls:# call is|# calls are} also in a later file", calls=revised.sum())
    return breaks.settle(table, "repeated_record", "proven", revised, seen)


def _without_stray_dates(table: Table) -> Table:
    """An expected call far from the rest is still forecast. Mended, it is in no day's tonnes."""
    eta = table.frame["eta"]
    away = (eta - eta.median()).abs()
    stray = away > STRAY_ETA
    if len(eta) < 3 or stray.sum() > max(1, len(eta) / 10):
        return table
    seen = say("{n:# expected call} {n:is|are} dated months from the rest", n=stray.sum())
    undated = table.with_frame(table.frame.assign(eta=eta.mask(stray)))
    verdict: Any = "proven" if (away[stray] > WRONG_YEAR).all() else "doubtful"
    return breaks.settle(table, "stray_date", verdict, stray, seen, mend=lambda _: undated)


def _flag_repeats(table: Table) -> Table:
    calls = table.frame[_call_of(table.frame) == table.frame.index]
    return table.flag(_visits(calls).duplicated(), "same vessel and eta as an earlier row")


def _visits(calls: pd.DataFrame) -> pd.DataFrame:
    visits = calls[["eta"]].assign(vessel=labels(calls, "vesselid"))
    return visits[visits["vessel"] != ""].dropna()


def _call_of(rows: pd.DataFrame) -> pd.Series:
    """For each row, the first row of the call that it belongs to: a call may have one a product."""
    own, vessel = rows.index.to_series(), labels(rows, "vesselid")
    if "cargo" in rows:
        vessel = vessel.mask(vessel == "", labels(rows, "vesseldwt"))
    keys = [rows["eta"], vessel.mask(vessel == "")]
    first = own.groupby(keys).transform("min").fillna(own).astype(int)
    if "cargo" in rows:
        return first
    # With no name to go by, rows are one call's products only if each fills other columns.
    filled = rows[cargo_columns(rows)] > 0
    shared = (filled.groupby(first).transform("sum") > 1).any(axis=1)
    return first.where(filled.any(axis=1).groupby(first).transform("all") & ~shared, own)


def _joined(rows: pd.DataFrame, call: pd.Series) -> pd.DataFrame:
    """A row for each `call`, with its tonnes added and its lists of names put together."""
    several = call.duplicated(keep=False)
    if not several.any():
        return rows
    how = {"ata": "min", "atd": "max"} | dict.fromkeys(cargo_columns(rows), "sum")
    calls = in_order(rows[several]).groupby(call).agg({c: how.get(c, "first") for c in rows})
    for name in rows.columns.intersection(list(SEPARATORS)):
        calls[name] = _listed(rows.loc[several, name], call, SEPARATORS[name])
    whole = pd.concat([rows[~several], calls]).sort_index().rename_axis("row")
    return whole.astype(dict.fromkeys(rows.select_dtypes("category"), "category"))


def _listed(texts: pd.Series, call: pd.Series, separator: str) -> pd.Series:
    """For each call, its one row's text, or else the distinct names in those of its rows."""

    def merged(each: pd.Series) -> str:
        return separator.join(sorted(set(separator.join(each).split(separator))))

    texts, several = texts.dropna().astype("str"), call.duplicated(keep=False)
    return pd.concat([texts.loc[~several], texts.loc[several].groupby(call).agg(merged)])


def _by_named_type(rows: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The rows with a column of tonnes for each common cargo, and those columns' names."""
    moved = {target: tonnes(rows, target) for target in TARGETS if cargo_columns(rows, target)}
    name, weight = rows["cargo"].astype("str"), pd.DataFrame(moved).sum(axis=1)
    sizes = weight[weight > 0].groupby(name).agg(["size", "sum"])
    common = sizes[sizes["size"] >= FEWEST_OF_A_TYPE].nlargest(MOST_TYPES, "sum").index
    types = list(dict.fromkeys([*common, OTHER_CARGO]))
    kind = name.where(name.isin(types), OTHER_CARGO)
    columns, names = {}, {}
    for target, amounts in moved.items():
        for slot, cargo in enumerate(types, start=1):
            if (part := amounts.where(kind == cargo, 0)).any() or slot == 1:
                columns[f"{target}{slot}"], names[f"{target}{slot}"] = part, cargo
    return rows.drop(columns=cargo_columns(rows)).assign(**columns), names


def respelt(names: pd.Series, log: pd.Series) -> pd.Series:
    """Each cargo as its sorted products, spelt as the `log` usually spells them."""
    products = log.astype("str").str.split("[/+;]").explode().dropna().astype("str").str.strip()
    written = products[products != ""].value_counts().sort_index().groupby(_spelling_key)
    uses, spelling = written.sum(), written.idxmax()
    common = uses[uses >= FEWEST_OF_A_TYPE].nlargest(MOST_SPELLINGS)

    def spelt(product: str) -> str:
        key = _spelling_key(product)
        commoner = common.index[common > RARER * common.get(key, 0)]
        rivals = [other for other in commoner if _FIXED.findall(other) == _FIXED.findall(key)]
        [meant] = get_close_matches(key, rivals, 1, SPELT_ALIKE) or [key]
        return spelling.get(meant, product)

    tidy = {name: set(map(spelt, _names(name, "[/+;]"))) for name in names.dropna().unique()}
    joined = {name: SEPARATORS["cargo"].join(sorted(each)) or None for name, each in tidy.items()}
    return names.astype("str").map(joined).astype("str").astype("category")


def _names(text: str, separators: str) -> list[str]:
    return sorted({name.strip() for name in re.split(separators, text)} - {""})


def _spelling_key(product: str) -> str:
    return fold(unaccented(product))
