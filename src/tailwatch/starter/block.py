"""The `data:` block of a new parameter file: what the files suggest, then the other keys."""

import glob
import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

import pandas as pd

from tailwatch.common import fmt
from tailwatch.common.params import files_named
from tailwatch.common.registry import StudyEntry
from tailwatch.counts.shape import COUNT, are_totals, likely_measures
from tailwatch.overruns import status
from tailwatch.overruns.params import Status
from tailwatch.starter.survey import Inputs, Surveyed, complete_keys, is_named, survey
from tailwatch.tables.dates import MONTHS, month_in
from tailwatch.tables.headers import fold

Given = dict[Path, list[Path]]

_EXAMPLE_ENTRY = re.compile(r"^#   (\w+):.*\n(?:#    .*\n)*", re.MULTILINE)
# What changes from one export's name to the next.
_CHANGING = re.compile(rf"\d+|(?<![a-z])(?:{'|'.join(MONTHS)})(?![a-z])", re.IGNORECASE)
_MOST_LISTED = 30


def data_block(
    study: StudyEntry, folder: Path, given: Given, example: str, target: str | None
) -> tuple[str, list[str]]:
    """The block's text, and what the user still has to settle in it."""
    inputs: Inputs = study.room("load").INPUTS
    files = list(dict.fromkeys(file for found in given.values() for file in found))
    to_do: list[str] = []
    sheets = survey(files, inputs, to_do)
    month_from = complete_keys(sheets, inputs)
    comments = {entry[1]: entry[0] for entry in _EXAMPLE_ENTRY.finditer(example)}
    by_input = dict.fromkeys(files, next(iter(inputs))) | {s.file: s.key for s in sheets}

    entries = {
        key: [f"{key}: {_quoted(_paths(key, own, given, folder.resolve(), to_do))}"]
        for key in inputs
        if (own := [file for file in files if by_input[file] == key])
    }
    if names := _sheet_names(sheets, month_from):
        entries["sheet"] = [f"sheet: {_quoted(names)}  # every sheet so named is read"]
    if month_from:
        entries["month_from"] = [f"month_from: {month_from}  # no column gives the report's month"]
    if lines := list(_column_lines(sheets, inputs, month_from, to_do)):
        entries["columns"] = ["columns:  # ours: yours. These are proposals: check each.", *lines]
    if lines := list(_status_lines(sheets, to_do)):
        entries["status"] = ["status:  # proposed from the values; only running is ranked", *lines]
    if study.name == "counts":
        entries |= _measures_entry(sheets, to_do)
        to_do.append("Set holidays to the country or region whose holidays apply, such as US-IL.")
    for key in comments.keys() & {"features", "carry"} if sheets and sheets[0].spare else ():
        remark = "".join(re.findall(r"  # .*", comments[key])[:1])
        comments[key] = f"#   {key}: {_quoted(list(sheets[0].spare)[:_MOST_LISTED])}{remark}\n"

    block = "data:\n" + "".join(f"  {line}\n" for lines in entries.values() for line in lines)
    for key, text in comments.items():
        block += "" if key in entries else re.sub(r"(?m)^#   ", "  # ", text)
    if "target" in study.room("params").Params.model_fields:
        if not target:
            numbers = (h for s in sheets for h, found in s.table.items() if found.kind == "number")
            target = next(numbers, "")
            to_do.append("Check target. Without --target, it is the first column of numbers.")
        block += f"target: {_quoted(target)}  # the column to predict\n"
    return block, to_do


def _paths(
    key: str, files: list[Path], given: Given, folder: Path, to_do: list[str]
) -> str | list[str]:
    """How to name an input's files so that the next export is read too.

    A folder or pattern stays as it was given, unless it holds another input's files as well.
    """
    kept = [path for path, found in given.items() if not path.is_file() and {*found} <= {*files}]
    names = [_from(folder, path) for path in kept]
    rest = [file for file in files if not any(file in given[path] for path in kept)]
    loose = [_from(folder, file) for file in rest]
    fitting = (p for p in _patterns(loose) if {*files_named(p, folder)} == {*rest})
    named_alone = len(rest) == 1 and any(p.is_file() and given[p] == rest for p in given)
    if rest and not named_alone and (pattern := next(fitting, None)):
        loose = [pattern]
    elif len(rest) > 1 or any(month_in([file.name]) for file in rest):
        to_do.append(
            f"data.{key} names each file, so a new export will not be read. "
            "To have it read, give a folder or a pattern such as exports/*.csv."
        )
    names += loose
    return names[0] if len(names) == 1 else names


def _from(folder: Path, path: Path) -> str:
    """A file, folder or pattern as the parameter file in `folder` names it."""
    fixed = Path(*takewhile(lambda part: path.exists() or not glob.has_magic(part), path.parts))
    try:
        start = Path(os.path.relpath(fixed.resolve(), folder))
    except ValueError:  # on another Windows drive
        start = fixed.resolve()
    if path.exists():
        return start.as_posix()
    return Path(glob.escape(start.as_posix()), path.relative_to(fixed)).as_posix()


