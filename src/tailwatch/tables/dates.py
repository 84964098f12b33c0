"""Dates as people type them. The order of day and month is never guessed."""

import re
import zoneinfo
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tailwatch.errors import InputError
from tailwatch.tables.headers import unaccented
from tailwatch.tables.sheet import Cells, matches

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
    "januar februar marz april mai juni juli august september oktober november dezember",
)
MONTHS = {
    name[:length]: number
    for names in _MONTH_NAMES
    for number, name in enumerate(names.split(), start=1)
    for length in (3, 4, len(name))
    if name[:length] != "jui"  # June or July
}
_ZONE = r"(?:[a-z]+(?:/[a-z_]+)+|[a-z]{1,5})? ?(?:[+-][\d:]{1,5})? ?(?:[a-z]{3,5}|[(\[].+[)\]])?"
_CLOCK = re.compile(
    r"(?:(?<=\d)t|[ ,]+(?:at |- )?)(\d{1,2})[:h](\d\d)(?::(\d\d)(?:[.,]\d+)?)?"
    rf" ?(?:([ap])\.? ?m\b\.?)? ?{_ZONE}(?= \d{{4}}$|$)"
)
_TIMED = (
    r"(?:\d{4}-\d\d-\d\d|\d\d[-/.]\d\d[-/.]\d{4})[ T](?:[01]\d|2[0-3]):[0-5]\d"
    r"(?::[0-5]\d(?:\.\d+)?(?:Z|[+-][\d:]{2,5})?)?"
)
# Seconds from 1979 to 2032, or finer. The next ten digits would be 1990010100, a packed hour.
_UNIX = r"^([3-9]\d{8}|1[0-8]\d{8}|19[0-8]\d{7})(?:\d{3}){0,3}(?:\.\d+)?$"
_PACKED = re.compile(r"((?:19|20)\d\d)m?(\d\d)(?:(\d\d)(?:[t _]?(\d\d)(\d\d)?(\d\d)?z?)?)?")
_DECORATION = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b|\b(de|of)\b"
    r"|(?<=\d\d) ?a$| ?\*$"  # Primavera marks an actual date with A, and a constrained one with *
)
_SEPARATORS = re.compile(r"[-/.,'’ \u2010-\u2015年月日]+")
_SHAPES: dict = {1: "n", 2: "n", 4: "Y", "q": "Q"}  # by count of digits, or word
_SHAPES |= dict.fromkeys(MONTHS, "M") | dict.fromkeys(("w", "wk", "week", "kw"), "W")
_LOOK_ALIKE = re.compile(r"-?(?:\d{1,7}|\d{9,}|\d*[.,]\d+)|[Qq]\d\W\d\d")  # amounts and codes
_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = "day-first", "month-first", "year-first"
_EXCEL_EPOCH = date(1899, 12, 30)
_CENTURY_PIVOT = 69  # as in POSIX
_EARLIEST, _LATEST = 1905, 2199  # years
_PLACEHOLDERS = np.array(
    ["1969-12-31", "1970-01-01", "2099-01-01", "2099-12-01", "2099-12-31", "2100-01-01"], "M8[D]"
)
# Judgements: values that show a spreadsheet's swap, values sampled, and the share that is most.
_FEWEST_CONVERTED, _SAMPLE, _MOSTLY = 3, 50, 0.8
_LEEWAY = 1.1  # a year of days is nearly as long a run as 31 years of months

