"""From the published files to one row per pincode and day."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.aadhaar import simulate
from tailwatch.aadhaar.load import notes
from tailwatch.aadhaar.load.files import INPUTS, numbers, read_coordinates, read_counts
from tailwatch.aadhaar.load.places import KEY, LABELS, coverage, homes
from tailwatch.aadhaar.params import COUNTS, FAMILIES, SIDES, Params
from tailwatch.aadhaar.training import LAYOUT, training_end
from tailwatch.anomalies.load import CARRIED, POSITION, UnitDays, own_by_day
from tailwatch.common import fmt
from tailwatch.errors import InputError
from tailwatch.tables import OWN, Table, breaks, given_or_simulated

__all__ = ["INPUTS", "load"]


def load(params: Params, earlier: UnitDays | None = None) -> UnitDays:
    """Read, clean and join the inputs. Days that follow `earlier` ones are judged beside those."""
    with given_or_simulated(params, simulate.write) as data:
        given = [name for name in FAMILIES if getattr(data, name)]
        before = earlier.tables if earlier else {}
        tables = {name: read_counts(name, data, before.get(name)) for name in given}
        located = {"coordinates": read_coordinates(data)} if data.coordinates else {}
    listings = {name: _listings(table, name) for name, table in tables.items()}
    past = {name: _listings(before[name], name) for name in given if name in before}
    days = _joined(listings, past)
    end = training_end(earlier.frame if earlier else days.reset_index(), params.train_until)
    places = homes([*past.values(), *listings.values()], end)
    places = places.join(_centres((before | located).get("coordinates")))
    days = _with_places(_with_own(days, tables, data), places)
    layout = LAYOUT.within(days)

    for name, table in tables.items():
        tables[name] = breaks.stopped_places(
            table,
            unit="pincode",
            time="date",
            noun="pincodes" if len(tables) == 1 else f"pincodes with {layout.word(name)}",
            group="district",
            until=days["date"].max(),
        )
    tables = _with_months_told_once(tables)
    if layout.twins:
        tables["biometric"] = _with_copies_told(tables["biometric"], days)
    return UnitDays(
        frame=days,
        tables=tables | located,
        simulated=params.data is None,
        period=(days["date"].min(), days["date"].max()),
        notes=(
            *notes.on_calendar(layout, days, end),
            *notes.on_places([*listings.values()], places),
        ),
        keys=tuple(KEY),
        layout=layout,
    )


def _listings(table: Table, name: str) -> pd.DataFrame:
    """The input's rows with a `total`, both labels, and pincodes as numbers, which join quickly."""
    rows = table.frame.reindex(columns=[*KEY, *LABELS, *FAMILIES[name]])
    total = np.nansum(rows[FAMILIES[name]].to_numpy(), axis=1)
    return rows.assign(pincode=numbers(rows["pincode"]), total=total)


def _joined(listings: dict[str, pd.DataFrame], past: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Every input's counts and coverage, by date and pincode."""
    families = SIDES | {name: FAMILIES[name] for name in listings}
    totals = [rows.groupby(KEY)[families[name]].sum(min_count=1) for name, rows in listings.items()]
    counts = [count for family in families.values() for count in family]
    days = pd.concat(totals, axis=1).sort_index().reindex(columns=counts)
    for name in families:
        rows, old = listings.get(name), past.get(name)
        if rows is not None and old is not None:
            rows = pd.concat([old[old["date"] < rows["date"].min()], rows])
        days[f"{name}_coverage"] = (
            1.0 if rows is None else coverage(rows).reindex(days.index).fillna(1)
        )
    return days


def _with_own(days: pd.DataFrame, tables: dict[str, Table], data: Any) -> pd.DataFrame:
    """With the user's columns, each from the first input that has it for the day."""
    if not (data.features or data.carry):
        return days
    found = pd.DataFrame(index=days.index)
    for table in tables.values():
        own = table.frame[list(table.inferred)].add_prefix(OWN)
        own = own.join(table.carried.dropna(axis=1, how="all").add_prefix(CARRIED))
        if len(own.columns):
            pincodes = pd.Series(numbers(table.frame["pincode"]), own.index, name="pincode")
            found = found.combine_first(own_by_day(own, [table.frame["date"], pincodes]))
    for key, prefix in (("features", OWN), ("carry", CARRIED)):
        if sum(name.startswith(prefix) for name in found) < len(getattr(data, key)):
            lacking = next(name for name in getattr(data, key) if prefix + name not in found)
            raise InputError(f"data.{key}: no file of counts has a column '{lacking}'.")
    return days.join(found)


def _centres(coordinates: Table | None) -> pd.DataFrame:
    """One position per pincode: directories list each of its post offices."""
    if coordinates is None:
        return pd.DataFrame(columns=POSITION, dtype=float)
    return coordinates.frame.groupby(numbers(coordinates.frame["pincode"]))[POSITION].median()


def _with_places(days: pd.DataFrame, places: pd.DataFrame) -> pd.DataFrame:
    values, days = list(days), days.reset_index()
    places = places.assign(pincode=pd.Categorical(places.index.astype(str).str.zfill(6)))
    per_row = places.loc[days["pincode"]].reset_index(drop=True)
    frame = pd.concat([days.drop(columns="pincode"), per_row], axis=1)
    return frame[[*KEY, *LABELS, *values, *POSITION]]


def _with_months_told_once(tables: dict[str, Table]) -> dict[str, Table]:
    months = [
        rows for table in tables.values() for why, rows in table.aside if "whole month" in why
    ]
    if len(months) < 2:
        return tables
    dates = pd.concat(rows["date"] for rows in months)
    told = (
        f"Set aside {len(dates):,} rows holding a whole month's total"
        f" ({fmt.day(dates.min())} to {fmt.day(dates.max())})."
    )
    return {
        name: replace(
            table, repairs=tuple(told if "whole month" in r else r for r in table.repairs)
        )
        for name, table in tables.items()
    }


def _with_copies_told(biometric: Table, days: pd.DataFrame) -> Table:
    """Flag the days that are the same on both sides, and say so if chance cannot explain them."""
    layout, both = LAYOUT.within(days[COUNTS]), days[[*KEY, *COUNTS]].dropna()
    same = both[layout.mirrored(both[COUNTS].to_numpy())]
    suspects = biometric.frame[biometric.frame["date"].isin(same["date"])]
    copies = suspects.reset_index().merge(same[KEY].astype({"pincode": suspects["pincode"].dtype}))
    biometric = biometric.flag(
        biometric.frame.index.isin(copies["row"]), "same counts on both sides, so judged on one"
    )
    # Matching a day with the pincode's previous one shows how often counts agree by chance.
    previous = both[SIDES["demographic"]].groupby(both["pincode"]).shift()
    chance = layout.mirrored(both[SIDES["biometric"]].join(previous).to_numpy()).sum()
    if len(same) <= 2 * chance + 10:
        return biometric
    return biometric.repaired(
        f"Rows of one file seem to be copied into the other: {len(same):,} pincode-days have the"
        f" same counts on both sides, against about {chance:,} by chance. They are judged on one."
    )
