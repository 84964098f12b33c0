"""Open a file of any supported format as sheets of text. Its content tells which, not its name."""

import codecs
import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from python_calamine import CalamineError, PasswordError

from tailwatch.common import limits
from tailwatch.common.params import DataSection, Frame
from tailwatch.errors import InputError
from tailwatch.tables.headers import SEARCH_ROWS, Heading, Sought, find_heading, fold
from tailwatch.tables.sheet import Origin, Sheet, as_text
from tailwatch.tables.workbook import is_workbook, read_workbook

_BINARY_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".ods", ".parquet", ".pq")
_ARCHIVE = "an archive. Unpack it, and name the table inside"
_OTHER_FORMATS = {
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar\b": _ARCHIVE,
    rb"(?i:<(?:!doctype|!--|html|table|meta|head|body|div|style)\b|mime-version:)": (
        "a web page (HTML), whatever its name says. Open it in Excel and save it as xlsx"
    ),
    rb"<\?xml": "an XML document. Open it in Excel and save it as xlsx",
    rb'\[\s*[\[{]|\{\s*"': "JSON. Convert it to CSV, or pass a pandas frame from Python",
    rb"%PDF": "a PDF document. Ask for its table as CSV or xlsx",
}
# What the libraries raise for a damaged file. KeyError is a workbook with a part missing.
_UNREADABLE = (
    *(CalamineError, KeyError, ParseError, zipfile.BadZipFile),
    *(csv.Error, EOFError, OSError, pa.ArrowException, zlib.error),
)
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1256"),
    *("cp932", "euc-jp", "cp949", "gb18030", "big5"),
]
# The text between separators and digits, except where those are bytes of a longer character.
_WORDS = re.compile(rb'(?:[\x80-\xff](?:\||\d[\x81-\xfe]\d)?|[^\d,;\t|"\r\n])+')
_UTF8 = {"ascii": "utf8", "utf-8-sig": "utf8"}  # which Arrow reads without recoding
_ESCAPED_QUOTE = re.compile(rb'\\"(?:[^",;\t|\r\n]|"(?:[,;\t|\r\n]|$))')


def read_sheets(file: Path | Frame, sought: Sought, options: DataSection) -> list[Sheet]:
    """The table in the file, or in each of the sheets to read."""
    if isinstance(file, Frame):
        return [_read_frame(file)]
    try:
        with file.open("rb") as stream:
            start = stream.read(512)
        if start.startswith(b"PAR1\x15"):
            return [_read_parquet(file)]
        if is_workbook(file, start):
            return read_workbook(file, sought, options)
        _refuse_other_formats(file, start)
        return [_read_delimited(file, start.startswith(b"\x1f\x8b"), sought, options.encoding)]
    except PasswordError:
        raise InputError(f"{file.name} is locked by a password. Save a copy without one.") from None
    except UnicodeError as error:
        remedy = "Set data.encoding, or save it as UTF-8."
        raise InputError(f"{file.name} cannot be read as text ({error}). {remedy}") from None
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        remedy = "Export it again as CSV, xlsx or Parquet."
        raise InputError(f"{file.name} cannot be read ({reason}). {remedy}") from None


def _refuse_other_formats(file: Path, start: bytes) -> None:
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    for signature, what in _OTHER_FORMATS.items():
        if re.match(signature, start if what == _ARCHIVE else text, re.DOTALL):
            raise InputError(f"{file.name} is {what}.")
    if file.suffix.lower() in _BINARY_SUFFIXES and not re.search(rb"[,;\t|].*[\r\n]", text):
        raise OSError(f"it is not a {file.suffix} file")


