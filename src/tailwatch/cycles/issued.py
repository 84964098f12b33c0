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
        return texts.assign(**{name: _typed(texts[name], dtype) for name, dtype in types.items()})
    except (ValueError, TypeError) as error:
        for file in files[:-1]:  # to name the one at fault
            read_issues([file], types)
        raise _refusal(files[-1], f"has been altered ({error})") from None


def _read(file: Path, names: list[str]) -> pa.Table:
    as_text = csv.ConvertOptions(
        column_types=dict.fromkeys([*names, FORMAT_COLUMN], pa.string()),
        include_columns=[*names, FORMAT_COLUMN],
        include_missing_columns=True,
        null_values=[""],
        strings_can_be_null=True,
    )
    try:
        with file.open("rb") as stream:
            table = csv.read_csv(stream, None, csv.ParseOptions(newlines_in_values=True), as_text)
    except pa.ArrowInvalid:
        raise _refusal(file, "is no longer valid CSV") from None
    formats = set(table[FORMAT_COLUMN].unique().to_pylist()) - {FORMAT}
    if None in formats:
        raise _refusal(file, f"is cut short or has no {FORMAT_COLUMN}")
    if formats:
        problem = f"is in format {formats.pop()}, and this Tailwatch reads format {FORMAT}"
        raise _refusal(file, problem, "Upgrade Tailwatch.")
    return table.select(names).append_column("issued", pa.repeat(file.stem, len(table)))


def _typed(text: pd.Series, dtype: Any) -> pd.Series:
    if _is_text(dtype := pd.api.types.pandas_dtype(dtype)):
        return text.str.replace(f"^'('*{FORMULA_START})", r"\1", regex=True)
    if dtype.kind == "b":
        return text.str.lower() == "true"
    return (pd.to_datetime(text, format="ISO8601") if dtype.kind == "M" else text).astype(dtype)


def _is_text(dtype: Any) -> bool:
    return dtype.kind == "O" and not isinstance(dtype, pd.PeriodDtype)


def _refusal(file: Path, problem: str, remedy: str = _REMEDY) -> InputError:
    return InputError(f"{'/'.join(file.parts[-3:])} {problem}. {remedy}")
