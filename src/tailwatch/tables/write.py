"""CSV that is safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

FORMULA_START = r"[=+\-@\t\r]"
_BLOCK_ROWS = 50_000


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the frame as CSV, without its index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    header = ",".join(_field(pd.Series(map(str, frame.columns), dtype="str")))
    columns = [_writable(column) for _, column in frame.items()]
    texts = [column.dictionary for column in columns if isinstance(column, pa.DictionaryArray)]
    is_ascii = header.isascii() and not any(pc.string_is_ascii(t).false_count for t in texts)
    with Path(path).open("wb") as file:
        # Excel assumes a legacy encoding unless UTF-8 announces itself.
        file.write(f"{header}\n".encode("ascii" if is_ascii else "utf-8-sig"))
        for start in range(0, len(frame), _BLOCK_ROWS):
            cells = [column.slice(start, _BLOCK_ROWS).cast(pa.string()) for column in columns]
            lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
            lines = pc.if_else(pc.equal(lines, ""), '""', lines)  # a blank line would be no row
            block = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            file.writelines([block[0].as_buffer(), b"\n"])


def _writable(column: pd.Series) -> pa.Array:
    """Numbers as they are; anything else as its distinct values, each made safe once."""
    column = column.infer_objects()
    if column.dtype.kind in "iuf":
        return pa.table([column], ["numbers"])[0].combine_chunks()
    codes, distinct = column.factorize()
    values = pd.Series(distinct.to_numpy() if column.dtype == "category" else distinct)
    is_text = pd.Series([isinstance(value, str) for value in values], dtype=bool)
    texts = pa.array(_field(values.astype("str"), formula=is_text).tolist(), pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), texts)


def _field(text: pd.Series, formula: pd.Series | bool = True) -> pd.Series:
    text = text.mask(text.str.contains(f"^{FORMULA_START}") & formula, "'" + text)
    # Semicolons and tabs are quoted too: some locales split on them, which would start a new cell.
    return text.mask(text.str.contains('[",;\t\r\n]'), '"' + text.str.replace('"', '""') + '"')