def _read_parquet(file: Path) -> Sheet:
    import pyarrow.parquet as pq  # slow to import

    # In the default nanoseconds, an INT96 time past 2262, such as 9999-12-31, overflows.
    with pq.ParquetFile(file, coerce_int96_timestamp_unit="ms") as parquet:
        limits.enforce_shape(file.name, parquet.metadata.num_rows, parquet.metadata.num_columns)
        names = [field.name for field in parquet.schema_arrow if not pa.types.is_nested(field.type)]
        table = parquet.read(names)
    # Nullable integers, since a long id beside a blank would be rounded as a float.
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    frame = table.to_pandas(date_as_object=False, types_mapper=exact.get)
    return _read_frame(Frame(frame, file.name))


def _read_frame(source: Frame) -> Sheet:
    frame: pd.DataFrame = source.frame
    limits.enforce_shape(source.name, *frame.shape)
    levels = enumerate(frame.index.names)
    named = [(n, frame.index.get_level_values(i)) for i, n in levels if n and n not in frame]
    columns = [*named, *frame.items()]
    if not columns:
        raise InputError(f"{source.name} is empty. Export the table again.")
    header = [" ".join(map(as_text, n)) if isinstance(n, tuple) else as_text(n) for n, _ in columns]
    return Sheet.of(Origin(source.name), 0, header, [column for _, column in columns])


def _read_delimited(file: Path, gzipped: bool, sought: Sought, encoding: str | None) -> Sheet:
    opener: Any = gzip.open if gzipped else open
    with opener(file, "rb") as stream:
        line_count, sample, escaped = _measure(file, stream)
    encoding = codecs.lookup(encoding or (_encoding(sample) if sample else "ascii")).name
    with opener(file, "rt", encoding=encoding, newline="") as lines:
        top = list(islice(lines, SEARCH_ROWS))
        heading, delimiter, skipped = _find_header(file, top, sought)
        rows, width = line_count - skipped, len(heading.names)
        limits.enforce_shape(file.name, rows, width)
        table, recoding = None, _UTF8.get(encoding, encoding)
        with suppress(pa.ArrowInvalid), pa.input_stream(file, "gzip" if gzipped else None) as raw:
            if not escaped:
                table = _parse(raw, width, delimiter, skip_rows=skipped, encoding=recoding)
        if table is None or table.num_rows != rows:  # not every line is one complete row
            squared = io.StringIO(newline="")
            body = _full_rows(file, chain(top[skipped:], lines), heading, delimiter)
            csv.writer(squared, delimiter=delimiter).writerows(body)
            text = pa.BufferReader(squared.getvalue().encode() or b"\n")
            table = _parse(text, width, delimiter, squared=True)
    origin = Origin(file.name, None, encoding, delimiter, heading.title)
    return Sheet.of(origin, heading.row, heading.names, table.columns)


