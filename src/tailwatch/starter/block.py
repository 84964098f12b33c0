"""The `data:` block of a new parameter file: what the files suggest, then the other keys."""

import glob
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tailwatch.common.registry import StudyEntry
from tailwatch.errors import InputError
from tailwatch.overruns.load import status
from tailwatch.overruns.params import Status
from tailwatch.starter.survey import Inputs, Surveyed, complete_keys, is_named, survey
from tailwatch.tables.sheet import is_missing

_EXAMPLE_ENTRY = re.compile(r"^#   (\w+):.*\n(?:#    .*\n)*", re.MULTILINE)
_MOST_LISTED = 30


def data_block(
    study: StudyEntry, folder: Path, files: Sequence[Path], example: str, target: str | None
) -> tuple[str, list[str]]:
    """The block's text, and what the user still has to settle in it."""
    inputs: Inputs = study.room("load").INPUTS
    sheets, unread = survey(files, inputs)
    month_from = complete_keys(sheets, inputs)
    comments = {entry[1]: entry[0] for entry in _EXAMPLE_ENTRY.finditer(example)}
    by_input = dict.fromkeys(unread, next(iter(inputs))) | {s.file: s.key for s in sheets}
    to_do = list(unread.values())

    entries = {
        key: [f"{key}: {_quoted(named_from(folder, own))}"]
        for key in inputs
        if (own := [file for file in files if by_input[file] == key])
    }
    if names := _sheet_names(sheets, month_from):
        entries["sheet"] = [f"sheet: {_quoted(names)}  # every sheet so named is read"]
    if month_from:
        entries["month_from"] = [f"month_from: {month_from}  # no column gives the report's month"]
    if lines := list(_column_lines(sheets, inputs, month_from, to_do)):
        entries["columns"] = [
            "columns:  # ours: yours. These are proposals, so check each.",
            *lines,
        ]
    if lines := list(_status_lines(sheets, to_do)):
        entries["status"] = ["status:  # proposed from the values; only running is ranked", *lines]
    spare = _spare_headers(sheets)
    if "measures" in comments:
        entries["measures"] = [
            f"measures: {_quoted(_measures(sheets, spare))}  # the counts to watch"
        ]
    for key in ("features", "carry"):
        if key in comments and spare:
            remark = "".join(re.findall(r"  # .*", comments[key])[:1])
            comments[key] = f"#   {key}: {_quoted(spare[:_MOST_LISTED])}{remark}\n"

    block = "data:\n" + "".join(f"  {line}\n" for lines in entries.values() for line in lines)
    for key, text in comments.items():
        block += "" if key in entries else re.sub(r"(?m)^#   ", "  # ", text)
    if "target" in study.room("params").Params.model_fields:
        numbers = [
            h for sheet in sheets for h, found in sheet.table.items() if found.kind == "number"
        ]
        block += f"target: {_quoted(target or next(iter(numbers), ''))}  # the column to predict\n"
    return block, to_do


def _sheet_names(sheets: Sequence[Surveyed], month_from: str | None) -> list[str]:
    """None where the reader would choose the same, as it then finds next month's sheet too."""
    several = len({sheet.file for sheet in sheets}) < len(sheets)
    if month_from == "sheet" or not (several or any(sheet.among_others for sheet in sheets)):
        return []
    return list(dict.fromkeys(sheet.origin.sheet for sheet in sheets if sheet.origin.sheet))


def _column_lines(
    sheets: Sequence[Surveyed], inputs: Inputs, month_from: str | None, to_do: list[str]
) -> Iterator[str]:
    columns = {c.name: c for sheet in reversed(sheets) for c in inputs[sheet.key]}
    for name, column in columns.items():
        # A header that was renamed between files is listed in each of its spellings.
        found = (header for sheet in sheets for header in sheet.mapping.get(name, ()))
        headers = list({re.sub(r"\W|_", "", h.casefold()): h for h in found}.values())
        value = _quoted(headers[0] if len(headers) == 1 else headers)
        if headers and all(is_named(column, header) for header in headers):
            yield f"  # {name}: {value}  # found by its name"
        elif headers:
            yield f"  {name}: {value}{'  # the first that is filled' * (len(headers) > 1)}"
        elif not (month_from and column.key and column.kind in ("month", "date")):
            yield f"  # {name}:  # {'required: name your column' if column.needed else 'optional'}"
            to_do += [f"Name your column for '{name}' under data.columns."] * column.needed


