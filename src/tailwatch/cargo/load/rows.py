"""Tidy the rows of a log or of a list of expected calls, and set aside those that mislead."""

import re

import numpy as np
import pandas as pd

from tailwatch.cargo.load import products
from tailwatch.cargo.load.calls import BEFORE_ARRIVAL, cargo_columns, labels, tonnes
from tailwatch.cargo.params import TARGETS
from tailwatch.common import fmt
from tailwatch.tables import Table, breaks
from tailwatch.tables.breaks.policy import Verdict

# Twenty times the largest ship ever built: such a figure is kilograms, or a slip of the hand.
MOST_TONNES = 10_000_000
_STRAY_ETA = pd.Timedelta(days=180)  # from the middle of the expected calls
_WRONG_YEAR = pd.Timedelta(days=300)
# Base-10 logarithms, all judgements.
_ORDINARY_SHIP = np.log10(30_000)
_OTHER_SHIPS = np.log10(200)  # barges and the largest tankers are nearer than this
_TENFOLD = np.log10(7)  # under ten, so that a factor of ten shows through the cargoes' own spread
_OVERLOADED, _NEARLY_EMPTY = np.log10([5, 0.002])  # of the deadweight


def tidy(table: Table, log: pd.DataFrame) -> Table:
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
    if "cargo" in calls:
        calls["cargo"] = products.respelt(calls["cargo"], log["cargo"])
    return table.with_frame(calls)


def without_unknown(table: Table, unknown: pd.Series) -> Table:
    """A call is left out whole, since the rest of its products would pass for its cargo."""
    unknown = unknown[table.frame.index]
    if not unknown.any():
        return table
    first = table.frame.index[unknown][:1]
    if unknown.mean() > 0.5 and "unknown_cargo" not in table.choices:
        column = table.frame.loc[first[0], cargo_columns(table.frame)].isna().idxmax()
        problem = "the tonnes are not known, as in most of the log"
        table.refuse(unknown, column, problem, "Where that means no cargo, write 0")
    unknown = unknown.groupby(products.call_of(table.frame)).transform("any")
    seen = fmt.say("{rows:# row has|# rows have} unknown tonnes", rows=unknown.sum())
    return breaks.settle(table, "unknown_cargo", "proven", unknown, seen)


def without_copies(table: Table) -> Table:
    # Without an id, two equal rows may be sister ships; with another reference, two parcels.
    rows = pd.concat([table.frame, table.features, table.carried], axis=1, ignore_index=True)
    copies = (labels(table.frame, "vesselid") != "") & rows.duplicated()
    # Where calls have several parcels of one cargo, two of them may well be equal.
    parcels = _visits(table.frame[~copies]).join(labels(table.frame, "cargo").rename("cargo"))
    split = "cargo" in table.frame and parcels.duplicated().sum() > copies.sum()
    table = breaks.repeated(table, copies, "doubtful" if split else "proven")
    visits = _visits(table.frame)
    file = pd.Series(table.file_of(visits.index), visits.index)
    # Files of discharges and of loads, or of one product each, may share a call.
    stated = (tonnes(table.frame, target)[visits.index] > 0 for target in TARGETS)
    keys = [visits["eta"], visits["vessel"], labels(table.frame, "cargo")[visits.index], *stated]
    revised = table.frame.index.isin(file.index[file < file.groupby(keys).transform("max")])
    seen = fmt.say("{calls:# call is|# calls are} also in a later file", calls=revised.sum())
    return breaks.settle(table, "repeated_record", "proven", revised, seen)


def without_stray_dates(table: Table) -> Table:
    """An expected call far from the rest is still forecast. Mended, it is in no day's tonnes."""
    eta = table.frame["eta"]
    away = (eta - eta.median()).abs()
    stray = (away > _STRAY_ETA) & (len(eta) >= 3)
    if stray.sum() > max(1, len(eta) / 10):
        return table
    seen = fmt.say(
        "{calls:# expected call is|# expected calls are} dated months from the rest",
        calls=stray.sum(),
    )
    undated = table.with_frame(table.frame.assign(eta=eta.mask(stray)))
    # No list looks ten months ahead, so a date that far out has the wrong year.
    verdict: Verdict = "proven" if (away[stray] > _WRONG_YEAR).all() else "doubtful"
    return breaks.settle(table, "stray_date", verdict, stray, seen, mend=lambda _: undated)


