"""What the user's files suggest: which input each is, and which header means which column."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, compress, product
from pathlib import Path

import pandas as pd

from tailwatch.common import fmt
from tailwatch.common.params import DataSection
from tailwatch.counts.shape import COUNT, are_totals, likely_measures
from tailwatch.errors import InputError
from tailwatch.overruns.load import likely_state
from tailwatch.tables.columns import DATE_UNITS, Parser, Part, infer
from tailwatch.tables.dates import month_in
from tailwatch.tables.formats import read_sheets
from tailwatch.tables.headers import NUMBER_KINDS, Column, Sought, fold
from tailwatch.tables.read import with_dates_down
from tailwatch.tables.records import records
from tailwatch.tables.sheet import MISSING, Origin

Inputs = dict[str, tuple[Column, ...]]

# A header with one of these words is about the column, and is not the column.
_DERIVED = {"overrun", "change", "changes", "variance", "delay", "increase", "ratio", "remarks"}
# Reports often give one figure in several versions: the newest one filled is in force.
_VERSIONS = {
    "newest": {"anticipated", "forecast", "expected", "projected", "latest", "current", "likely"},
    "revised": {"revised"},
    "first": {"original", "approved", "sanctioned", "baseline", "planned", "initial"},
}
# Judgements: shares of a column's rows and of two tables' headers, and the length of a line-up.
_OFTEN_BLANK, _REPEATS, _SAME_TABLE, _MOST_EXPECTED = 0.3, 0.9, 0.7, 100
MOST_LISTED = 30


@dataclass(eq=False)
class Found:
    """A table in one of the files, typed by its content, and how it maps to the input `key`."""

    file: Path
    origin: Origin
    frame: pd.DataFrame
    key: str
    mapping: dict[str, list[str]]

    @property
    def spare(self) -> pd.DataFrame:
        return self.frame.drop(columns=[*chain(*self.mapping.values())])

    def values(self, name: str) -> pd.Series:
        """A mapped column, with times as days; one value throughout if it is not mapped."""
        values = self.frame.get(self.mapping.get(name, [""])[0], pd.Series(0, self.frame.index))
        return values.dt.normalize() if values.dtype.kind == "M" else values


class Proposal:
    """The `tables` to read, the `entries` for them under `data:`, and what is left `to_do`."""

    def __init__(self, files: Sequence[Path], inputs: Inputs) -> None:
        self.inputs, self.to_do, self.tables = inputs, list[str](), list[Found]()
        for file in files:
            try:
                self.tables += _main_tables(file, inputs)
            except InputError as error:
                self.to_do.append(str(error))
        if "expected" in inputs and self.tables:
            self._tell_line_ups()
        self.month_from = _month_source([t for t in self.tables if _lacks_month(t, inputs[t.key])])
        entries = {
            "sheet": self._sheet(),
            "month_from": self.month_from and f"{self.month_from}  # no column gives the month",
            "columns": _block("ours: yours. These are proposals: check each.", self._columns()),
            "status": _block("proposed from the values; only running is ranked", self._status()),
            "measures": self._measures() if "counts" in inputs else None,
        }
        self.entries = {key: text for key, text in entries.items() if text}

    def _tell_line_ups(self) -> None:
        """A port's log holds tonnes, and a line-up of expected calls does not, or is named so."""
        tonnes = [c.name for c in self.inputs["calls"] if re.match("discharge|load", c.name)]
        held = {t: chain(*(t.mapping.get(name, ()) for name in tonnes)) for t in self.tables}
        if not (logs := [t for t in held if any(_blank(t.frame[h]) < 1 for h in held[t])]):
            longest = max((table.frame for table in self.tables), key=len)
            logs = [t for t in held if len(longest) > _MOST_EXPECTED and {*longest} <= {*t.frame}]
            self.to_do.append(
                "No column of tonnes was found. Check that data.calls is the log of past calls, and"
                " name its tonnes under data.columns, as 'discharge: [Ore, Coal]' or 'load: Tons'."
            )
        named = re.compile("(?i)line.?up|expected|upcoming|next|forecast")
        logs = [table for table in logs if not named.search(table.file.stem)] or logs
        for table in (table for table in self.tables if table not in logs):
            table.key, table.mapping = "expected", _mapping(table.frame, self.inputs["expected"])

    def _sheet(self) -> str | None:
        """None where sheets are named for months, so that next month's is found too."""
        if self.month_from == "sheet" or not any(t.origin.shares_file for t in self.tables):
            return None
        names = dict.fromkeys(table.origin.sheet for table in self.tables if table.origin.sheet)
        return f"{quoted(list(names))}  # every sheet so named is read"

    def _columns(self) -> Iterator[str]:
        columns = {c.name: (c, t) for t in reversed(self.tables) for c in self.inputs[t.key]}
        for name, (column, table) in columns.items():
            # A header that was renamed between files is listed in each of its spellings.
            headers = [*{fold(h): h for t in self.tables for h in t.mapping.get(name, ())}.values()]
            is_one_series = table.values("date").is_unique or table.spare.empty
            if headers and all(_is_named(column, header) for header in headers):
                yield f"# {name}: {quoted(headers[0])}  # found by its name"
            elif len(headers) > 1:
                yield f"{name}: {quoted(headers)}  # the first that is filled"
            elif headers:
                yield f"{name}: {quoted(headers[0])}"
            elif not column.needed or (name == "unit" and is_one_series):
                yield f"# {name}:  # optional"
            elif not (self.month_from and name == "month"):
                yield f"# {name}:  # required: name your column"
                fitting = (str(h) for h, values in table.spare.items() if _fits(values, column))
                choices = fmt.listing(fitting, "or", most=MOST_LISTED) or None
                ask = "Name your column for '{name}' under data.columns.[ It may be {choices}.]"
                self.to_do.append(fmt.say(ask, name=name, choices=choices))

    def _status(self) -> Iterator[str]:
        """A value that could mean anything is left out, so that the run stops and asks."""
        columns = (t.frame[h] for t in self.tables for h in t.mapping.get("status", ()))
        texts = (fmt.as_given(value) for column in columns for value in column.unique())
        values = sorted({v.casefold(): v for v in texts if not re.fullmatch(MISSING, v)}.values())
        for state in ("running", "completed", "other") if values else ():
            yield f"{state}: {quoted([v for v in values if likely_state(v) == state])}"
        if unclear := [value for value in values if not likely_state(value)][:MOST_LISTED]:
            yield f"# Move each of these into one of the lists: {quoted(unclear)}"
            self.to_do.append(f"Say under data.status what these mean: {', '.join(unclear)}.")

    def _measures(self) -> str | None:
        """In a log of totals, its measures. Among events, an amount may not be what is meant."""
        self.to_do.append("Set holidays to your country or region, such as US-IL.")
        if not (log := next((table for table in self.tables if table.key == "counts"), None)):
            return None
        keys = pd.DataFrame({name: log.values(name) for name in ("unit", "date")})
        measures = likely_measures(log.spare, keys["unit"], keys["date"])
        if measures and (are_totals(keys) or fold(measures[0]) in COUNT):
            return f"{quoted(measures)}  # what is watched"
        if not (measures or are_totals(keys)):
            return "[]  # the rows themselves are counted"
        ask = "Name what to add up under data.measures[, such as {choices}]"
        ask = fmt.say(ask, choices=fmt.listing(measures, "or") or None)
        self.to_do.append(f"{ask}, or write [] to count rows.")
        return None


