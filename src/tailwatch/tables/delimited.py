"""CSV, TSV and their gzipped forms."""

import codecs
import csv
import gzip
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice, tee
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tailwatch.common import limits
from tailwatch.errors import InputError
from tailwatch.tables.headers import SEARCH_ROWS, Heading, Sought, find_heading, fold
from tailwatch.tables.sheet import Origin, Sheet

_DELIMITERS = ",;\t|"
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1256"),
    *("cp932", "euc-jp", "cp949", "gb18030", "big5"),
]
# The text between separators and digits, except where those are bytes of a longer character.
_WORDS = re.compile(rb'(?:[\x80-\xff](?:\||\d[\x81-\xfe]\d)?|[^\d,;\t|"\r\n])+')
_UTF8 = {"ascii": "utf8", "utf-8-sig": "utf8"}  # which Arrow reads without recoding
_ESCAPED_QUOTE = re.compile(rb'\\"(?:[^",;\t|\r\n]|"(?:[,;\t|\r\n]|$))')
_ROWS_THAT_SHOW_A_LAYOUT = 5
_TEXT = pa.dictionary(pa.int32(), pa.string())


class _Header(NamedTuple):
    heading: Heading
    width: int
    delimiter: str
    last_line: int
    rows_under: list[list[str]]


def read_delimited(file: Path, sought: Sought, encoding: str | None) -> Sheet:
    line_count, sample, escaped = _measure(file)
    encoding = codecs.lookup(encoding or _encoding(sample)).name
    with _open(file, "rt", encoding=encoding, newline="") as lines:
        header = _find_header(file, list(islice(lines, SEARCH_ROWS)), sought.names)
    _refuse_odd_layouts(file, header, sought)
    rows = line_count - header.last_line
    limits.enforce_shape(file, rows, header.width)

    table = None if escaped else _parse_regular(file, header, rows, encoding)
    if table is None:
        squared = io.StringIO(newline="")
        with _open(file, "rt", encoding=encoding, newline="") as lines:
            body = _full_rows(file, islice(lines, header.last_line, None), header)
            csv.writer(squared, delimiter=header.delimiter).writerows(body)
        text = pa.BufferReader(squared.getvalue().encode() or b"\n")
        table = _parse(text, header, multiline=True)
    origin = Origin(file.name, None, encoding, header.delimiter, header.heading.title)
    return Sheet.of(origin, header.heading.row, header.heading.names, table.columns)