def _encoding(sample: bytes) -> str:
    """chardet is swamped by ASCII, so it is given only the cells that hold something else."""
    import chardet  # slow to start, and most files are plain ASCII

    if b"\0" not in sample:  # UTF-16 and -32 cannot be cut at single bytes
        cells = (cell.strip() for cell in _WORDS.findall(sample) if not cell.isascii())
        sample = b",".join(dict.fromkeys(cells))
    found = chardet.detect(sample, include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"  # none for a binary file, which its header refuses


def _measure(file: Path, stream: Any) -> tuple[int, bytes, bool]:
    """The number of lines, the first block that is not plain ASCII, and whether a quote is escaped.

    Memory stays constant, and reading stops as soon as a limit is passed.
    """
    limits.enforce(file.name, file.stat().st_size, limits.FILE_BYTES, "bytes")
    size, lines, unfinished, sample, escaped = 0, 0, False, b"", False
    while block := stream.read(limits.LINE_BYTES + 1) + stream.readline(limits.LINE_BYTES):
        feeds = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        breaks = int(feeds) or block.count(b"\r")
        size, lines, unfinished = size + len(block), lines + breaks, block[-1] not in b"\r\n\0"
        limits.enforce(file.name, size, limits.FILE_BYTES, "bytes unpacked")
        limits.enforce(file.name, lines - SEARCH_ROWS, limits.ROWS, "rows")
        limits.enforce(file.name, 0 if breaks else len(block), limits.LINE_BYTES, "bytes in a row")
        escaped = escaped or (b"\\" in block and bool(_ESCAPED_QUOTE.search(block)))
        if not sample and (b"\0" in block or not block.isascii()):
            sample = block
    return lines + unfinished, sample, escaped


def _find_header(file: Path, top: list[str], sought: Sought) -> tuple[Heading, str, int]:
    """The header, the separator under which it fits best, and the number of its last line."""
    top[:1] = [line.removeprefix("\ufeff") for line in top[:1]]
    if not "".join(top).strip():
        raise InputError(f"{file.name} is empty. Export the table again, with its header row.")
    if "\0" in top[0]:
        raise InputError(f"{file.name} is not a text table. Save it as CSV, xlsx or Parquet.")
    candidates = []
    for delimiter in (mark for mark in ",;\t|" if mark == "," or mark in "".join(top)):
        reader = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        rows, last_lines = [], []
        with suppress(csv.Error):  # a stray quote under the header is reported with its row later
            for cells in reader:
                rows.append(cells)
                last_lines.append(reader.line_num)
        if any(rows):
            candidates.append((find_heading(rows, sought.names), delimiter, last_lines))
    if not candidates:
        raise csv.Error("the first row never ends; look for a stray quote")
    heading, delimiter, last_lines = max(candidates, key=lambda found: found[0].score)
    first, *rest = heading.names
    if not rest and sum(name in fold(first) for name in sought.names - {fold(first)}) > 1:
        problem = f"has no separator that is known: '{first[:60]}' is read as one header"
        raise InputError(f"{file.name} {problem}. Use commas, semicolons, tabs or bars.")
    return heading, delimiter, last_lines[heading.row - 1]


def _parse(data: Any, width: int, delimiter: str, squared: bool = False, **source: Any) -> pa.Table:
    """Each column as its distinct texts. Only rows that were `squared` may hold line breaks."""
    types = dict.fromkeys(map(str, range(width)), pa.dictionary(pa.int32(), pa.string()))
    table = pyarrow.csv.read_csv(
        data,
        pyarrow.csv.ReadOptions(column_names=[*types], block_size=2 * limits.LINE_BYTES, **source),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=squared, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
    )
    texts = pa.chunked_array([c.dictionary for one in table.columns for c in one.chunks], "string")
    texts.validate(full=True)  # the UTF-8 check, once for each text and not for each cell
    if not squared and pc.any(pc.starts_with(texts, ' "')).as_py():
        raise pa.ArrowInvalid("a quote after a space was taken for text")
    return table


def _full_rows(
    file: Path, lines: Iterable[str], heading: Heading, delimiter: str
) -> Iterator[list[str]]:
    """The rows under the header, each with as many cells as it has."""
    unescaped = (s.replace('\\"', '""') if _ESCAPED_QUOTE.search(s.encode()) else s for s in lines)
    source, echo = tee(unescaped)
    records = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    width, row, consumed = len(heading.names), heading.row + 1, 0
    try:
        for cells in records:
            typed = list(islice(echo, records.line_num - consumed))
            if len(typed) > 1:
                # A cell may hold line breaks, but only inside quotes that close properly.
                next(csv.reader(typed, records.dialect, strict=True))
            if len(cells) > width and any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"{file.name}, row {row}: {len(cells)} cells under {width} headers. "
                    f"Put quotes around any value that contains {delimiter!r}. If the header is "
                    "one cell short of every row, as R writes it, add a name at its start."
                )
            yield cells[:width] + [""] * (width - len(cells))
            row, consumed = row + 1, records.line_num
    except csv.Error:
        problem = 'a quote (") opens and runs on into the next rows. Close or remove it.'
        raise InputError(f"{file.name}, row {row}: {problem}") from None
