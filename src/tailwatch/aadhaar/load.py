"""From the published files to one row per pincode and day."""

from pathlib import Path

import numpy as np
import pandas as pd

from tailwatch.aadhaar import notes, simulate
from tailwatch.aadhaar.counts import COUNTS, COVERAGE, KEY, SIDES, mirrored
from tailwatch.aadhaar.monthly import monthly_rows
from tailwatch.aadhaar.params import Data, Params
from tailwatch.aadhaar.places import LABELS, coverage, homes
from tailwatch.aadhaar.training import FEWEST_DAYS, training_end
from tailwatch.errors import InputError
from tailwatch.tables import Column, Dataset, Table, given_or_simulated, read_table

_PINCODE = Column(
    "pincode",
    "pincode",
    key=True,
    aliases=("pin", "pin_code"),
    hints=("postcode", "postal_code", "zip"),
)
_PLACE = (
    Column("date", "date", key=True, hints=("day",)),
    Column("state", "text", aliases=("state_name",)),
    Column("district", "text", aliases=("district_name",)),
    _PINCODE,
)
INPUTS: dict[str, tuple[Column, ...]] = {
    **{
        side: (*_PLACE, *(Column(count, "count", required=True) for count in counts))
        for side, counts in SIDES.items()
    },
    "coordinates": (
        _PINCODE,
        Column("latitude", "number", key=True, aliases=("lat",)),
        Column("longitude", "number", key=True, aliases=("lon", "lng", "long")),
    ),
}
_KNOWN = [column.name for columns in INPUTS.values() for column in columns]
_KINDS_OF_FILE = {**SIDES, "enrolment": ["age_0_5", "age_5_17"]}
# More clashes than this are two downloads mixed, not a place listed twice.
_CLASHES_TOLERATED = 0.01
_LARGEST_COUNT = 1e9


def load(params: Params) -> Dataset:
    """Read, clean and join the inputs. The frame is sorted by date, then pincode."""
    with given_or_simulated(params, simulate.write) as data:
        sides = {side: _read_side(side, data) for side in SIDES if getattr(data, side)}
        located = {"coordinates": _read_coordinates(data)} if data.coordinates else {}
    listings = {side: _listings(table, side) for side, table in sides.items()}
    days = _joined(listings)
    end = training_end(days, params.train_until)
    places = homes(list(listings.values()), end).join(_centres(located.get("coordinates")))

    copies = pd.MultiIndex.from_frame(days.loc[mirrored(days[COUNTS]), KEY])
    if len(copies):
        rows = pd.MultiIndex.from_frame(listings["biometric"][KEY]).isin(copies)
        sides["biometric"] = sides["biometric"].flag(
            rows, "same counts on both sides, so judged on one"
        )
    return Dataset(
        frame=_with_places(days, places),
        tables=sides | located,
        simulated=params.data is None,
        period=(days["date"].min(), days["date"].max()),
        notes=(*notes.on_calendar(days, end), *notes.on_places(list(listings.values()), places)),
    )


def _read_side(side: str, data: Data) -> Table:
    files, counts = getattr(data, side), SIDES[side]
    try:
        table = read_table(files, INPUTS[side], data, also_known=_KNOWN)
    except InputError:
        _refuse_other_kinds(side, files)
        raise
    for count in counts:
        too_large = table.frame[count] > _LARGEST_COUNT
        table.refuse(too_large, count, "is more than a billion updates", "Correct it")
    table = table.set_aside(table.frame[counts].isna().all(axis=1), "no counts")
    table = _with_pincodes(table)
    table = table.set_aside(table.frame.duplicated(), "exact duplicate")

    keys = [name for name in (*KEY, *LABELS) if name in table.frame]
    clashes = table.frame.duplicated(keys, keep=False)
    if len(keys) > len(KEY):
        if clashes.mean() > _CLASHES_TOLERATED:
            table.unique_by(keys)
        table = table.flag(clashes, "listed twice with different counts, which were added")
    table = table.set_aside(monthly_rows(_listings(table, side)), "total for a whole month")
    if table.frame.empty:
        raise InputError(
            f"{table.sources[0].name}: too little history. Every row is dated the 1st and is a"
            f" total for a whole month, but at least {FEWEST_DAYS} days of daily counts are needed."
            f" Give files with daily rows under data.{side}."
        )
    return table


