"""Dates as people type them. The order of day and month is never guessed."""

import re
import zoneinfo
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tailwatch.errors import InputError
from tailwatch.tables.headers import unaccented
from tailwatch.tables.sheet import Stack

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
_ZONE = (
    r"(?:[a-z]+(?:/[a-z_]+)+|[a-z]{1,5})? ?(?:[+-][\d:]{1,5})? ?(?:[a-z]{3,5}|[(\[][^)\]]+[)\]])?"
)
_CLOCK = re.compile(
    r"(?:(?<=\d)t|[ ,]+(?:at |- )?)(\d{1,2})[:h](\d\d)(?::(\d\d)(?:[.,]\d+)?)?"
    rf" ?(?:([ap])\.? ?m\b\.?)? ?{_ZONE}(?= \d{{4}}$|$)"
)
_ISO = (
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}[ T](?:[01][0-9]|2[0-3]):[0-5][0-9]"
    r"(?::[0-5][0-9](?:\.[0-9]+)?(?:Z|[+-][0-9:]{2,5})?)?"
)
# Seconds from 1979 to 2032, or finer. The next ten digits would be 1990010100, a packed hour.
_UNIX = r"^([3-9]\d{8}|1[0-8]\d{8}|19[0-8]\d{7})(?:\d{3}){0,3}(?:\.\d+)?$"
_PACKED = re.compile(r"((?:19|20)\d\d)m?(\d\d)(?:(\d\d)(?:[t _]?(\d\d)(\d\d)?(\d\d)?z?)?)?")
_DECORATION = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b|\b(de|of)\b"
    r"|(?<=\d\d) ?a$| ?\*$"  # Primavera marks an actual date with A, and a constrained one with *
)
_SEPARATORS = re.compile(r"[-/.,'’ \u2010-\u2015年月日]+")
_SHAPES = dict.fromkeys(MONTHS, "M") | dict.fromkeys(("w", "wk", "week", "kw"), "W") | {"q": "Q"}
_LOOK_ALIKE = re.compile(r"-?(?:\d{1,7}|\d{9,}|\d*[.,]\d+)|[Qq]\d\W\d\d")  # amounts and codes
_ORDERS = _DAY_FIRST, _MONTH_FIRST = ("day-first", "month-first")
_YEAR_FIRST = "year-first"
_EXCEL_EPOCH = date(1899, 12, 30)
_CENTURY_PIVOT = 69  # as in POSIX
_PLAUSIBLE_YEARS = (1905, 2199)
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
_FORMS = [
    re.compile(rf"(?<!\d)(?:{form})(?!\d)")
    for form in (
        rf"{_NAME}{_GAP}{_NTH}[-/., ]+{_YEAR}|(?:(?<![a-z]){_NTH}{_GAP})?{_NAME}{_GAP}{_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}",
        rf"{_YEAR}{_MARK}{_MONTH}{_MARK}{_DAY}|{_DAY}{_MARK}{_DAY}{_MARK}{_YEAR}",
        rf"{_YEAR}(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])?",
        rf"{_YEAR}[-/. m]{_MONTH}|(?<![a-z])(?:{_MONTH}[-/.]|(?:0[1-9]|1[0-2]) ){_YEAR}",
        rf"(?:(?<![a-z]){_NTH}{_GAP})?{_NAME}{_GAP}\d\d|\d\d[-/.]\d\d[-/.]\d\d",
        rf"(?<![a-z])q[1-4]{_GAP}{_YEAR}(?![-/]?\d)|(?<!fy)(?<!fy ){_YEAR}{_GAP}q[1-4]",
    )
]
_PRINTED = re.compile(
    r"\b(?:printed|generated|exported|downloaded|created|published|run (?:on|at|date))\b.*"
)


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
    text, seconds = unaccented(text).removesuffix("*"), 0
    if packed := _PACKED.fullmatch(text):
        text = (
            "{}-{}-{} {}:{}:{}".format(*packed.groups("00"))
            if packed[3]
            else packed.expand(r"\1-\2")
        )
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
    form = "".join(map(_shape, parts))
    short = form == "nnn" and all(len(part) == 2 for part in parts)
    return _Parts(*_calendar(parts, form), seconds, form, short)


