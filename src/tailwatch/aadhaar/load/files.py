"""Reading one of the published tables."""

import numpy as np
import pandas as pd

from tailwatch.aadhaar.load.places import KEY, LABELS
from tailwatch.aadhaar.params import FAMILIES, Data
from tailwatch.anomalies.load import on_the_map, position_columns, without_months
from tailwatch.anomalies.training import FEWEST_DAYS
from tailwatch.errors import InputError
from tailwatch.tables import Column, Table, breaks, read_table
from tailwatch.tables.headers import fold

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
        name: (*_PLACE, *(Column(count, "count", required=True) for count in counts))
        for name, counts in FAMILIES.items()
    },
    "coordinates": (_PINCODE, *position_columns(key=True)),
}
_KNOWN = [column.name for columns in INPUTS.values() for column in columns]
_LARGEST_COUNT = 1e9


def read_counts(name: str, data: Data, earlier: Table | None) -> Table:
    """One input's daily rows, each once. Any of `data.features` that it has are in its frame."""
    files, counts, features = getattr(data, name), FAMILIES[name], set(map(fold, data.features))
    try:
        table = read_table(
            files,
            INPUTS[name],
            data.model_copy(update={"features": ()}),
            own=True,
            others=(lambda header: fold(header) in features) if features else False,
            like=earlier,
            also_known=_KNOWN,
            may_lack_mapped=bool(data.carry),
        )
    except InputError:
        _refuse_other_kinds(name, files)
        raise
    table.refuse_merged(*counts)
    for count in counts:
        too_large = table.frame[count] > _LARGEST_COUNT
        table.refuse(too_large, count, "is more than a billion", "Correct it")
    table = table.set_aside(table.frame[counts].isna().all(axis=1), "no counts")
    table = breaks.repeated_counts(
        _with_pincodes(table), counts, unit="pincode", time="date", labels=LABELS
    )
    # Files for different regions turned daily at different times.
    table = without_months(table, earlier, counts, KEY[1], lambda codes: numbers(codes) // 1000)
    if table.frame.empty:
        raise InputError(
            f"{table.sources[0].name}: too little history. No row is a day's count, as opposed to"
            f" a total for a whole month, but at least {FEWEST_DAYS} days of counts are needed."
            f" Give files with daily rows under data.{name}."
        )
    return breaks.lone_dates(table, "date")


def read_coordinates(data: Data) -> Table:
    table = read_table(data.coordinates or (), INPUTS["coordinates"], data, also_known=_KNOWN)
    return on_the_map(_with_pincodes(table))


def numbers(pincodes: pd.Series) -> np.ndarray:
    labels = pincodes.astype("category").cat
    return pd.to_numeric(labels.categories, errors="coerce").fillna(0).to_numpy(int)[labels.codes]


def _refuse_other_kinds(name: str, files: tuple) -> None:
    """Say so when a file that failed to read is simply another of the published tables."""
    for file in (file for file in files if not _has_columns(file, FAMILIES[name])):
        for kind, counts in FAMILIES.items():
            if kind != name and _has_columns(file, counts[:2]):
                raise InputError(
                    f"{file.name}: this is {kind} data (its header row has"
                    f" {' and '.join(counts[:2])}), but data.{name} needs"
                    f" {' and '.join(FAMILIES[name])}. Name it under data.{kind}."
                ) from None


def _has_columns(file: str, names: list[str]) -> bool:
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