def in_tonnes(table: Table, names: list[str]) -> Table:
    """Settle the deadweights and cargoes that seem to be in another unit than the rest."""
    if "vesseldwt" in table.frame:
        size = breaks.magnitudes(table.frame["vesseldwt"])
        rest = "than in the rest of the log"
        table = breaks.unit_of_rows(
            table, ["vesseldwt"], size - _ORDINARY_SHIP, rest, least=_OTHER_SHIPS, time="eta"
        )
        if abs(
            apart := pd.Series(breaks.magnitudes(table.frame["vesseldwt"])).median()
            - _ORDINARY_SHIP
        ) >= _OTHER_SHIPS and (abs(_fill(table.frame, names[0]).median()) >= _OTHER_SHIPS / 2):
            table = breaks.unit_of_column(table, "vesseldwt", apart, "than a ship's")
    calls = table.frame
    # Grain fills a ship and cars do not, so a tenfold change counts only within one trade.
    trades = [labels(calls, c) for c in ("cargo", "vesseltype") if c in calls] or [
        labels(calls, "vesselid")
    ]
    for name in names:
        fill = _fill(table.frame, name)
        usual, empty = fill.median(), fill.max() < _NEARLY_EMPTY < fill.median() + 1
        if "vesseldwt" in calls and fill.count() >= 10 and (usual >= _OVERLOADED or empty):
            table = breaks.unit_of_column(
                table, name, 3 * round(usual / 3) or usual, "than a ship's cargo"
            )
        against = "than in the rest of the log, for the size of ship,"
        table = breaks.unit_of_rows(
            table, [name], _fill(table.frame, name).to_numpy(), against, time="eta"
        )
        fill = _fill(table.frame, name)
        within = (fill - fill.groupby(trades).transform("max")).replace(0, np.nan).to_numpy()
        if "vesseldwt" in calls and table.choices.get("unit_change") != "keep":
            table = breaks.unit_of_rows(table, [name], within, against, least=_TENFOLD, time="eta")
    return _without_impossible(table, names) if "vesseldwt" in calls else table


def _fill(calls: pd.DataFrame, name: str) -> pd.Series:
    """The logarithm of each cargo over its deadweight; or over an ordinary ship's, without any."""
    size = breaks.magnitudes(calls["vesseldwt"]) if "vesseldwt" in calls else _ORDINARY_SHIP
    return pd.Series(breaks.magnitudes(calls[name]) - size, calls.index)


def _without_impossible(table: Table, names: list[str]) -> Table:
    """Cargo far over the deadweight may be a slip in either. Over every ship's, it is the cargo."""
    limits: dict[Verdict, str] = {
        "proven": "any ship in the log could carry",
        "doubtful": "five times the deadweight",
    }
    for verdict, seen in limits.items():
        cargo, size = table.frame[names].max(axis=1), table.frame["vesseldwt"]
        rows = (cargo >= 10**_OVERLOADED * size) & ((cargo > size.max()) == (verdict == "proven"))
        said = fmt.say(
            "{rows:# call has|# calls have} more cargo than {seen}", rows=rows.sum(), seen=seen
        )
        table = breaks.settle(table, "impossible_cargo", verdict, rows, said)
    return table


def in_unit_of(log: pd.DataFrame, coming: Table) -> Table:
    """Settle expected calls whose deadweight is in another unit than the log's."""
    if "vesseldwt" not in coming.frame or "vesseldwt" not in log:
        return coming
    size, past = (pd.Series(breaks.magnitudes(calls["vesseldwt"])) for calls in (coming.frame, log))
    apart = size - past.median()
    odd = (apart.abs() >= _OTHER_SHIPS) & ~size.between(past.min() - 1, past.max() + 1)
    own = past.groupby(labels(log, "vesselid").to_numpy()).median().drop("", errors="ignore")
    change = size - own.reindex(labels(coming.frame, "vesselid")).to_numpy()
    if 2 * (change.abs() >= _TENFOLD).sum() > change.count() >= 3:
        apart, odd = change, ~(change.abs() < _TENFOLD)
    shift = odd.to_numpy() * apart[odd].median()
    return breaks.unit_of_column(coming, "vesseldwt", shift, "than in the log")


def without_empty_columns(table: Table, log: pd.DataFrame) -> Table:
    """A blank may mean no cargo in the log; throughout a long list it means not known yet."""
    calls = table.frame
    shared = [c for c in BEFORE_ARRIVAL if c in calls and c in log and c != "vesselid"]
    empty = [column for column in shared if calls[column].isna().all()]
    # Dropped only where chance cannot have left so many calls blank.
    unlikely = [c for c in empty if log[c].isna().mean() ** len(calls) < 1e-6]
    return table.with_frame(calls.drop(columns=unlikely))


def flag_repeats(table: Table) -> Table:
    calls = table.frame[products.call_of(table.frame) == table.frame.index]
    return table.flag(_visits(calls).duplicated(), "same vessel and eta as an earlier row")


def _visits(calls: pd.DataFrame) -> pd.DataFrame:
    visits = calls[["eta"]].assign(vessel=labels(calls, "vesselid"))
    return visits[visits["vessel"] != ""].dropna()


def _name_list(text: str) -> str | None:
    return ",".join(sorted({name.strip() for name in re.split("[,;]", text)} - {""})) or None