def _refuse_other_kinds(side: str, files: tuple[Path, ...]) -> None:
    """Say so when a file that failed to read is simply another of the published tables."""
    for file in files:
        if _has_columns(file, SIDES[side]):
            continue
        for kind, names in _KINDS_OF_FILE.items():
            if kind != side and _has_columns(file, names):
                remedy = (
                    f"Name it under data.{kind}"
                    if kind in SIDES
                    else (
                        f"Enrolments are new identities, not updates: give the {side} update file"
                    )
                )
                raise InputError(
                    f"{file.name}: this is {kind} data (its header row has {' and '.join(names)}),"
                    f" but data.{side} needs {' and '.join(SIDES[side])}. {remedy}."
                ) from None


def _has_columns(file: Path, names: list[str]) -> bool:
    try:
        read_table([file], [Column(name, "text", required=True) for name in names])
    except InputError:
        return False
    return True


def _with_pincodes(table: Table) -> Table:
    junk = ~table.frame["pincode"].str.fullmatch("[0-9]{6}").astype(bool)
    if junk.all():
        table.refuse(junk, "pincode", "no pincode has six digits", "Map the right column")
    return table.set_aside(junk, "pincode is not six digits")


def _numbers(pincodes: pd.Series) -> np.ndarray:
    pincodes = pincodes.cat.remove_unused_categories()
    return pincodes.cat.categories.astype(int).to_numpy()[pincodes.cat.codes]


def _listings(table: Table, side: str) -> pd.DataFrame:
    """The side's rows with a `total`, both labels, and pincodes as numbers, which join quickly."""
    rows = table.frame.reindex(columns=[*KEY, *LABELS, *SIDES[side]])
    total = np.nansum(rows[SIDES[side]].to_numpy(), axis=1)
    return rows.assign(pincode=_numbers(rows["pincode"]), total=total)


def _joined(listings: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Both sides' counts and coverage, by date and pincode."""
    totals = [rows.groupby(KEY)[SIDES[side]].sum(min_count=1) for side, rows in listings.items()]
    days = pd.concat(totals, axis=1).sort_index().reindex(columns=COUNTS)
    for side, column in zip(SIDES, COVERAGE, strict=True):
        days[column] = coverage(listings[side]) if side in listings else np.nan
    return days.fillna(dict.fromkeys(COVERAGE, 1)).reset_index()


def _read_coordinates(data: Data) -> Table:
    table = _with_pincodes(
        read_table(data.coordinates or (), INPUTS["coordinates"], data, also_known=_KNOWN)
    )
    north, east = table.frame["latitude"].abs(), table.frame["longitude"].abs()
    nowhere = (north > 90) | (east > 180) | (north + east == 0)
    return table.set_aside(nowhere, "not a position on the map")


def _centres(coordinates: Table | None) -> pd.DataFrame:
    """One position per pincode: directories list each of its post offices."""
    columns = ["latitude", "longitude"]
    if coordinates is None:
        return pd.DataFrame(columns=columns, dtype=float)
    return coordinates.frame.groupby(_numbers(coordinates.frame["pincode"]))[columns].median()


def _with_places(days: pd.DataFrame, places: pd.DataFrame) -> pd.DataFrame:
    places = places.assign(pincode=pd.Categorical(places.index.astype(str).str.zfill(6)))
    per_row = places.loc[days["pincode"]].reset_index(drop=True)
    frame = pd.concat([days.drop(columns="pincode"), per_row], axis=1)
    return frame[[*KEY, *LABELS, *COUNTS, *COVERAGE, "latitude", "longitude"]]