_NAME = rf"(?<![a-z])(?:{'|'.join(sorted(MONTHS, key=len, reverse=True))})(?![a-z])"
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:1[0-2]|0?[1-9])", r"(?:[12]\d|3[01]|0?[1-9])"
_GAP, _MARK = r"(?: de |[-/.,' ]*)", "[-/. ]"
_NTH = rf"{_DAY}(?:st|nd|rd|th)?"
# The surest form first, so that "Table 3 March 2024" and "2024-03 v2" are both March.
_FORMS = (
    rf"{_NAME}{_GAP}{_NTH}[-/., ]+{_YEAR}|(?:(?<![a-z]){_NTH}{_GAP})?{_NAME}{_GAP}{_YEAR}",
    rf"{_YEAR}{_GAP}{_NAME}",
    rf"{_YEAR}{_MARK}{_MONTH}{_MARK}{_DAY}|{_DAY}{_MARK}{_DAY}{_MARK}{_YEAR}",
    rf"{_YEAR}(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])?",
    rf"{_YEAR}[-/. m]{_MONTH}|(?<![a-z])(?:{_MONTH}[-/.]|(?:0[1-9]|1[0-2]) ){_YEAR}",
    rf"(?:(?<![a-z]){_NTH}{_GAP})?{_NAME}{_GAP}\d\d|\d\d[-/.]\d\d[-/.]\d\d",
    rf"(?<![a-z])q[1-4]{_GAP}{_YEAR}(?![-/]?\d)|(?<!fy)(?<!fy ){_YEAR}{_GAP}q[1-4]",
)
_PRINTED = r"\b(?:printed|generated|exported|downloaded|created|published|run (?:on|at|date))\b.*"


class _Parts(NamedTuple):
    """A date read as day first. `form` has a letter for each part as it was written.

    Y is a year in full, n a number of one or two digits, M a month's name, W and Q the marks of a
    week and a quarter. `short` is 24-01-31, whose year could be first.
    """

    year: int = -1
    month: int = 1
    day: int = 1
    seconds: int = 0
    form: str = ""
    short: bool = False


def _split(text: str) -> _Parts:
    if iso := re.fullmatch(r"(\d{4})-(\d\d)-(\d\d)", text):  # the usual form, at once
        return _Parts(int(iso[1]), int(iso[2]), int(iso[3]), form="Ynn")
    text, seconds = unaccented(text).removesuffix("*"), 0
    if packed := _PACKED.fullmatch(text):
        text = ("{}-{}-{} {}:{}:{}" if packed[3] else "{}-{}").format(*packed.groups("00"))
    if clock := _CLOCK.search(text):
        hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
        hour = hour % 12 + 12 * (clock[4] == "p") if clock[4] else hour
        if hour > 24 or minute > 59 or second > 60:
            return _Parts()
        seconds, text = 3600 * hour + 60 * minute + second, _CLOCK.sub("", text, count=1)
    if serial := re.fullmatch(r"([2-7]\d{4})(\.\d+)?", text):
        day = _EXCEL_EPOCH + timedelta(int(serial[1]))
        return _Parts(day.year, day.month, day.day, round(float(serial[2] or 0) * 86400))
    if re.fullmatch(r"\d{4}\.1", text):  # January, or October after a spreadsheet dropped its 0
        return _Parts()
    spaced = re.sub(r"([a-z]+)", r" \1 ", _DECORATION.sub("", text))
    parts = [part for part in _SEPARATORS.split(spaced) if part]
    form = "".join(_SHAPES.get(len(part) if part.isdecimal() else part, "?") for part in parts)
    short = form == "nnn" and all(len(part) == 2 for part in parts)
    return _Parts(*_calendar(parts, form), seconds, form, short)


def _calendar(parts: list[str], form: str) -> tuple[int, int, int]:
    """Year, month and day; the year is -1 if these parts are no date."""
    values = [MONTHS.get(part) or (int(part) if part.isdecimal() else 0) for part in parts]
    if form in ("Mn", "nMn", "Mnn", "nnn", "Qnn", "nQn") and len(parts[-1]) == 2:
        values[-1] += 2000 if values[-1] < _CENTURY_PIVOT else 1900
        form = form[:-1] + "Y"
    match form, values:
        case ("Yn" | "YM", [year, month]) | ("nY" | "MY", [month, year]):
            return year, month, 1
        case ("Ynn" | "YMn", [year, month, day]) | ("MnY", [month, day, year]):
            return year, month, day
        case "nMY" | "nnY", [day, month, year]:
            return year, month, day
        case ("YQn", [year, _, q]) | ("QnY", [_, q, year]) | ("nQY", [q, _, year]):
            return year, 3 * q - 2, 1
        case ("YWn" | "YWnn", [year, _, week, *weekday]) | ("WnY", [_, week, year, *weekday]):
            with suppress(ValueError):  # a week that its year does not have
                return date.fromisocalendar(year, week, *weekday or [1]).timetuple()[:3]
    return -1, 1, 1


