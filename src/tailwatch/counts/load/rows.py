"""Reading the log, and telling what one of its rows is: a period's totals, or an event."""

import numpy as np
import pandas as pd

from tailwatch.anomalies.load import position_columns
from tailwatch.counts.params import Data
from tailwatch.errors import InputError
from tailwatch.tables import Column, Table, read_table
from tailwatch.tables.headers import fold

_UNIT = Column(
    "unit",
    "id",
    key=True,
    hints=("branch", "store", "site", "station", "sensor", "host", "location", "pincode", "shop"),
)
INPUTS: dict[str, tuple[Column, ...]] = {
    "counts": (
        Column("date", "time", key=True, hints=("day", "week", "month", "timestamp", "time")),
        _UNIT,
        Column("group", "category", hints=("region", "district", "area", "state")),
        *position_columns(key=False),
    ),
    "coordinates": (_UNIT, *position_columns(key=True)),
}
KNOWN = [column.name for column in INPUTS["counts"]]
# Shares of the unit-days, beyond which several rows are the rule rather than a slip.
_THRICE, _TWICE = 0.02, 0.1
_MOSTLY_DISTINCT = 0.8


def read(data: Data, measures: list[str], like: Table | None = None) -> Table:
    columns = [*INPUTS["counts"], *(Column(name, "number", required=True) for name in measures)]
    return read_table(data.counts, columns, data, own=True, like=like)


def with_others(data: Data, table: Table) -> pd.DataFrame:
    """For the table's rows, the columns that it ignored."""
    wanted = set(map(fold, table.ignored))
    if not wanted:
        return table.frame[[]]
    whole = read_table(
        data.counts,
        INPUTS["counts"],
        data,
        others=lambda header: fold(header) in wanted,
        also_known=data.columns,
    )
    return whole.frame[list(whole.inferred)].reindex(table.frame.index)


def evident_measures(data: Data) -> list[str]:
    """Where none are named: the columns of whole numbers, if rows are totals, and else none."""
    if data.rows == "events":
        return []
    table = read(data, [])
    others = with_others(data, table)
    numbers = others.select_dtypes("number")
    if named := [name for name in numbers if fold(name) in ("count", "counts")]:
        return named
    distinct = table.frame.join(others.add_prefix("other_")).drop_duplicates().index
    if data.rows is None and (_rows_per_day(table, distinct) > 1).mean() > _TWICE:
        return []
    units = table.frame["unit"]
    whole = [
        name
        for name, values in numbers.items()
        if not (values % 1 > 0).any()
        and values.groupby(units).nunique().max() > 1
        and not (values.is_unique and values.max() - values.min() < 2 * len(values))
        and fold(str(name)) not in ("year", "month", "week", "day", "hour", "weekday")
    ]
    filled = len(units) / (units.nunique() * table.frame["date"].dt.normalize().nunique())
    if (data.rows == "totals" and not whole) or (data.rows is None and whole and filled < 0.5):
        raise InputError(
            f"{table.sources[0].name}: cannot tell what to count. Name the columns of counts under"
            " data.measures, or set 'rows: events' under data to count the rows themselves."
        )
    return [str(name) for name in whole]


def are_events(table: Table, others: pd.DataFrame, measures: list[str]) -> bool:
    """Whether one file's rows for a unit and day are parts to add up, rather than repeats."""
    frame = table.frame
    distinct = frame.join(others.add_prefix("other_")).drop_duplicates()
    described = distinct.drop(columns=measures).drop_duplicates().index
    return bool(
        (frame[measures].nunique() == 1).all()
        or (_rows_per_day(table, frame.index) > 3).mean() > _THRICE
        or (_rows_per_day(table, distinct.index) > 2).mean() > _THRICE
        or (_rows_per_day(table, described) > 1).mean() > _TWICE
    )


def event_ids(table: Table, others: pd.DataFrame) -> np.ndarray:
    """A number for each row from the columns that tell events apart; 0 where there are none."""
    different = len(table.frame.join(others.add_prefix("other_")).drop_duplicates())
    ids = others.loc[:, others.nunique() >= _MOSTLY_DISTINCT * different]
    if ids.columns.empty:
        return np.zeros(len(others), np.uint64)
    return pd.util.hash_pandas_object(ids, index=False).to_numpy()


def _rows_per_day(table: Table, rows: pd.Index) -> pd.Series:
    frame = table.frame.loc[rows]
    keys = [frame["unit"], frame["date"].dt.normalize(), table.file_of(rows)]
    return frame.groupby(
        keys + [frame[name] for name in ["group"] if name in frame], dropna=False
    ).size()