def _encoding(sample: bytes) -> str:
    """chardet is swamped by ASCII, so it is given only the cells that hold something else."""
    if not (sample.isascii() or b"\0" in sample):  # UTF-16 and -32 cannot be cut at single bytes
        cells = (cell.strip() for cell in _WORDS.findall(sample) if not cell.isascii())
        sample = b",".join(dict.fromkeys(cells))
    found = chardet.detect(sample, include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"  # none for a binary file, which its header refuses


def _compression(file: Path) -> str | None:
    with file.open("rb") as stream:
        return "gzip" if stream.read(2) == b"\x1f\x8b" else None


def _open(file: Path, mode: str, **text: Any) -> Any:
    return (gzip.open if _compression(file) else open)(file, mode, **text)


def _measure(file: Path) -> tuple[int, bytes, bool]:
    """The number of lines, the first block that is not plain ASCII, and whether a quote is escaped.

    Memory stays constant, and reading stops as soon as a limit is passed.
    """
    limits.enforce(file, file.stat().st_size, limits.FILE_BYTES, "bytes")
    size, lines, unfinished, sample, escaped = 0, 0, False, b"", False
    with _open(file, "rb") as stream:
        while block := stream.read(limits.LINE_BYTES + 1) + stream.readline(limits.LINE_BYTES):
            feeds = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            breaks = int(feeds) or block.count(b"\r")
            size, lines, unfinished = size + len(block), lines + breaks, block[-1] not in b"\r\n\0"
            limits.enforce(file, size, limits.FILE_BYTES, "bytes unpacked")
            limits.enforce(file, lines - SEARCH_ROWS, limits.ROWS, "rows")
            limits.enforce(file, 0 if breaks else len(block), limits.LINE_BYTES, "bytes in a row")
            escaped = escaped or (b"\\" in block and bool(_ESCAPED_QUOTE.search(block)))
            if not sample or (sample.isascii() and not block.isascii()):
                sample = block
    return lines + unfinished, sample, escaped


def _find_header(file: Path, top: list[str], expected: Collection[str]) -> _Header:
    top[:1] = [line.removeprefix("\ufeff") for line in top[:1]]
    if not "".join(top).strip():
        raise InputError(f"{file.name} is empty. Export the table again, with its header row.")
    if "\0" in top[0]:
        raise InputError(f"{file.name} is not a text table. Save it as CSV, xlsx or Parquet.")
    candidates = []
    for delimiter in (mark for mark in _DELIMITERS if mark == "," or mark in "".join(top)):
        records = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        rows, last_lines = [], []
        with suppress(csv.Error):  # a stray quote under the header is reported with its row later
            for cells in records:
                rows.append(cells)
                last_lines.append(records.line_num)
        if any(rows):
            found = find_heading(rows, expected)
            under = [cells for cells in rows[found.row :] if cells]
            last_line = last_lines[found.row - 1]
            candidates.append(_Header(found, len(found.names), delimiter, last_line, under))
    if not candidates:
        raise csv.Error("the first row never ends; look for a stray quote")
    return max(candidates, key=lambda header: header.heading.score)


def _refuse_odd_layouts(file: Path, header: _Header, sought: Sought) -> None:
    """Faults of the whole file, which would otherwise show as a fault of its first cell."""
    first, *rest = header.heading.names
    inside = sum(name in fold(first) for name in sought.names)
    if not rest and not header.heading.score[0] and inside >= min(len(sought.names), 2) > 0:
        raise InputError(
            f"{file.name} has no separator that is known: '{first[:60]}' is read as one header. "
            "Separate the columns by commas, semicolons, tabs or bars."
        )
    rows = header.rows_under
    overlong = all(len(cells) == header.width + 1 for cells in rows) and any(r[-1] for r in rows)
    if overlong and len(rows) >= _ROWS_THAT_SHOW_A_LAYOUT:
        raise InputError(
            f"{file.name}: the header is one cell short of every row under it. R's write.table "
            "does that: use row.names = FALSE, or add a name at the start of the header. Otherwise "
            f"put quotes around the values that contain {header.delimiter!r}."
        )


def _parse_regular(file: Path, header: _Header, rows: int, encoding: str) -> pa.Table | None:
    """The table, when every line is one complete row: the usual and the fast case."""
    encoding = _UTF8.get(encoding, encoding)
    try:
        with pa.input_stream(file, _compression(file)) as stream:
            table = _parse(stream, header, skip_rows=header.last_line, encoding=encoding)
        texts = [chunk.dictionary for column in table.columns for chunk in column.chunks]
        distinct = pa.chunked_array(texts, pa.string())
        distinct.validate(full=True)  # the UTF-8 check, once for each text and not for each cell
    except pa.ArrowInvalid:
        return None
    spaced = pc.any(pc.starts_with(distinct, ' "')).as_py()  # Arrow takes this quote for text
    return table if table.num_rows == rows and not spaced else None


def _parse(data: Any, header: _Header, multiline: bool = False, **source: Any) -> pa.Table:
    names = [str(position) for position in range(header.width)]
    return pyarrow.csv.read_csv(
        data,
        pyarrow.csv.ReadOptions(column_names=names, block_size=2 * limits.LINE_BYTES, **source),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter, newlines_in_values=multiline, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, _TEXT), check_utf8=False),
    )


def _full_rows(file: Path, lines: Iterable[str], header: _Header) -> Iterator[list[str]]:
    """The rows under the header, each with as many cells as it has."""
    source, echo = tee(_with_doubled_quotes(line, header.delimiter) for line in lines)
    records = csv.reader(source, delimiter=header.delimiter, skipinitialspace=True)
    width, row, consumed = header.width, header.heading.row + 1, 0
    try:
        for cells in records:
            typed = list(islice(echo, records.line_num - consumed))
            if len(typed) > 1:
                # A cell may hold line breaks, but only inside quotes that close properly.
                next(csv.reader(typed, records.dialect, strict=True))
            if len(cells) > width and any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"{file.name}, row {row}: {len(cells)} cells under {width} headers. "
                    f"Put quotes around any value that contains {header.delimiter!r}."
                )
            yield cells[:width] + [""] * (width - len(cells))
            row, consumed = row + 1, records.line_num
    except csv.Error:
        raise InputError(
            f'{file.name}, row {row}: a quote (") opens and runs on into the next rows. '
            "Close or remove it."
        ) from None


def _with_doubled_quotes(line: str, delimiter: str) -> str:
    """A line that only makes sense if a backslash escapes its quotes, in the usual form."""
    for form in (line, line.replace('\\"', '""')) if '\\"' in line else ():
        with suppress(csv.Error):
            next(csv.reader([form], delimiter=delimiter, skipinitialspace=True, strict=True))
            return form
    return line
