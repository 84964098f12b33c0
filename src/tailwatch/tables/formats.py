"""Open a file of any supported format as a grid of text."""

import csv
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pyarrow as pa
from python_calamine import CalamineError

from tailwatch.errors import InputError
from tailwatch.params import DataSection, Frame
from tailwatch.tables.delimited import read_delimited
from tailwatch.tables.grid import Grid
from tailwatch.tables.headers import Sought
from tailwatch.tables.typed import read_frame, read_parquet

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


def read_grid(file: Path, names: Iterable[str]) -> Grid:
    return read_grids(file, Sought.of(names), DataSection())[0]


def read_grids(file: Path | Frame, sought: Sought, options: DataSection) -> list[Grid]:
    """The table in the file, or in each of the sheets asked for."""
    if isinstance(file, Frame):
        return [read_frame(file)]
    try:
        match file.suffix.lower():
            case ".xlsx" | ".xlsm":
                from tailwatch.tables.workbook import read_workbook  # openpyxl is slow to import

                return [read_workbook(file, sought.names, next(iter(options.sheet), None))]
            case ".parquet" | ".pq":
                return [read_parquet(file)]
            case _:
                return [read_delimited(file, sought.names)]
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"{file.name} cannot be read ({reason}). Export it again as CSV, xlsx or Parquet."
        ) from None