def _status_lines(sheets: Sequence[Surveyed], to_do: list[str]) -> Iterator[str]:
    """A value that could mean anything is left out, so that the run stops and asks."""
    found = [s.table[s.mapping["status"][0]].cells.values for s in sheets if "status" in s.mapping]
    values = sorted(
        {v.casefold(): v for texts in found for v in texts[~is_missing(texts)]}.values()
    )
    if not values:
        return
    for state in Status.model_fields:
        meant = [value for value in values if status.likely(value) == state]
        values = [value for value in values if value not in meant]
        yield f"  {state}: {_quoted(meant)}"
    if values:
        yield f"  # Move each of these into one of the lists: {_quoted(values[:_MOST_LISTED])}"
        to_do.append(f"Say under data.status what these mean: {', '.join(values[:_MOST_LISTED])}.")


def _spare_headers(sheets: Sequence[Surveyed]) -> list[str]:
    taken = {h for sheet in sheets for headers in sheet.mapping.values() for h in headers}
    return [header for header in sheets[0].table if header not in taken] if sheets else []


def _measures(sheets: Sequence[Surveyed], spare: list[str]) -> list[str]:
    """The columns of whole numbers, except those that name or number a row."""
    naming = re.compile(r"(?i)(?<![a-z])(id|code|year|month|week|zip|index|row|unnamed)(?![a-z])")
    return [
        header
        for header in spare
        if (found := sheets[0].table[header]).kind == "number"
        and not naming.search(header)
        and not found.cells.values.str.contains(r"\.\d*[1-9]").any()
    ]


def _quoted(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON is YAML, with every character safe


_TABLE = re.compile(r"(?i).*\.(csv|tsv|gz|xls[xmb]?|ods|parquet|pq)")


def expanded(given: Sequence[Path]) -> list[Path]:
    """Each file, the tables in each folder, and the matches of each pattern."""
    files = []
    for path in given:
        if path.is_file():
            found = [path]
        elif path.is_dir():
            found = sorted(file for file in path.iterdir() if _TABLE.fullmatch(file.name))
        else:
            found = _matches(str(path))
        if not found:
            raise InputError(f"--data {path} names no file. Give a table, a folder or a pattern.")
        files += [file.resolve() for file in found if not file.name.startswith("~$")]
    return list(dict.fromkeys(files))


def named_from(folder: Path, files: Sequence[Path]) -> str | list[str]:
    """A pattern if one matches just these files, so that next month's is read too; else a list."""
    names = [Path(os.path.relpath(file, folder.resolve())).as_posix() for file in files]
    if len(names) == 1:
        return names[0]
    # Cut back to whole words, and leave out the year that these files happen to share.
    start = os.path.commonprefix(names)  # noqa: RUF071
    directory, slash, stem = start.rpartition("/")
    stem = re.sub(r"[^\W_]*$", "", re.sub(r"\d.*", "", stem))
    suffix = "".join(re.findall(r"(?:\.[A-Za-z]+)+$", files[0].name))
    pattern = f"{glob.escape(directory + slash + stem)}*{suffix}"
    matched = {
        file.resolve() for file in _matches(f"{glob.escape(str(folder.resolve()))}/{pattern}")
    }
    return pattern if matched == set(files) else names


def _matches(pattern: str) -> list[Path]:
    found = map(Path, sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207
    return [file for file in found if file.is_file() and not file.name.startswith("~$")]
