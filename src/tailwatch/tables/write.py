"""CSV that is safe to open in a spreadsheet."""

import codecs
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """The frame as CSV, without its index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.

    >>> print(csv_bytes(pd.DataFrame({"name": ["=1+1"], "change": [-2.5]})).decode(), end="")
    name,change
    '=1+1,-2.5
    """
    columns = [_as_text(frame.iloc[:, position]) for position in range(frame.shape[1])]
    header = ",".join(_field(pd.Series(map(str, frame.columns), dtype="str")))
    lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
    body = "\n".join([header, *(line or '""' for line in lines.to_pylist()), ""])
    # Excel assumes a legacy encoding unless UTF-8 announces itself.
    return (b"" if body.isascii() else codecs.BOM_UTF8) + body.encode()


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write `csv_bytes(frame)` to the path."""
    Path(path).write_bytes(csv_bytes(frame))


def _as_text(column: pd.Series) -> pa.Array:
    if column.dtype == object:
        column = column.infer_objects()
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return pa.array(column).cast(pa.string())
    codes, distinct = pd.factorize(column)
    values = pd.Series(distinct)
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(values.cat.categories.dtype)
    text = values.astype("str")
    guarded = _field(text, formula=values.map(lambda value: isinstance(value, str)).astype(bool))
    return pa.array(guarded.tolist(), pa.string()).take(np.ma.masked_less(codes, 0))


def _field(text: pd.Series, formula: pd.Series | bool = True) -> pd.Series:
    text = text.mask(text.str.contains(r"^[=+\-@\t\r]") & formula, "'" + text)
    # Semicolons and tabs are quoted too: some locales split on them, which would start a new cell.
    return text.mask(text.str.contains('[",;\t\r\n]'), '"' + text.str.replace('"', '""') + '"')