def is_date(text: str) -> bool:
    """Whether this is a date, or a day and month, in a form that no amount is written in."""
    parts = _Parts() if _LOOK_ALIKE.fullmatch(text) else _split(text)
    dated = _EARLIEST <= parts.year <= _LATEST and 0 < min(parts.day, parts.month) <= 12
    return dated or parts.form in ("Mn", "nM")


def looks_like_dates(cells: Cells, chosen: np.ndarray) -> bool:
    """Whether the chosen values are dates, judged from a sample."""
    texts = cells.values[chosen]
    sample = texts.iloc[:: max(len(texts) // _SAMPLE, 1)]
    if sum(map(is_date, sample)) < _MOSTLY * len(sample):
        return False
    if all(len(_split(text).form) > 2 for text in sample):
        return True
    dates = Dates(cells)
    return bool((dates.fiscal() | dates.yearless())[chosen].mean() <= 1 - _MOSTLY)


def month_in(texts: Iterable[str]) -> str | None:
    """The date in the first of these names or titles that has any, unless it has several."""
    for text in texts:
        plain = re.sub(_PRINTED, "", unaccented(re.sub("_|(?<=[a-z])(?=[A-Z])", " ", text)))
        for found in filter(None, (re.findall(rf"(?<!\d)(?:{f})(?!\d)", plain) for f in _FORMS)):
            dates = {re.sub(r"(?<=\d)[m.](?=\d\d?$)| (?=\d\d$)", "-", one) for one in found}
            return dates.pop() if len(dates) == 1 else None
    return None


class Dates:
    """A column's distinct values as `_Parts`, before the order of day and month is settled."""

    def __init__(self, cells: Cells) -> None:
        self.cells, texts = cells, cells.values
        if (unix := matches(texts, _UNIX)).any():
            unix &= (np.bincount(cells.file_of, 2 * unix - 1) > 0)[cells.file_of]  # most of a file
            seconds = texts[unix].str.replace(_UNIX, r"\1", regex=True).astype(int)
            texts = texts.mask(unix, pd.to_datetime(seconds, unit="s").astype("str"))
        # Times seldom repeat, but their days do: where it can be, only the day is split in Python.
        timed = matches(texts, _TIMED)
        codes, distinct = texts.mask(timed, texts.str[:10]).factorize()
        parts = np.array(list(map(_split, distinct)), "i4,i4,i4,i4,U5,?")[codes]
        self.year, self.month, self.day, self.seconds, self.form, self.short = (
            parts[name] for name in parts.dtype.names or ()
        )
        clock = pa.array("1970-01-01 " + texts[timed].str[11:19]).cast("timestamp[s]")
        self.seconds[timed] = clock.cast("int64")
        self.swappable = np.isin(self.form, ["nnY", "nnn"]) & (self.year >= 0)
        low, high = np.minimum(self.day, self.month), np.maximum(self.day, self.month)
        self.reversible = (low > 0) & (low < high) & (high <= 12)
        self.day_first = self.swappable & (self.day > 12) & (self.month <= 12)
        self.month_first = self.swappable & (self.month > 12) & (self.day <= 12)

    def checked(self, given: str | None, *, quarters_end: bool) -> tuple[np.ndarray, np.ndarray]:
        """As `parse`, but a doubtful form or a cell that is no date stops the run."""
        refuse, in_full = self.cells.refuse, "Give its month and year, as 2024-03-28 or 2024-03"
        refuse(self.yearless(), "seems to be a day with no year", f"{in_full}.")
        problem = "is a fiscal year, like the rest of its column, and not a month"
        refuse(self.fiscal(), problem, "Write the month that you mean, as 2007-03.")
        self._refuse_half_converted()
        if not given and self._may_be_year_first():
            remedy = "Set data.date_order to year-first, day-first or month-first."
            refuse(self.short, "could have the year first or last", remedy)
        times, placeholder = self.parse(self._order(given), quarters_end=quarters_end)
        wrong = np.isnat(times) & ~placeholder & ~self.cells.missing
        refuse(wrong, "is not a date", f"{in_full}, or leave the cell blank if it is unknown.")
        return times, placeholder

    def loosely(self, given: str | None) -> tuple[np.ndarray, np.ndarray]:
        """One time per distinct value in the likeliest order, and which of them rest on a guess."""
        if not given and self._may_be_year_first():
            return self.parse(_YEAR_FIRST)[0], self.short
        with suppress(InputError):
            return self.parse(self._order(given))[0], np.array(False)
        # The order that most values need; or else monthly dates, which vary more in their month.
        by_day = self.day_first.sum(), len(set(self.month[self.swappable]))
        by_month = self.month_first.sum(), len(set(self.day[self.swappable]))
        return self.parse(_MONTH_FIRST if by_month > by_day else _DAY_FIRST)[0], self.swappable

    def parse(
        self, order: str | np.ndarray, *, quarters_end: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """One time per distinct value, missing where it is none; and which are placeholders."""
        swapped = self.swappable & (order == _MONTH_FIRST)
        month, day = np.where(swapped, [self.day, self.month], [self.month, self.day])
        year_first = [day + np.where(day < _CENTURY_PIVOT, 2000, 1900), self.year % 100]
        year, day = np.where(self.short & (order == _YEAR_FIRST), year_first, [self.year, day])
        if quarters_end:
            month = np.where(np.strings.count(self.form, "Q"), month + 2, month)
        months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
        real = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
        real &= (year >= _EARLIEST) & (year <= _LATEST)
        # Other far-off years, such as 0224 or 3024, are typing slips and not stand-ins.
        stand_in = np.isin(year, (0, 1, 1753, 1899, 1900, 1901, 1904, 2999, 9999))
        zero = ((month == 0) & (day == 0)) | matches(self.cells.values, "0|00:00:00")
        placeholder = stand_in | zero | np.isin(days, _PLACEHOLDERS) & real
        times = days.astype("M8[s]") + self.seconds.astype("m8[s]")
        times[placeholder | ~real] = np.datetime64("NaT", "s")
        return times, placeholder

    def fiscal(self) -> np.ndarray:
        """Values such as 2006-07, in a column whose second numbers are mostly the next year."""
        chosen = self.form == "Yn"
        year, second = np.unique([self.year[chosen], self.month[chosen]], axis=1)
        return chosen & (np.sum((year + 1) % 100 == second) >= max(2, _MOSTLY * len(year)))

    def yearless(self) -> np.ndarray:
        """Days with no year. Mar 28 is one if its column is no longer a run of days than of months.

        A few values cannot show that. Then Mar-28 is a month, as spreadsheets write it.
        """
        if not (named := self.form == "Mn").any():
            return self.form == "nM"
        year, month = np.unique([self.year[named], self.month[named]], axis=1)
        texts = self.cells.values[named]
        doubtful = (year < 0).any() or not matches(texts, r"\pL+\W*\d\d").all()
        as_days = pd.DataFrame({"year": 2000, "month": month, "day": year % 100})
        if (days := pd.to_datetime(as_days, errors="coerce").dt.day_of_year).notna().all():
            shorter = _run(days.to_numpy()) <= _LEEWAY * _run(12 * year + month)
            doubtful |= shorter and (len(year) > 12 or matches(texts, r".* \d.*").any())
        return (self.form == "nM") | (named & doubtful)

    def _may_be_year_first(self) -> bool:
        """Whether dates such as 24-01-31 vary as if their last number were the day."""
        short = self.short & (self.month > 0)
        first, last = set(self.day[short]), set(self.year[short] % 100)
        if not last or min(last) < 1 or max(last) > 31 or self.month[short].max() > 12:
            return False
        # Days are the first or last of the month, or spread more widely than years of records are.
        first_as_days, last_as_days = (
            n <= {1, 28, 29, 30, 31} or (min(n) <= 7 and max(n) >= 27) for n in (first, last)
        )
        varies_as_days = last_as_days if len(last) > 1 else last == {1}
        return max(first) > 31 or (not first_as_days and (varies_as_days or len(last) > len(first)))

    def _order(self, given: str | None) -> str | np.ndarray:
        """As given, or as each file's values show, or else as the other files' do."""
        if given == _YEAR_FIRST and self.short.any() and self.short[self.swappable].all():
            return given
        cells, only = self.cells, {_DAY_FIRST: self.day_first, _MONTH_FIRST: self.month_first}
        by_day, by_month = map(cells.in_file_with, only.values())
        if cells.rows_with(mixed := self.month_first & by_day).any():
            other = cells.example(self.day_first & by_month)
            problem = f"has the month first, but {other} has the day first"
            cells.refuse(mixed, problem, "Write every date as YYYY-MM-DD.")
        if given in only:
            for shown in only.keys() - {given}:
                problem = f"is {shown}, but data.date_order says {given}"
                cells.refuse(only[shown], problem, "Correct the date or the setting.")
            return str(given)
        if by_day.any() != by_month.any():
            return _DAY_FIRST if by_day.any() else _MONTH_FIRST
        cells.refuse(
            self.swappable & self.reversible & ~by_day & ~by_month,
            "could be day first or month first, and no value in the column decides it",
            "Set data.date_order to day-first or month-first in the parameter file.",
        )
        return np.where(by_month, _MONTH_FIRST, _DAY_FIRST)

    def _refuse_half_converted(self) -> None:
        """A spreadsheet set to the other order swaps days 1 to 12, and leaves the rest as text."""
        cells, typed = self.cells, self.swappable
        iso = ~typed & matches(cells.values, r"(?:(?:19[1-9]|20[0-8])\d-\d\d-\d\d|\d{5}\b).*")
        against = cells.in_file_with((typed & self.reversible) | (iso & (self.day > 12)))
        swapped = iso & self.reversible & ~against
        counts = [np.bincount(cells.file_of, chosen)[cells.file_of] for chosen in (typed, swapped)]
        if cells.rows_with(swapped := swapped & (np.minimum(*counts) >= _FEWEST_CONVERTED)).any():
            example = cells.example(typed & cells.in_file_with(swapped))
            cells.refuse(
                swapped,
                "seems to have had its day and month swapped by a spreadsheet, which converted "
                f"only days 1 to 12 and left others as text, such as {example}",
                "Use the original export, or import this column as text.",
            )


def _run(numbers: np.ndarray) -> int:
    """The length of the shortest evenly spaced run that holds all these whole numbers."""
    offsets = numbers - numbers.min()
    return int(offsets.max() // max(np.gcd.reduce(offsets), 1)) + 1


def local_midnights(times: np.ndarray) -> np.ndarray:
    """The local days, if these are UTC times of the midnights in a zone that changed its clocks."""
    stamps = pd.DatetimeIndex(times, tz="UTC")
    hours = pd.unique(times[stamps.notna()].astype(np.int64) % 86400) / 3600
    if len(hours) == 2 and np.ptp(hours) in (1, 23):
        for zone in sorted(zoneinfo.available_timezones()):
            if stamps.dropna().tz_convert(zone).is_normalized:
                return np.asarray(stamps.tz_convert(zone).tz_localize(None))
    return times
