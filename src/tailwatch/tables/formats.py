"""Open a file of any supported format as sheets of text. Its content tells which, not its name."""

import csv
import re
import zipfile
import zlib
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, PasswordError

from tailwatch.common import limits
from tailwatch.common.params import DataSection, Frame
from tailwatch.errors import InputError
from tailwatch.tables.delimited import read_delimited
from tailwatch.tables.headers import Sought
from tailwatch.tables.sheet import Origin, Sheet, as_text, encoded
from tailwatch.tables.workbook import read_workbook

_ZIP, _OFFICE, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"
_WORKBOOK_PARTS = ("workbook.xml", "workbook.bin", "content.xml")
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


def read_sheets(file: Path | Frame, sought: Sought, options: DataSection) -> list[Sheet]:
    """The table in the file, or in each of the sheets to read."""
    if isinstance(file, Frame):
        return [_read_frame(file)]
    try:
        with file.open("rb") as stream:
            start = stream.read(512)
        if start.startswith(_PARQUET):
            return [_read_parquet(file)]
        if start.startswith(_OFFICE) or (start.startswith(_ZIP) and _holds_workbook(file)):
            return read_workbook(file, sought, options)
        _refuse_other_formats(file, start)
        return [read_delimited(file, sought, options.encoding)]
    except PasswordError:
        raise InputError(f"{file.name} is locked by a password. Save a copy without one.") from None
    except UnicodeError as error:
        remedy = "Set data.encoding, or save it as UTF-8."
        raise InputError(f"{file.name} cannot be read as text ({error}). {remedy}") from None
    except _UNREADABLE as error:
        raise _unreadable(file, getattr(error, "strerror", None) or error) from None


def _holds_workbook(file: Path) -> bool:
    with zipfile.ZipFile(file) as archive:
        return any(name.endswith(_WORKBOOK_PARTS) for name in archive.namelist())


def _refuse_other_formats(file: Path, start: bytes) -> None:
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    for signature, what in _OTHER_FORMATS.items():
        if re.match(signature, start if what == _ARCHIVE else text, re.DOTALL):
            raise InputError(f"{file.name} is {what}.")
    if file.suffix.lower() in _BINARY_SUFFIXES and not re.search(rb"[,;\t|].*[\r\n]", text):
        raise _unreadable(file, f"it is not a {file.suffix} file")


def _unreadable(file: Path, reason: object) -> InputError:
    remedy = "Export it again as CSV, xlsx or Parquet."
    return InputError(f"{file.name} cannot be read ({reason}). {remedy}")


def _read_parquet(file: Path) -> Sheet:
    # In the default nanoseconds, an INT96 time past 2262, such as 9999-12-31, overflows.
    with pq.ParquetFile(file, coerce_int96_timestamp_unit="ms") as parquet:
        limits.enforce_shape(file, parquet.metadata.num_rows, parquet.metadata.num_columns)
        names = [field.name for field in parquet.schema_arrow if not pa.types.is_nested(field.type)]
        table = parquet.read(names)
    # Nullable integers, since a long id beside a blank would be rounded as a float.
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    frame = table.to_pandas(date_as_object=False, types_mapper=exact.get)
    return _read_frame(Frame(frame, file.name))


def _read_frame(source: Frame) -> Sheet:
    frame: pd.DataFrame = source.frame
    limits.enforce_shape(source, *frame.shape)
    levels = enumerate(frame.index.names)
    named = [(n, frame.index.get_level_values(i)) for i, n in levels if n and n not in frame]
    columns = [*named, *frame.items()]
    if not columns:
        raise InputError(f"{source.name} is empty. Export the table again.")
    header = [" ".join(map(as_text, n)) if isinstance(n, tuple) else as_text(n) for n, _ in columns]
    text, native = zip(*(encoded(column) for _, column in columns), strict=True)
    return Sheet.of(Origin(source.name), 0, header, text, native)
