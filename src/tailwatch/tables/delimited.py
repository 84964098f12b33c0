"""CSV, TSV and their gzipped forms."""

import csv
import gzip
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, tee
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from bs4 import UnicodeDammit

from tailwatch import limits
from tailwatch.errors import InputError
from tailwatch.tables.grid import Grid
from tailwatch.tables.headers import HEADER_SEARCH_ROWS, header_score

_DELIMITERS = ",;\t|"


def read_delimited(file: Path, expected: Collection[str]) -> Grid:
    line_count = _measure(file)
    with _open(file) as stream:
        text = UnicodeDammit(stream.read(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if not text or text.isspace():
        raise InputError(f"{file.name} is empty. Export the table again, with its header row.")
    if "\0" in text[:200]:
        raise InputError(f"{file.name} is not a text table. Save it as CSV, xlsx or Parquet.")
    top = list(islice(io.StringIO(text[: limits.LINE_BYTES], newline=""), HEADER_SEARCH_ROWS))
    delimiter, header_line, header, top_lines = _find_header(top, expected)
    limits.enforce_shape(file, line_count - top_lines, len(header))
    body = text[sum(map(len, top[:top_lines])) :].encode()
    del text

    table = _parse_regular(body, delimiter, len(header), line_count - top_lines)
    if table is None:
        body = _squared(file, body, delimiter, len(header), header_line)
        table = _parse(body, delimiter, len(header), multiline=True)
    del body
    return Grid.of(file, header_line, header, table.columns, delimiter=delimiter)


def _open(file: Path) -> io.BufferedIOBase:
    return gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb")


def _measure(file: Path) -> int:
    """Count the lines in constant memory, stopping as soon as a limit is passed."""
    limits.enforce(file, file.stat().st_size, limits.FILE_BYTES, "bytes")
    size = lines = 0
    unfinished = False
    with _open(file) as stream:
        while block := stream.read(limits.LINE_BYTES + 1):
            breaks = int((np.frombuffer(block, np.uint8) == ord("\n")).sum()) or block.count(b"\r")
            size, lines, unfinished = size + len(block), lines + breaks, block[-1] != ord("\n")
            limits.enforce(file, size, limits.FILE_BYTES, "bytes unpacked")
            limits.enforce(file, lines - HEADER_SEARCH_ROWS, limits.ROWS, "rows")
            limits.enforce(file, 0 if breaks else len(block), limits.LINE_BYTES, "bytes in a row")
    return lines + unfinished


def _find_header(top: list[str], expected: Collection[str]) -> tuple[str, int, list[str], int]:
    """The delimiter, the header's row number, its cells, and the lines up to its end."""
    candidates = []
    for delimiter in _DELIMITERS:
        records = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):  # a stray quote under the header is reported with its row later
            for number, cells in enumerate(records, start=1):
                candidates.append((delimiter, number, cells, records.line_num))
    if not candidates:
        raise csv.Error("the first row never ends; look for a stray quote")
    return max(candidates, key=lambda found: (header_score(found[2], expected), len(found[2]) > 0))


def _parse_regular(body: bytes, delimiter: str, width: int, lines: int) -> pa.Table | None:
    """The table, when every line is one complete row: the usual and the fast case."""
    if b'"' in body and f'{delimiter} "'.encode() in body:
        return None
    try:
        table = _parse(body, delimiter, width, multiline=False)
    except pa.ArrowInvalid:
        return None
    return table if table.num_rows == lines else None


def _parse(body: bytes, delimiter: str, width: int, *, multiline: bool) -> pa.Table:
    names = [str(position) for position in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(body or b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, block_size=4 * limits.LINE_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=multiline, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )


def _squared(file: Path, body: bytes, delimiter: str, width: int, header_line: int) -> bytes:
    """The same rows, each with as many cells as the header."""
    squared = io.StringIO()
    rows = _full_rows(file, body, delimiter, width, header_line)
    csv.writer(squared, delimiter=delimiter).writerows(rows)
    return squared.getvalue().encode()


def _full_rows(
    file: Path, body: bytes, delimiter: str, width: int, header_line: int
) -> Iterator[list[str]]:
    source, echo = tee(io.TextIOWrapper(io.BytesIO(body), encoding="utf-8", newline=""))
    records = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    line, consumed = header_line + 1, 0
    try:
        for cells in records:
            typed = list(islice(echo, records.line_num - consumed))
            if len(typed) > 1:
                # A cell may hold line breaks, but only inside quotes that close properly.
                next(csv.reader(typed, records.dialect, strict=True))
            if len(cells) > width and any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"{file.name}, row {line}: {len(cells)} cells under {width} headers. "
                    f"Put quotes around any value that contains {delimiter!r}."
                )
            yield cells[:width] + [""] * (width - len(cells))
            line, consumed = line + 1, records.line_num
    except csv.Error:
        raise InputError(
            f'{file.name}, row {line}: a quote (") opens and runs on into the next rows. '
            "Close or remove it."
        ) from None
