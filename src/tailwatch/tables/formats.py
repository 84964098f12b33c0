"""Open a file of any supported format as a grid of text."""

import csv
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from tailwatch import limits
from tailwatch.errors import InputError
from tailwatch.tables.delimited import read_delimited
from tailwatch.tables.grid import Grid
from tailwatch.tables.headers import fold

_UNREADABLE = (
    CalamineError,
    csv.Error,
    EOFError,
    KeyError,  # a zip archive without a workbook's parts
    OSError,
    pa.ArrowException,
    ParseError,
    UnicodeError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_grid(file: Path, names: Iterable[str], sheet: str | None = None) -> Grid:
    """The table in the file, under the row that holds the most of `names`."""
    expected = set(map(fold, names))
    try:
        match file.suffix.lower():
            case ".xlsx" | ".xlsm":
                from tailwatch.tables.workbook import read_workbook  # openpyxl is slow to import

                return read_workbook(file, expected, sheet)
            case ".parquet" | ".pq":
                return _read_parquet(file)
            case _:
                return read_delimited(file, expected)
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"{file.name} cannot be read ({reason}). Export it again as CSV, xlsx or Parquet."
        ) from None


def _read_parquet(file: Path) -> Grid:
    with pq.ParquetFile(file) as parquet:
        limits.enforce_shape(file, parquet.metadata.num_rows, parquet.metadata.num_columns)
        fields = [
            field
            for field in parquet.schema_arrow
            if not pa.types.is_nested(field.type) and not field.name.startswith("__index_level_")
        ]
        names = [field.name for field in fields]
        if not names:
            raise InputError(f"{file.name} is empty. Export the table again.")
        table = parquet.read(names)
    text = [column.cast(pa.string()) for column in table.columns]
    native = [pa.types.is_floating(f.type) or pa.types.is_decimal(f.type) for f in fields]
    return Grid.of(file, 0, names, text, native=native)
