"""The largest input that is read. Each limit is checked before the data is held in memory."""

from tailwatch.errors import InputError

ROWS = 50_000_000
COLUMNS = 2_000
CELLS = 1_200_000_000
FILE_BYTES = 4 * 2**30
LINE_BYTES = 2**20
WORKBOOK_BYTES = 2**30
WORKBOOK_CELLS = 50_000_000


def enforce(name: str, amount: int, limit: int, unit: str) -> None:
    """Refuse a file that holds more than the limit."""
    if amount > limit:
        raise InputError(
            f"{name} is past the limit of {limit:,} {unit}. "
            "Keep only the period, places and columns that you need."
        )


def enforce_shape(name: str, rows: int, columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    enforce(name, rows, ROWS, "rows")
    enforce(name, columns, COLUMNS, "columns")
    enforce(name, rows * columns, CELLS, "cells")