def _patterns(names: Sequence[str]) -> Iterator[str]:
    """Patterns that match all these names, the widest first.

    >>> list(_patterns(["in/2024-01_sales.csv", "in/2024-02_sales.csv"]))
    ['in/*.csv', 'in/*_sales.csv']
    """
    *folders, files = zip(*(name.split("/") for name in names), strict=False)
    above = [glob.escape(n[0]) if len(set(n)) == 1 else "*".join(_ends(n)) for n in folders]
    start, end = _ends(files)
    for ending in (Path(f"a{end}").suffix, end):
        yield "/".join([*above, f"{start.removesuffix(ending)}*{ending}"])


def _ends(names: Sequence[str]) -> tuple[str, str]:
    """The whole words that the names start and end with, short of any number or month."""

    def shared(texts: list[str]) -> str:
        common = os.path.commonprefix(texts)  # noqa: RUF071
        return common if len(set(texts)) == 1 else re.sub(r"[^\W_]*$", "", common)

    pieces = [_CHANGING.split(name) for name in names]
    if len(set(names)) == len(pieces[0]) == 1:
        return glob.escape(Path(names[0]).stem), Path(names[0]).suffix
    start, end = shared([p[0] for p in pieces]), shared([p[-1][::-1] for p in pieces])[::-1]
    return glob.escape(start), glob.escape(end)


def _sheet_names(sheets: Sequence[Surveyed], month_from: str | None) -> list[str]:
    """None where the reader would choose the same, as it then finds next month's sheet too."""
    several = len({sheet.file for sheet in sheets}) < len(sheets)
    if month_from == "sheet" or not (several or any(sheet.among_others for sheet in sheets)):
        return []
    return list(dict.fromkeys(sheet.origin.sheet for sheet in sheets if sheet.origin.sheet))


def _column_lines(
    sheets: Sequence[Surveyed], inputs: Inputs, month_from: str | None, to_do: list[str]
) -> Iterator[str]:
    columns = {c.name: (c, sheet) for sheet in reversed(sheets) for c in inputs[sheet.key]}
    for name, (column, first) in columns.items():
        # A header that was renamed between files is listed in each of its spellings.
        found = (header for sheet in sheets for header in sheet.mapping.get(name, ()))
        headers = list({fold(header): header for header in found}.values())
        value = _quoted(headers[0] if len(headers) == 1 else headers)
        if headers and all(is_named(column, header) for header in headers):
            yield f"  # {name}: {value}  # found by its name"
        elif len(headers) > 1:
            yield f"  {name}: {value}  # the first that is filled"
        elif headers:
            yield f"  {name}: {value}"
        elif month_from and column.key and column.kind in ("month", "date"):
            continue
        elif column.needed and not (name == "unit" and first.is_one_series):
            yield f"  # {name}:  # required: name your column"
            fitting = [h for h, found in first.spare.items() if found.could_be(column)]
            to_do.append(
                fmt.say(
                    "Name your column for '{name}' under data.columns.[ It may be {choices}.]",
                    name=name,
                    choices=fmt.listing(fitting, "or", most=_MOST_LISTED) or None,
                )
            )
        else:
            yield f"  # {name}:  # optional"


def _status_lines(sheets: Sequence[Surveyed], to_do: list[str]) -> Iterator[str]:
    """A value that could mean anything is left out, so that the run stops and asks."""
    found = [s.table[s.mapping["status"][0]].cells for s in sheets if "status" in s.mapping]
    values = sorted({v.casefold(): v for c in found for v in c.values[~c.missing]}.values())
    if not values:
        return
    for state in Status.model_fields:
        meant = [value for value in values if status.likely(value) == state]
        values = [value for value in values if value not in meant]
        yield f"  {state}: {_quoted(meant)}"
    if values:
        yield f"  # Move each of these into one of the lists: {_quoted(values[:_MOST_LISTED])}"
        to_do.append(f"Say under data.status what these mean: {', '.join(values[:_MOST_LISTED])}.")


def _measures_entry(sheets: Sequence[Surveyed], to_do: list[str]) -> dict[str, list[str]]:
    """In a log of totals, its measures. Among events, an amount may or may not be what is meant."""
    if not (log := next((sheet for sheet in sheets if sheet.key == "counts"), None)):
        return {}
    numbers = {h: found.numbers for h, found in log.spare.items() if found.kind == "number"}
    keys = pd.DataFrame({name: log.codes(name) for name in ("unit", "date")})
    measures = likely_measures(pd.DataFrame(numbers), keys["unit"], keys["date"])
    named = f"measures: {_quoted(measures)}"
    if measures and (are_totals(keys) or fold(measures[0]) in COUNT):
        return {"measures": [f"{named}  # what is watched"]}
    if measures or are_totals(keys):
        choices = f", such as {fmt.listing(measures, 'or')}" if measures else ""
        to_do.append(
            f"Name what to add up under data.measures{choices}, or write [] to count rows."
        )
        return {"measures": [f"# {named}  # what to add up, or [] to count rows"]}
    return {"measures": ["measures: []  # the rows themselves are counted"]}


def _quoted(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON is YAML, with every character safe
