"""Dates as people type them. The order of day and month is never guessed."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from tailwatch.errors import InputError
from tailwatch.tables.sheet import Cells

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
_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[ T](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9])?"
_DECORATION = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b|\b(de|of)\b"
)
_SEPARATORS = re.compile(r"[-/.,' \u2010-\u2015年月日]+")
_ORDERS = ("day-first", "month-first")
_YEAR_FIRST = "year-first"
_FEWEST_CONVERTED = 3
_EXCEL_EPOCH = date(1899, 12, 30)
_AMOUNT = re.compile(r"-?(?:[0-9]{1,7}|[0-9]*[.,][0-9]+)")
_SAMPLE = 50
_MOSTLY = 0.8
_CENTURY_PIVOT = 69
_PLAUSIBLE_YEARS = (1905, 2199)
_PLACEHOLDERS = np.array(
    ["1969-12-31", "1970-01-01", "2099-01-01", "2099-12-01", "2099-12-31", "2100-01-01"], "M8[D]"
)


class _Parts(NamedTuple):
    """A date read as day first. It is `swappable` when month first could have been meant, and
    `short` when year first could.
    """

    year: int = -1
    month: int = 1
    day: int = 1
    swappable: bool = False
    seconds: int = 0
    short: bool = False


def unaccented(text: str) -> str:
    """In lower case, with plain letters and digits."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).lower()


def _split(text: str) -> _Parts:
    text = unaccented(text)
    seconds = 0
    if clock := _CLOCK.search(text):
        hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
        hour = hour % 12 + 12 * (clock[4] == "p") if clock[4] else hour
        if hour > 24 or minute > 59 or second > 60:
            return _Parts()
        seconds, text = (
            3600 * hour + 60 * minute + second,
            text[: clock.start()] + text[clock.end() :],
        )
    if serial := re.fullmatch(r"([2-7]\d{4})(\.\d+)?", text):
        day = _EXCEL_EPOCH + timedelta(int(serial[1]))
        return _Parts(day.year, day.month, day.day, seconds=round(float(serial[2] or 0) * 86400))
    if re.fullmatch(r"\d{4}\.1", text):  # January, or October after a spreadsheet dropped its 0
        return _Parts()
    if packed := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)?", text):
        text = "-".join(filter(None, packed.groups()))
    spaced = re.sub(r"([a-z]+)", r" \1 ", _DECORATION.sub("", text))
    parts = [part for part in _SEPARATORS.split(spaced) if part]
    short = len(parts) == 3 and all(len(part) == 2 for part in parts)
    return _calendar(parts)._replace(seconds=seconds, short=short)


def _calendar(parts: list[str]) -> _Parts:
    shape = "".join(map(_shape, parts))
    values = [MONTHS.get(part) or (int(part) if part.isdecimal() else 0) for part in parts]
    if shape in ("Mn", "nMn", "Mnn", "nnn") and len(parts[-1]) == 2:
        values[-1] += 2000 if values[-1] < _CENTURY_PIVOT else 1900
        shape = shape[:-1] + "Y"
    match shape:
        case "Yn" | "YM" | "Ynn" | "YMn":
            return _Parts(*values)  # type: ignore[arg-type]
        case "nY" | "MY":
            return _Parts(values[1], values[0])
        case "MnY":
            return _Parts(values[2], values[0], values[1])
        case "nMY" | "nnY":
            return _Parts(values[2], values[1], values[0], swappable=shape == "nnY")
    return _Parts()


def _shape(part: str) -> str:
    if part.isdecimal():
        return {1: "n", 2: "n", 4: "Y"}.get(len(part), "?")
    return "M" if part in MONTHS else "?"


