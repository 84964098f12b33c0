"""The lists that a report has issued: one CSV for each data date, and no other state."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from tailwatch.errors import InputError
from tailwatch.tables.write import FORMULA_START, write_csv

FORMAT = "1"
FORMAT_COLUMN = "issue_format"
_NAME = re.compile(r"\d{4}-\d\d(-\d\d)?\.csv")
_REMEDY = "Restore it from a copy, or move it out of that folder to go on without it."


def issued_files(folder: Path) -> list[Path]:
    """Earliest first. Files with other names are the user's."""
    return sorted(file for file in folder.glob("*.csv") if _NAME.fullmatch(file.name))


def write_issue(rows: pd.DataFrame, file: Path) -> None:
    """`write_csv` turns =x into '=x, so '=x gets an apostrophe too and both can be read back."""
    rows = rows.assign(**{FORMAT_COLUMN: FORMAT})
    for name in (name for name, dtype in rows.dtypes.items() if _is_text(dtype)):
        text = rows[name].astype("str")
        if (guarded := text.str.contains(f"^'+{FORMULA_START}")).any():
            rows[name] = text.mask(guarded, "'" + text)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_csv(rows, file)


def read_issues(files: Sequence[Path], types: Mapping[str, Any]) -> pd.DataFrame:
    """These columns of the files, and `issued`, each file's date as text. Absent ones are blank."""
    tables = [_read(file, list(types)) for file in files]
    blank = pd.DataFrame(columns=[*types, "issued"], dtype="str")
    texts = pa.concat_tables(tables).to_pandas().astype("str") if tables else blank
    try:
        return _typed(texts, types)
    except (ValueError, TypeError) as error:
        if len(files) == 1:
            raise InputError(f"{_called(files[0])} has been altered ({error}). {_REMEDY}") from None
        for file in files:  # to name the one at fault
            read_issues([file], types)
        raise


def _read(file: Path, names: list[str]) -> pa.Table:
    wanted = [*names, FORMAT_COLUMN]
    as_text = csv.ConvertOptions(
        column_types=dict.fromkeys(wanted, pa.string()),
        include_columns=wanted,
        include_missing_columns=True,
        null_values=[""],
        strings_can_be_null=True,
    )
    try:
        with file.open("rb") as stream:
            table = csv.read_csv(
                stream, None, csv.ParseOptions(newlines_in_values=True), convert_options=as_text
            )
    except pa.ArrowInvalid:
        raise InputError(f"{_called(file)} is no longer valid CSV. {_REMEDY}") from None
    formats = set(table[FORMAT_COLUMN].unique().to_pylist()) - {FORMAT}
    if None in formats:
        raise InputError(f"{_called(file)} is cut short or has no {FORMAT_COLUMN}. {_REMEDY}")
    if formats:
        raise InputError(
            f"{_called(file)} is in format {formats.pop()}, and this Tailwatch reads format "
            f"{FORMAT}. Upgrade Tailwatch."
        )
    return table.select(names).append_column("issued", pa.repeat(file.stem, len(table)))


def _typed(texts: pd.DataFrame, types: Mapping[str, Any]) -> pd.DataFrame:
    columns = {}
    for name, dtype in types.items():
        text, dtype = texts[name], pd.api.types.pandas_dtype(dtype)
        if _is_text(dtype):
            columns[name] = text.str.replace(f"^'('*{FORMULA_START})", r"\1", regex=True)
        elif dtype.kind == "b":
            columns[name] = text.str.lower() == "true"
        elif dtype.kind == "M":
            columns[name] = pd.to_datetime(text, format="ISO8601").astype(dtype)
        else:
            columns[name] = text.astype(dtype)
    return texts.assign(**columns)


def _is_text(dtype: Any) -> bool:
    return dtype.kind == "O" and not isinstance(dtype, pd.PeriodDtype)


def _called(file: Path) -> str:
    return "/".join(file.parts[-3:])
