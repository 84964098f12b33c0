"""CSV that is safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

FORMULA_START = r"[=+\-@\t\r]"
_BLOCK_ROWS = 50_000
_EMPTY = '""'  # a row of one missing value, which would otherwise be a blank line


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the frame as CSV, without its index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    header, columns = _header(frame), [_writable(column) for _, column in frame.items()]
    texts = [column.dictionary for column in columns if isinstance(column, pa.DictionaryArray)]
    is_ascii = header.isascii() and not any(pc.string_is_ascii(t).false_count for t in texts)
    # Excel assumes a legacy encoding unless UTF-8 announces itself.
    with Path(path).open("w", encoding="ascii" if is_ascii else "utf-8-sig", newline="") as file:
        file.write(f"{header}\n")
        for start in range(0, len(frame), _BLOCK_ROWS):
            lines = _lines([column.slice(start, _BLOCK_ROWS) for column in columns])
            file.write("\n".join([*lines, ""]))


def csv_lines(frame: pd.DataFrame) -> list[str]:
    """The header, then each row, as `write_csv` writes them.

    >>> csv_lines(pd.DataFrame({"name": ["=1+1"], "change": [-2.5]}))
    ['name,change', "'=1+1,-2.5"]
    """
    return [_header(frame), *_lines([_writable(column) for _, column in frame.items()])]


def _header(frame: pd.DataFrame) -> str:
    return ",".join(_field(pd.Series(map(str, frame.columns), dtype="str")))


def _lines(columns: list[pa.Array]) -> list[str]:
    cells = [column.cast(pa.string()) for column in columns]
    lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    return [line or _EMPTY for line in lines.to_pylist()]


def _writable(column: pd.Series) -> pa.Array:
    """Numbers as they are; anything else as its distinct values, each made safe once."""
    if column.dtype == object:
        column = column.infer_objects()
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return pa.array(column)
    codes, distinct = pd.factorize(column)
    values = pd.Series(distinct)
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(values.cat.categories.dtype)
    is_text = pd.Series([isinstance(value, str) for value in values], dtype=bool)
    texts = pa.array(_field(values.astype("str"), formula=is_text).tolist(), pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), texts)


def _field(text: pd.Series, formula: pd.Series | bool = True) -> pd.Series:
    text = text.mask(text.str.contains(f"^{FORMULA_START}") & formula, "'" + text)
    # Semicolons and tabs are quoted too: some locales split on them, which would start a new cell.
    return text.mask(text.str.contains('[",;\t\r\n]'), '"' + text.str.replace('"', '""') + '"')