def looks_like_dates(texts: pd.Series) -> bool:
    """Whether these distinct texts are dates, in a form that no amount is written in."""
    sample = texts.iloc[:: max(len(texts) // _SAMPLE, 1)].tolist()
    dates = (_split(text) for text in sample if not _AMOUNT.fullmatch(text))
    earliest, latest = _PLAUSIBLE_YEARS
    real = (earliest <= d.year <= latest and 0 < min(d.day, d.month) <= 12 for d in dates)
    return sum(real) >= _MOSTLY * len(sample)


@dataclass(frozen=True)
class Dates:
    """A date column before the order of day and month is settled."""

    cells: Cells
    parts: pd.DataFrame

    @classmethod
    def scan(cls, cells: Cells) -> Self:
        # Times seldom repeat, but their days do: only the day of an ISO time is split in Python.
        iso = cells.values.str.fullmatch(_ISO)
        codes, texts = cells.values.mask(iso, cells.values.str[:10]).factorize()
        parts = pd.DataFrame(map(_split, texts), columns=_Parts._fields).astype(
            _Parts.__annotations__
        )
        parts = parts.take(codes).reset_index(drop=True)
        if iso.any():
            clock = "1970-01-01 " + cells.values[iso].str[11:]
            parts.loc[iso, "seconds"] = (
                pa.array(clock).cast(pa.timestamp("s")).cast(pa.int64()).to_numpy()
            )
        return cls(cells, parts)

    def checked(
        self, given: str | None, siblings: Sequence[Self], usual: Collection[str] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `parse`, but an undecided order or a cell that is no date stops the run.

        The `usual` order, that of earlier rows, decides where these values cannot.
        """
        self._refuse_half_converted()
        if not given and _may_be_year_first(pd.concat([one.parts for one in siblings])):
            self.cells.refuse(
                self.parts["short"],
                "could have the year first or last",
                "Set data.date_order to year-first, day-first or month-first.",
            )
        if len(usual) == 1 and not any(one.evidence for one in siblings):
            given = given or next(iter(usual))
        times, placeholder = self.parse(self._order(given, siblings))
        self.cells.refuse(
            np.isnat(times) & ~placeholder & ~self.cells.missing,
            "is not a date",
            "Write it as YYYY-MM-DD or YYYY-MM, or leave the cell blank if it is unknown.",
        )
        return times, placeholder

    def loosely(
        self, given: str | None, siblings: Sequence[Self]
    ) -> tuple[np.ndarray, np.ndarray, str]:
        """One time per distinct value, which of them rest on a guess, and the order used."""
        guessed = np.zeros(len(self.parts), bool)
        if not given and _may_be_year_first(pd.concat([one.parts for one in siblings])):
            order, guessed = _YEAR_FIRST, self.parts["short"].to_numpy()
        else:
            try:
                order = self._order(given, siblings)
            except InputError:
                order, guessed = self._likeliest_order(), self.parts["swappable"].to_numpy()
        return self.parse(order)[0], guessed, order

    def _likeliest_order(self) -> str:
        """The one that most values need; or else monthly dates, which vary more in their month."""
        swappable = self.parts[self.parts["swappable"]]
        months = {"day-first": swappable["month"], "month-first": swappable["day"]}
        return max(_ORDERS, key=lambda order: (self._only(order).sum(), months[order].nunique()))

    def _only(self, order: str) -> pd.Series:
        """Values that can be read in this order alone."""
        day, month = ("day", "month") if order == "day-first" else ("month", "day")
        return self.parts["swappable"] & (self.parts[day] > 12) & (self.parts[month] <= 12)

    @cached_property
    def evidence(self) -> set[str]:
        return {order for order in _ORDERS if self._only(order).any()}

    def _order(self, given: str | None, siblings: Sequence[Self]) -> str:
        """The order for this column: as given, or from its values here or in the other files."""
        if given == _YEAR_FIRST:
            if self.parts["short"].any() and self.parts["short"][self.parts["swappable"]].all():
                return given
            given = None  # it is meant for another column
        if len(self.evidence) > 1:
            line, text = self.cells.first(self._only("day-first"))
            problem = f"has the month first, but '{text}' in row {line} has the day first"
            self.cells.fail(self._only("month-first"), problem, "Write every date as YYYY-MM-DD.")
        for shown in self.evidence - {given} if given else ():
            problem = f"is {shown}, but data.date_order says {given}"
            self.cells.fail(self._only(shown), problem, "Correct the date or the setting.")
        orders = {given} if given else self.evidence or set().union(*(s.evidence for s in siblings))
        if len(orders) == 1:
            return next(iter(orders))
        self.cells.refuse(
            self.parts["swappable"] & self._reversible,
            "could be day first or month first, and no value in the column decides it",
            "Set data.date_order to day-first or month-first in the parameter file.",
        )
        return "day-first"

    @property
    def _reversible(self) -> pd.Series:
        """Values that would be another date if their day and month changed places."""
        day, month = self.parts["day"], self.parts["month"]
        return day.between(1, 12) & month.between(1, 12) & (day != month)

    def _refuse_half_converted(self) -> None:
        """A spreadsheet set to the other order swaps days 1 to 12, and leaves the rest as text."""
        typed, day = self.parts["swappable"], self.parts["day"]
        if not typed.any() or (typed & self._reversible).any():
            return
        converted = ~typed & self.cells.values.str.match(r"(?:19[1-9]|20[0-8])\d-\d\d-\d\d|\d{5}\b")
        swapped = converted & self._reversible
        if (day[converted] <= 12).all() and min(swapped.sum(), typed.sum()) >= _FEWEST_CONVERTED:
            line, text = self.cells.first(typed)
            self.cells.fail(
                swapped,
                "seems to have had its day and month swapped by a spreadsheet, which converted "
                f"only days 1 to 12 and left others as text, such as '{text}' in row {line}",
                "Use the original export, or import this column as text.",
            )

    def parse(self, order: str) -> tuple[np.ndarray, np.ndarray]:
        """One time per distinct value, missing where it is none; and which are placeholders."""
        year, month, day, swappable, seconds, short = (
            self.parts[f].to_numpy() for f in _Parts._fields
        )
        if order == "month-first":
            month, day = np.where(swappable, day, month), np.where(swappable, month, day)
        if order == _YEAR_FIRST:
            in_full = day + np.where(day < _CENTURY_PIVOT, 2000, 1900)
            year, day = np.where(short, in_full, year), np.where(short, year % 100, day)
        months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
        real = (year >= 0) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
        implausible = (year >= 0) & (year < _PLAUSIBLE_YEARS[0]) | (year > _PLAUSIBLE_YEARS[1])
        # Other far-off years, such as 0224 or 3024, are typing slips and not stand-ins.
        stand_in = np.isin(year, (0, 1, 1753, 1899, 1900, 1901, 1904, 2999, 9999))
        placeholder = stand_in | np.isin(days, _PLACEHOLDERS) & real
        placeholder |= ((month == 0) & (day == 0)) | self.cells.values.isin(
            ["0", "00:00:00"]
        ).to_numpy()
        absent = placeholder | ~real | implausible
        times = days.astype("M8[s]") + seconds.astype("m8[s]")
        return np.where(absent, np.datetime64("NaT", "s"), times), placeholder


def _may_be_year_first(parts: pd.DataFrame) -> bool:
    """Whether dates such as 24-01-31 vary as if their last number were the day."""
    short = parts[parts["short"] & (parts["month"] > 0)]
    first, last = short["day"], short["year"] % 100
    if short.empty or not (last.between(1, 31) & (short["month"] <= 12)).all():
        return False
    if (first > 31).any():
        return True
    varies_as_days = _like_days(last) if last.nunique() > 1 else (last == 1).all()
    return not _like_days(first) and bool(varies_as_days or last.nunique() > first.nunique())


def _like_days(numbers: pd.Series) -> bool:
    """The first or last of the month, or spread more widely than years of records are."""
    usual = numbers.isin([1, 28, 29, 30, 31]).all()
    return bool(usual or (numbers.min() <= 7 and numbers.max() >= 27))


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
    )
]
_QUARTER = re.compile(
    rf"(?<![a-z])q([1-4]){_GAP}({_YEAR})(?![-/]?\d)|(?<!fy)(?<!fy )({_YEAR}){_GAP}q([1-4])"
)
_PRINTED = re.compile(
    r"\b(?:printed|generated|exported|downloaded|created|published|run (?:on|at|date))\b.*"
)


def dates_in(text: str) -> list[str]:
    """The dates written in a name or a title, as text that the date reader takes."""
    text = _PRINTED.sub("", unaccented(re.sub("_|(?<=[a-z])(?=[A-Z])", " ", text)))
    for form in _FORMS:
        if found := form.findall(text):
            return list(dict.fromkeys(re.sub(r"(?<=\d)[m.](?=\d\d?$)", "-", one) for one in found))
    return [f"{a or b}-{3 * int(q or r):02d}" for q, a, b, r in _QUARTER.findall(text)]


def month_in(texts: str | Iterable[str]) -> str | None:
    """The date in the first of these texts that has any, unless it has several."""
    found = next(filter(None, map(dates_in, [texts] if isinstance(texts, str) else texts)), [])
    return found[0] if len(found) == 1 else None
