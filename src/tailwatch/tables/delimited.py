"""CSV, TSV and their gzipped forms."""

import csv
import gzip
import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, tee
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4 import UnicodeDammit

from tailwatch import limits
from tailwatch.errors import InputError
from tailwatch.tables.grid import TEXT, Grid, Origin
from tailwatch.tables.headers import HEADER_SEARCH_ROWS, header_score

_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class _Header:
    cells: list[str]
    delimiter: str
    row: int
    last_line: int


def read_delimited(file: Path, expected: Collection[str]) -> Grid:
    line_count, sample = _measure(file)
    encoding = UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252"]).original_encoding
    with _open(file, "rt", encoding=encoding, newline="") as lines:
        header = _find_header(file, list(islice(lines, HEADER_SEARCH_ROWS)), expected)
    rows = line_count - header.last_line
    limits.enforce_shape(file, rows, len(header.cells))

    table = _parse_regular(file, header, rows, str(encoding))
    if table is None:
        squared = io.StringIO(newline="")
        with _open(file, "rt", encoding=encoding, newline="") as lines:
            body = _full_rows(file, islice(lines, header.last_line, None), header)
            csv.writer(squared, delimiter=header.delimiter).writerows(body)
        table = _parse(
            pa.BufferReader(squared.getvalue().encode() or b"\n"), header, multiline=True
        )
    return Grid.of(
        Origin(file.name, delimiter=header.delimiter), header.row, header.cells, table.columns
    )


def _is_gzipped(file: Path) -> bool:
    return file.suffix.lower() == ".gz"


def _open(file: Path, mode: str, **text: Any) -> Any:
    return (gzip.open if _is_gzipped(file) else open)(file, mode, **text)


def _measure(file: Path) -> tuple[int, bytes]:
    """The number of lines, and the first block that is not plain ASCII.

    Memory stays constant, and reading stops as soon as a limit is passed.
    """
    limits.enforce(file, file.stat().st_size, limits.FILE_BYTES, "bytes")
    size, lines, unfinished, sample = 0, 0, False, b"\n"
    with _open(file, "rb") as stream:
        while block := stream.read(limits.LINE_BYTES + 1) + stream.readline(limits.LINE_BYTES):
            feeds = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            breaks = int(feeds) or block.count(b"\r")
            size, lines, unfinished = size + len(block), lines + breaks, block[-1] not in b"\r\n\0"
            limits.enforce(file, size, limits.FILE_BYTES, "bytes unpacked")
            limits.enforce(file, lines - HEADER_SEARCH_ROWS, limits.ROWS, "rows")
            limits.enforce(file, 0 if breaks else len(block), limits.LINE_BYTES, "bytes in a row")
            if len(sample) == 1 and not block.isascii():
                sample = block + b"\0" * (len(block) % 2)  # never half a UTF-16 character
    return lines + unfinished, sample


def _find_header(file: Path, top: list[str], expected: Collection[str]) -> _Header:
    top[:1] = [line.removeprefix("\ufeff") for line in top[:1]]
    if not "".join(top).strip():
        raise InputError(f"{file.name} is empty. Export the table again, with its header row.")
    if "\0" in top[0]:
        raise InputError(f"{file.name} is not a text table. Save it as CSV, xlsx or Parquet.")
    candidates = []
    for delimiter in (mark for mark in _DELIMITERS if mark == "," or mark in "".join(top)):
        records = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):  # a stray quote under the header is reported with its row later
            for row, cells in enumerate(records, start=1):
                candidates += [_Header(cells, delimiter, row, records.line_num)] if cells else []
    if not candidates:
        raise csv.Error("the first row never ends; look for a stray quote")
    return max(candidates, key=lambda header: header_score(header.cells, expected))


def _parse_regular(file: Path, header: _Header, rows: int, encoding: str) -> pa.Table | None:
    """The table, when every line is one complete row: the usual and the fast case."""
    compression = "gzip" if _is_gzipped(file) else None
    try:
        with pa.input_stream(file, compression) as stream:
            table = _parse(stream, header, skip_rows=header.last_line, encoding=encoding)
        texts = [chunk.dictionary for column in table.columns for chunk in column.chunks]
        distinct = pa.chunked_array(texts, pa.string())
        distinct.validate(full=True)  # the UTF-8 check, once for each text and not for each cell
    except pa.ArrowInvalid:
        return None
    spaced = pc.any(pc.starts_with(distinct, ' "')).as_py()  # Arrow takes this quote for text
    return table if table.num_rows == rows and not spaced else None


def _parse(
    stream: pa.NativeFile, header: _Header, multiline: bool = False, **source: Any
) -> pa.Table:
    names = [str(position) for position in range(len(header.cells))]
    return pyarrow.csv.read_csv(
        stream,
        pyarrow.csv.ReadOptions(column_names=names, block_size=2 * limits.LINE_BYTES, **source),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter, newlines_in_values=multiline, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
    )


def _full_rows(file: Path, lines: Iterable[str], header: _Header) -> Iterator[list[str]]:
    """The rows under the header, each with as many cells as it has."""
    source, echo = tee(lines)
    records = csv.reader(source, delimiter=header.delimiter, skipinitialspace=True)
    width, row, consumed = len(header.cells), header.row + 1, 0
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