def quoted(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON is YAML, with every character safe


def _block(remark: str, lines: Iterator[str]) -> str:
    text = "".join(f"\n    {line}" for line in lines)
    return text and f" # {remark}{text}"


def _main_tables(file: Path, inputs: Inputs) -> list[Found]:
    """The sheet that fits the study best, and those with much the same headers."""
    names = {fold(n) for c in chain(*inputs.values()) for n in (c.name, *c.aliases, *c.hints)}
    tables = []
    for sheet in map(records, read_sheets(file, Sought(names, every_sheet=True), DataSection())):
        if "counts" in inputs and "time" not in map(infer, sheet.columns):
            sheet = with_dates_down(sheet, "date", "count")
        own = {cells.header: cells for cells in sheet.columns if cells.header}
        parser = Parser([Part(file.name, sheet, own=own)], DataSection(), {})
        frame = pd.DataFrame({h: parser.inferred(h, infer(own[h])).values for h in own})
        mappings = {key: _mapping(frame, columns) for key, columns in inputs.items()}
        key = max(inputs, key=lambda key: len(mappings[key]))
        tables.append(Found(file, sheet.origin, frame, key, mappings[key]))
    tables.sort(key=lambda table: (len(table.mapping), len(table.frame)), reverse=True)
    best, *_ = headers = [set(map(fold, table.frame)) for table in tables]
    return list(compress(tables, (len(h & best) >= _SAME_TABLE * len(h | best) for h in headers)))


def _mapping(frame: pd.DataFrame, columns: Sequence[Column]) -> dict[str, list[str]]:
    """The likeliest headers for each column that has any. A header is used once, the best first."""
    named = {c.name: [h] for c in columns for h in frame if _is_named(c, h)}
    paired = {c.name.removeprefix("original_") for c in columns if c.name.startswith("original_")}
    scores, by_name = [], {column.name: column for column in columns}
    for column, (header, values) in product(columns, frame.items()):
        name, version = column.name.removeprefix("original_"), ""
        if name in paired:
            version = next((v for v, words in _VERSIONS.items() if words & _words(header)), "")
        alike = by_name.get(re.sub(r"\d+$", "1", column.name), column)  # load2 has load1's hints
        score = 2 if _is_named(column, header) else _score(alike, header, name in paired)
        if score == 2 or (score and _fits(values, column) and not _words(header) & _DERIVED):
            scores.append((score, name, version, header))
    chosen: dict[tuple[str, str], str] = {}
    for _, name, version, header in sorted(scores, key=lambda entry: -entry[0]):
        if header not in chosen.values():
            chosen.setdefault((name, version), header)
    mapping = {name: [header] for (name, version), header in chosen.items() if not version}
    for name in paired:
        newest, revised, first = (chosen.get((name, version)) for version in _VERSIONS)
        mapping[f"original_{name}"] = [first] if first else []
        # Where the newest is nearly always given, a blank is a gap and not a return to the first.
        if newest and not revised and _blank(frame[newest]) < _OFTEN_BLANK:
            mapping[name] = [newest]
        elif newest or revised or name not in mapping:
            mapping[name] = list(filter(None, [newest, revised, first]))
    return {name: headers for name, headers in (mapping | named).items() if headers}


def _score(column: Column, header: str, any_version: bool) -> float:
    """The share of the header's words that one of the column's names has, if it is all there."""
    skipped = set(chain(*_VERSIONS.values())) if any_version else set()
    words = _words(header) - skipped
    names = [_words(name) - skipped for name in (column.name, *column.aliases, *column.hints)]
    # Among equals, an earlier name is the surer one.
    shares = (len(n) / len(words) - at / 1000 for at, n in enumerate(names) if n and n <= words)
    return max(shares, default=0)


@cache
def _words(text: str) -> set[str]:
    """The words of a header, without fillers or a unit in brackets."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    text = re.sub(r"[(\[](?![^)\]]*(?:original|revised|anticipated))[^)\]]*[)\]]", " ", text)
    words = set(re.findall(r"[^\W_]+", text))
    return words - {"of", "the", "in", "date"} or words


def _is_named(column: Column, header: str) -> bool:
    """Whether the reader finds the column under this header without being told."""
    return fold(header) in map(fold, (column.name, *column.aliases))


def _fits(values: pd.Series, column: Column) -> bool:
    kind, dated = values.dtype.kind, column.kind in DATE_UNITS
    if dated and kind == "f":  # 202403, or a spreadsheet's day number
        return values[values.abs() > 0].between(1e4, 1e8).all()
    return kind == "f" if column.kind in NUMBER_KINDS else (kind == "M") == dated


def _blank(values: pd.Series) -> float:
    return (values.isna() | (values == 0)).mean()


def _repeats(values: pd.Series) -> bool:
    return values.nunique(dropna=False) < _REPEATS * len(values)


def _lacks_month(table: Found, columns: Sequence[Column]) -> bool:
    """Settle the date and the unit by the cells, and say whether a report is left with no month."""
    date = next((c.name for c in columns if c.needed and c.kind in DATE_UNITS), None)
    unit = next((c for c in columns if c.needed and c.kind == "id"), None)
    ids, times = table.mapping.get("project_id", []), table.spare.select_dtypes("datetime")
    if date and times.shape[1] == 1 and all(_repeats(table.frame[header]) for header in ids):
        table.mapping.setdefault(date, list(times))
    if date and unit and not any(_is_named(unit, header) for header in table.frame):
        _settle_unit(table, unit.name, table.values(date))
    return date == "month" and date not in table.mapping


def _settle_unit(table: Found, name: str, days: pd.Series) -> None:
    """What is followed over time has one row a date, or else a header like an id and many rows."""
    frame, mapping, one_date = table.frame, table.mapping, days.nunique() == 1
    hinted = [header for header in mapping.pop(name, []) if one_date or _repeats(frame[header])]

    def identifies(header: str) -> bool:
        values = frame[header]
        # An amount may differ within each date too, but it does not come back on most dates.
        is_regular = not one_date and 2 * len(frame) >= values.nunique() * days.nunique()
        is_label = header in hinted or values.dtype == "category" or is_regular
        once_a_date = pd.concat([days, values], axis=1).duplicated().mean() < 1 - _REPEATS
        return is_label and once_a_date and (one_date or _repeats(values))

    others = [*table.spare.select_dtypes(exclude="datetime"), *mapping.get("group", ())]
    undecided = days.is_unique or (one_date and hinted)
    if chosen := (not undecided and list(filter(identifies, [*hinted, *others]))[:1]) or hinted:
        mapping[name] = chosen
    moves = table.values("group").groupby(table.values(name)).nunique() > 1
    if (group := mapping.get("group")) and (group == chosen or moves.mean() > 1 / 2):
        del mapping["group"]


def _month_source(tables: Sequence[Found]) -> str | None:
    """Where each table's own month is written, if anywhere."""
    months = {
        "sheet": {month_in([table.origin.sheet or ""]) for table in tables},
        "file": {month_in([table.file.name, table.file.parent.name]) for table in tables},
        "title": {month_in(table.origin.title) for table in tables},
    }
    complete = (where for where, found in months.items() if found and all(found))
    return max(complete, key=lambda where: len(months[where]), default=None)
