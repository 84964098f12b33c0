"""Tables whose columns have types already: Parquet files and pandas frames.

Each distinct value is written in the one form that the reader takes back exactly.
"""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CellError

from tailwatch.common import limits
from tailwatch.common.params import Frame
from tailwatch.errors import InputError
from tailwatch.tables.grid import Grid, Origin

_EXACT_INTEGERS = 2**53


def read_parquet(file: Path) -> Grid:
    with pq.ParquetFile(file) as parquet:
        limits.enforce_shape(file, parquet.metadata.num_rows, parquet.metadata.num_columns)
        names = [field.name for field in parquet.schema_arrow if not pa.types.is_nested(field.type)]
        table = parquet.read(names)
    # Nullable integers, since a long id beside a blank would be rounded as a float.
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    frame = table.to_pandas(date_as_object=False, types_mapper=exact.get)
    return read_frame(Frame(frame, file.name))


def read_frame(source: Frame) -> Grid:
    frame: pd.DataFrame = source.frame
    limits.enforce_shape(source, *frame.shape)
    levels = enumerate(frame.index.names)
    named = [(n, frame.index.get_level_values(i)) for i, n in levels if n and n not in frame]
    columns = [*named, *frame.items()]
    if not columns:
        raise InputError(f"{source.name} is empty. Export the table again.")
    header = [" ".join(map(as_text, n)) if isinstance(n, tuple) else as_text(n) for n, _ in columns]
    text, native = zip(*(encoded(column) for _, column in columns), strict=True)
    return Grid.of(Origin(source.name), 0, header, text, native)


def as_text(value: Any) -> str:
    match value:
        case str():
            return value
        case float() | np.floating():
            return str(int(value)) if value.is_integer() and -1e21 < value < 1e21 else str(value)
        case datetime():
            return value.isoformat(" ", "seconds")[:19].removesuffix(" 00:00:00")
        case date():
            return value.isoformat()
        case pd.Period():
            return as_text(value.start_time)
        case CellError():
            return value.value
        case bytes():
            return value.decode(errors="backslashreplace")
    return str(value)


def encoded(column: pd.Series | pd.Index) -> tuple[pa.ChunkedArray, bool]:
    """The column as text, and whether it holds numbers, whose decimal mark is beyond doubt."""
    try:
        codes, distinct = column.factorize()
    except (TypeError, pa.ArrowNotImplementedError):  # lists, dicts and error cells
        codes, distinct = column.map(_hashable, na_action="ignore").factorize()
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.categories[distinct.codes]
    texts = _texts(distinct)
    if (blank := codes < 0).any():
        codes, texts = np.where(blank, len(texts), codes), pa.concat_arrays([texts, pa.array([""])])
    native = distinct.dtype.kind == "f" or (
        distinct.dtype == object and any(isinstance(v, float | Decimal) and v % 1 for v in distinct)
    )
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes.astype(np.int32), texts)]), native


def _hashable(value: Any) -> Any:
    return value if isinstance(value, float) else as_text(value)


def _texts(distinct: pd.Index) -> pa.Array:
    """`as_text` of each value, without a Python loop for the usual types."""
    if isinstance(distinct, pd.DatetimeIndex):
        seconds = pa.array(distinct.tz_localize(None).to_numpy().astype("M8[s]"))
        return pc.replace_substring(seconds.cast(pa.string()), " 00:00:00", "")
    if distinct.dtype.kind == "f":
        numbers = distinct.to_numpy()
        whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) <= _EXACT_INTEGERS)
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(whole, digits, pa.array(numbers).cast(pa.string()))
    if distinct.dtype.kind in "iu":
        return pa.array(distinct.to_numpy()).cast(pa.string())
    return pa.array(map(as_text, distinct.tolist()), pa.string())