def _shape(part: str) -> str:
    if part.isdecimal():
        return {1: "n", 2: "n", 4: "Y"}.get(len(part), "?")
    return _SHAPES.get(part, "?")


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
    parts, (earliest, latest) = _split(text), _PLAUSIBLE_YEARS
    dated = earliest <= parts.year <= latest and 0 < min(parts.day, parts.month) <= 12
    return (dated or parts.form in ("Mn", "nM")) and not _LOOK_ALIKE.fullmatch(text)


def looks_like_dates(texts: pd.Series) -> bool:
    """Whether these distinct texts are dates, judged from a sample."""
    sample = texts.iloc[:: max(len(texts) // _SAMPLE, 1)]
    if sum(map(is_date, sample)) < _MOSTLY * len(sample):
        return False
    if all(len(_split(text).form) > 2 for text in sample):
        return True
    parts = _scan(texts.reset_index(drop=True))
    return bool((_fiscal(parts) | _yearless(parts)).mean() <= 1 - _MOSTLY)


def month_in(texts: Iterable[str]) -> str | None:
    """The date in the first of these names or titles that has any, unless it has several."""
    for text in texts:
        plain = _PRINTED.sub("", unaccented(re.sub("_|(?<=[a-z])(?=[A-Z])", " ", text)))
        for found in filter(None, (form.findall(plain) for form in _FORMS)):
            dates = {re.sub(r"(?<=\d)[m.](?=\d\d?$)| (?=\d\d$)", "-", one) for one in found}
            return dates.pop() if len(dates) == 1 else None
    return None


def _scan(texts: pd.Series) -> pd.DataFrame:
    """The `_Parts` of each text, the text itself, and whether its day and month could swap."""
    if (unix := texts.str.fullmatch(_UNIX)).mean() > 1 / 2:
        seconds = pa.array(texts.where(unix).str.replace(_UNIX, r"\1", regex=True)).cast(pa.int64())
        written = pd.Series(seconds.cast(pa.timestamp("s")).cast(pa.string()), dtype="str")
        texts = texts.mask(unix, written)
    # Times seldom repeat, but their days do: only the day of an ISO time is split in Python.
    iso = texts.str.fullmatch(_ISO)
    codes, distinct = texts.mask(iso, texts.str[:10]).factorize()
    parts = pd.DataFrame(map(_split, distinct), columns=_Parts._fields)
    parts = parts.astype(_Parts.__annotations__ | {"form": "category"})
    parts["swappable"] = parts["form"].isin(["nnY", "nnn"]) & (parts["year"] >= 0)
    parts = parts.take(codes).reset_index(drop=True).assign(text=texts)
    if iso.any():
        clock = pa.array("1970-01-01 " + texts[iso].str[11:19]).cast(pa.timestamp("s"))
        parts.loc[iso, "seconds"] = clock.cast(pa.int64()).to_numpy()
    return parts


def _fiscal(parts: pd.DataFrame) -> pd.Series:
    """Values such as 2006-07, in a column where the second number is the next year as a rule."""
    pairs = parts[parts["form"] == "Yn"].drop_duplicates(["year", "month"])
    follows = (pairs["year"] + 1) % 100 == pairs["month"]
    return (parts["form"] == "Yn") & (follows.sum() > 1 and follows.mean() >= _MOSTLY)


def _yearless(parts: pd.DataFrame, habit: Collection[str] = ()) -> pd.Series:
    """Days with no year. Mar 28 is one if its column is no longer a run of days than of months.

    A few values cannot show that. Then Mar-28 is a month, as spreadsheets write it, and Mar 28
    is one only if earlier rows were.
    """
    named = parts[parts["form"] == "Mn"].drop_duplicates(["year", "month"])
    year, month, day = named["year"], named["month"], named["year"] % 100
    as_days = pd.to_datetime({"year": year * 0 + 2000, "month": month, "day": day}, errors="coerce")
    doubtful = (year < 0).any() or not named["text"].str.fullmatch(r"\pL+\W*\d\d").all()
    if len(named) and as_days.notna().all() and "Mn" not in habit:
        shorter = _run(as_days.dt.day_of_year) <= _LEEWAY * _run(12 * year + month)
        doubtful |= shorter and (len(named) > 12 or named["text"].str.contains(r" \d").any())
    return parts["form"].isin(["nM", "Mn"] if doubtful else ["nM"])


def _run(numbers: pd.Series) -> int:
    """The length of the shortest evenly spaced run that holds all these whole numbers."""
    offsets = numbers - numbers.min()
    return int(offsets.max() // max(np.gcd.reduce(offsets.to_numpy()), 1)) + 1


class Dates:
    """A date column before the order of day and month is settled.

    `habit` is what it shows of how it is written, for reading later rows: orders, and the form Mn.
    """

    def __init__(self, cells: Stack) -> None:
        self.cells, self.parts = cells, _scan(cells.values)
        day, month, swappable = (self.parts[name] for name in ("day", "month", "swappable"))
        self.only = {
            _DAY_FIRST: swappable & (day > 12) & (month <= 12),
            _MONTH_FIRST: swappable & (month > 12) & (day <= 12),
        }
        self.reversible = day.between(1, 12) & month.between(1, 12) & (day != month)
        self.shown = [order for order in _ORDERS if self.only[order].any()]
        self.habit = [*self.shown, *{"Mn"}.intersection(self.parts["form"].cat.categories)]

    def checked(
        self, given: str | None, habit: Collection[str], *, quarters_end: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `parse`, but a doubtful form or a cell that is no date stops the run."""
        refuse, in_full = self.cells.refuse, "Give its month and year, as 2024-03-28 or 2024-03"
        refuse(_yearless(self.parts, habit), "seems to be a day with no year", f"{in_full}.")
        problem = "is a fiscal year, like the rest of its column, and not a month"
        refuse(_fiscal(self.parts), problem, "Write the month that you mean, as 2007-03.")
        self._refuse_half_converted()
        if not given and _may_be_year_first(self.parts):
            remedy = "Set data.date_order to year-first, day-first or month-first."
            refuse(self.parts["short"], "could have the year first or last", remedy)
        if len(usual := set(_ORDERS) & set(habit)) == 1 and not (self.shown or given):
            given = usual.pop()
        times, placeholder = self.parse(self._order(given), quarters_end=quarters_end)
        wrong = np.isnat(times) & ~placeholder & ~self.cells.missing
        refuse(wrong, "is not a date", f"{in_full}, or leave the cell blank if it is unknown.")
        return times, placeholder

    def loosely(self, given: str | None) -> tuple[np.ndarray, pd.Series, str]:
        """One time per distinct value, which of them rest on a guess, and the likeliest order."""
        if not given and _may_be_year_first(self.parts):
            return self.parse(_YEAR_FIRST)[0], self.parts["short"], _YEAR_FIRST
        with suppress(InputError):
            order = self._order(given)
            return self.parse(order)[0], pd.Series([False]), str(np.ravel(order)[-1])
        # The order that most values need; or else monthly dates, which vary more in their month.
        swappable = self.parts[self.parts["swappable"]]
        months = {_DAY_FIRST: swappable["month"], _MONTH_FIRST: swappable["day"]}
        order = max(_ORDERS, key=lambda one: (self.only[one].sum(), months[one].nunique()))
        return self.parse(order)[0], self.parts["swappable"], order

    def _order(self, given: str | None) -> str | np.ndarray:
        """As given, or as the values show; one for each value where the files differ."""
        short, swappable = self.parts["short"], self.parts["swappable"]
        if given == _YEAR_FIRST and short.any() and short[swappable].all():
            return given
        for cells, day_first, month_first in self._by_file(*self.only.values()):
            if day_first.any() and month_first.any():
                line, text = cells.first(day_first)
                problem = f"has the month first, but '{text}' in row {line} has the day first"
                cells.refuse(month_first, problem, "Write every date as YYYY-MM-DD.")
        if given in _ORDERS:
            for shown in set(self.shown) - {given}:
                problem = f"is {shown}, but data.date_order says {given}"
                self.cells.refuse(self.only[shown], problem, "Correct the date or the setting.")
            return str(given)
        if len(self.shown) == 1:
            return self.shown[0]
        by_day, by_month = (
            np.isin(self.cells.file, self.cells.file[v]) for v in self.only.values()
        )
        self.cells.refuse(
            swappable & self.reversible & ~by_day & ~by_month,
            "could be day first or month first, and no value in the column decides it",
            "Set data.date_order to day-first or month-first in the parameter file.",
        )
        return np.where(by_month, _MONTH_FIRST, _DAY_FIRST) if self.shown else _DAY_FIRST

    def _by_file(self, *per_value: pd.Series) -> Iterator[tuple[Any, ...]]:
        return zip(self.cells.files, *map(self.cells.split, per_value), strict=True)

    def _refuse_half_converted(self) -> None:
        """A spreadsheet set to the other order swaps days 1 to 12, and leaves the rest as text."""
        swappable, late = self.parts["swappable"], self.parts["day"] > 12
        if not swappable.any():
            return
        iso = ~swappable & self.cells.values.str.match(r"(?:19[1-9]|20[0-8])\d-\d\d-\d\d|\d{5}\b")
        against = (swappable & self.reversible) | (iso & late)
        for cells, typed, swapped, no in self._by_file(swappable, iso & self.reversible, against):
            if not no.any() and min(swapped.sum(), typed.sum()) >= _FEWEST_CONVERTED:
                line, text = cells.first(typed)
                cells.refuse(
                    swapped,
                    "seems to have had its day and month swapped by a spreadsheet, which converted "
                    f"only days 1 to 12 and left others as text, such as '{text}' in row {line}",
                    "Use the original export, or import this column as text.",
                )

    def parse(
        self, order: str | np.ndarray, *, quarters_end: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """One time per distinct value, missing where it is none; and which are placeholders."""
        year, month, day = (self.parts[name].to_numpy() for name in ("year", "month", "day"))
        swapped = self.parts["swappable"].to_numpy() & (order == _MONTH_FIRST)
        month, day = np.where(swapped, day, month), np.where(swapped, month, day)
        if (short := self.parts["short"].to_numpy() & (order == _YEAR_FIRST)).any():
            in_full = day + np.where(day < _CENTURY_PIVOT, 2000, 1900)
            year, day = np.where(short, in_full, year), np.where(short, year % 100, day)
        if quarters_end:
            month = np.where(self.parts["form"].str.contains("Q"), month + 2, month)
        months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
        real = (year >= 0) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
        implausible = (year >= 0) & (year < _PLAUSIBLE_YEARS[0]) | (year > _PLAUSIBLE_YEARS[1])
        # Other far-off years, such as 0224 or 3024, are typing slips and not stand-ins.
        stand_in = np.isin(year, (0, 1, 1753, 1899, 1900, 1901, 1904, 2999, 9999))
        zero = ((month == 0) & (day == 0)) | self.cells.values.isin(["0", "00:00:00"]).to_numpy()
        placeholder = stand_in | zero | np.isin(days, _PLACEHOLDERS) & real
        times = days.astype("M8[s]") + self.parts["seconds"].to_numpy().astype("m8[s]")
        times[placeholder | ~real | implausible] = np.datetime64("NaT", "s")
        return times, placeholder


def local_midnights(times: np.ndarray, habit: Collection[str]) -> tuple[np.ndarray, list[str]]:
    """The local days, if these are UTC times of the midnights in a zone that changed its clocks.

    Also one time at each of up to three hours of the day, as the `habit` for later rows.
    """
    earlier = np.array([text for text in habit if text[0].isdigit()], "M8[s]")
    known = np.concatenate([earlier, times[~np.isnat(times)]])
    hours = pd.Series(known.astype(np.int64) % 86400 / 3600).drop_duplicates()[:3]
    if len(hours) == 2 and np.ptp(hours) in (1, 23):
        stamps = pd.DatetimeIndex(known, tz="UTC").unique()
        zones = (z for z in zoneinfo.available_timezones() if stamps.tz_convert(z).is_normalized)
        if zone := min(zones, default=None):
            times = np.asarray(pd.DatetimeIndex(times, tz="UTC").tz_convert(zone).tz_localize(None))
    return times, list(map(str, known[hours.index]))


def _may_be_year_first(parts: pd.DataFrame) -> bool:
    """Whether dates such as 24-01-31 vary as if their last number were the day."""
    short = parts[parts["short"] & (parts["month"] > 0)]
    first, last = short["day"], short["year"] % 100
    if short.empty or not (last.between(1, 31) & (short["month"] <= 12)).all():
        return False
    if (first > 31).any():
        return True
    # Days are the first or last of the month, or spread more widely than years of records are.
    first_as_days, last_as_days = (
        n.isin([1, 28, 29, 30, 31]).all() or (n.min() <= 7 and n.max() >= 27) for n in (first, last)
    )
    varies_as_days = last_as_days if last.nunique() > 1 else (last == 1).all()
    return not first_as_days and bool(varies_as_days or last.nunique() > first.nunique())
