"""What a log shows of its own shape: its measures, what a row is, its period and its words."""

import re

import numpy as np
import pandas as pd

from tailwatch.anomalies.load import PERIOD_DAYS, RESULT_COLUMNS, Layout
from tailwatch.anomalies.params import Period
from tailwatch.common import fmt
from tailwatch.tables import Table
from tailwatch.tables.breaks import MOSTLY
from tailwatch.tables.headers import fold

COUNT = ("count", "counts")
_CALENDAR = ("year", "quarter", "month", "week", "day", "weekday", "hour", "index", "row")
_LABEL = re.compile(r"(?i)(\b(id|key|zip|(zip|pin|post)?code)|\w (no|nr|number)|#)$|^unnamed")
_DAY = pd.Timedelta(days=1)

# These are judgements. First, the shares of unit-days with two or three rows that are only slips.
_TWICE, _THRICE = 0.1, 0.02
_ODD_GAPS, _ODD_PERIODS = 0.1, 0.02  # shares of gaps that are short, and of periods given twice
_SEVERAL = 5  # rows that a day would hardly lack by chance: exp(-5) is under 1%
# The fewest days between a unit's dates in a log of each period.
_GAPS: dict = {"quarter": 80, "month": 27, "fortnight": 12, "half-month": 10, "week": 6}


def likely_measures(others: pd.DataFrame, units: pd.Series, days: pd.Series) -> list[str]:
    """The column `count`, or else the columns of numbers that do not only label a row.

    A label is headed as one, or numbers the rows, or follows from the unit alone or the day alone.
    A column of 0 and 1 is a label too, beside any other measure.
    """
    if named := [name for name in others if fold(name) in COUNT]:
        return named
    keys = (units, days) if days.duplicated().mean() > 1 / 2 else (units,)
    numbers = others.select_dtypes("number")
    varies = [(numbers.groupby(key).max() > numbers.groupby(key).min()).any() for key in keys]

    def is_label(name: str, values: pd.Series) -> bool:
        is_compact = values.max() - values.min() < 2 * len(values) and (values % 1 == 0).all()
        is_headed = _LABEL.search(" ".join(_words(name))) or fold(name) in _CALENDAR
        return bool(is_headed or (is_compact and values.is_unique))

    measures = [n for n in numbers.columns[np.all(varies, axis=0)] if not is_label(n, others[n])]
    return [name for name in measures if not others[name].dropna().isin([0, 1]).all()] or measures


def worded_amounts(others: pd.DataFrame) -> list[str]:
    """The columns of amounts in a unit that is not read, such as 12 kg."""
    texts = others.select_dtypes(["category", "str"]).items()
    pattern = r"[-+0-9.,]+ [^ 0-9]+"
    return [name for name, cells in texts if cells.dropna().str.fullmatch(pattern).mean() > MOSTLY]


def are_totals(keys: pd.DataFrame | pd.Series) -> bool:
    """Whether each key, such as a unit and a day, has one row, but for a few slips."""
    return bool(keys.duplicated().mean() <= _TWICE)


def is_panel(rows: pd.DataFrame) -> bool:
    """Whether most units have one row on most days, or else at each of the same hours every day."""
    times, days = rows["date"], rows["date"].dt.normalize()
    when = times if 2 * (times - days).nunique() <= times.nunique() else days
    is_full = 2 * len(rows) >= rows["unit"].nunique() * when.nunique()
    return is_full and are_totals(rows.filter(["unit", "group"]).assign(when=when))


def are_events(rows: pd.DataFrame, files: np.ndarray, measures: list[str]) -> bool:
    """Whether one file's rows for a unit and day are parts to add up, rather than repeats."""
    keys = rows.filter(["unit", "group"]).assign(day=rows["date"].dt.normalize(), file=files)

    def share_over(most: int, among: pd.DataFrame) -> float:
        return (among.groupby(list(keys), dropna=False).size() > most).mean()

    return bool(
        (rows[measures].nunique() == 1).all()
        or share_over(3, keys) > _THRICE
        or share_over(2, keys[~rows.duplicated()]) > _THRICE
        or share_over(1, keys[~rows.drop(columns=measures).duplicated()]) > _TWICE
    )


def event_ids(rows: pd.DataFrame, others: pd.Index) -> np.ndarray:
    """A number for each row from those `others` that tell events apart; 0 where none does."""
    distinct = len(rows.drop_duplicates()) if len(others) else 0
    ids = rows[[name for name in others if rows[name].nunique() >= MOSTLY * distinct]]
    return pd.util.hash_pandas_object(ids, index=False).to_numpy() if ids.size else np.array(0)


def _is_cut_off(times: pd.Series) -> bool:
    """Whether the last day ends before its weekday always does, or with several rows still due."""
    days = times.dt.normalize()
    clock, back = times - days, (days.max() - days).dt.days
    today, others = clock[back == 0], clock[(back > 0) & (back % 7 == 0)]
    beyond = (others > today.max()).groupby(days[others.index])
    after, before = beyond.sum(), beyond.size() - beyond.sum()
    due = (after * len(today) / before).where(before > 0, after - len(today))  # at today's pace
    ends = others.groupby(days[others.index]).max()
    return bool(due.median() >= _SEVERAL or (len(ends) > ends.nunique() == 1 and after.all()))


def periods(
    rows: pd.DataFrame, wanted: Period | None, times: pd.Series | None
) -> tuple[Period, pd.Series, dict[pd.Timestamp, str]]:
    """The period, each row's date by it, and a clause on each period that is partial.

    `times` are those of the rows, if they are events.
    """
    own = _evident_period(rows, events=times is not None)
    period, dates = wanted or own, rows["date"]
    own = min(own, period, key=PERIOD_DAYS.__getitem__)
    opening = f"The first {period} is partial, since the log starts on {fmt.day(dates.min())}"
    ending = f"The last {period} is partial, since the log ends on {fmt.day(dates.max())}"
    dates, partial = period_dates(dates, own, dates), {}
    if period != own:
        due = calendar(dates, own, margin=PERIOD_DAYS[period])
        due = due[due.dt.day_of_week.isin(dates.dt.day_of_week) | (own != "day")]
        lacking = set(period_dates(due[~due.between(dates.min(), dates.max())], period))
        dates = period_dates(dates, period)
        ends = {dates.min(): opening, dates.max(): ending}
        partial = {date: seen for date, seen in ends.items() if date in lacking}
    if times is not None and _is_cut_off(times):
        partial[dates.max()] = f"{ending} at {times.max():%H:%M}"
    return period, dates, partial


def _evident_period(rows: pd.DataFrame, *, events: bool) -> Period:
    """The longest period that fits the gaps between a unit's dates; for events, any dates."""
    days = rows[["date"]].assign(unit=0 if events else rows["unit"]).drop_duplicates()
    gaps = days.sort_values("date", kind="stable").groupby("unit")["date"].diff().dt.days.dropna()
    shortest = gaps.quantile(_ODD_GAPS)
    for period in (name for name, least in _GAPS.items() if shortest >= least):
        if period == "fortnight" and (gaps % 14 == 0).mean() < MOSTLY:
            continue
        # Four-weekly reports are not monthly ones: now and then a month would hold two.
        dated = days.assign(date=period_dates(days["date"], period, days["date"]))
        if dated.duplicated().mean() <= _ODD_PERIODS:
            return period
    return "day"


def period_dates(dates: pd.Series, period: Period, reports: pd.Series | None = None) -> pd.Series:
    """The date by which each one's period goes: its first day, and for weeks a Monday.

    `reports` are the dates of a log that has this period already. Its weeks go by the nearest usual
    weekday, and its half-months are cut between its two usual days, such as the 1st and the 15th.
    """
    if period in ("day", "week", "fortnight"):
        length, monday = PERIOD_DAYS[period], pd.Timestamp("1970-01-05")
        usual = 0 if reports is None else ((reports - monday).dt.days % length).mode()[0]
        early = 0 if reports is None else length // 2
        late = ((dates - monday).dt.days - usual + early) % length - early
        return (dates - late * _DAY).astype("M8[s]")
    if period == "half-month" and reports is not None:
        dates = dates + int(15.5 - reports.dt.day.quantile([1 / 4, 3 / 4]).mean()) * _DAY
    starts = dates.dt.to_period("Q" if period == "quarter" else "M").dt.start_time
    second_half = (dates.dt.day > 15) & (period == "half-month")
    return starts.mask(second_half, starts + 15 * _DAY).astype("M8[s]")


def calendar(dates: pd.Series, period: Period, margin: int = 0) -> pd.Series:
    """Every period's date, over the span of these and `margin` days on either side."""
    days = pd.date_range(dates.min() - margin * _DAY, dates.max() + margin * _DAY, unit="s")
    return period_dates(days.to_series(), period, dates).drop_duplicates()


def layout(table: Table, measures: list[str], period: Period) -> Layout:
    """The page's words for units, groups and measures come from the user's own headers."""
    names = [f"{n} count" if n in RESULT_COLUMNS else n for n in measures or ["events"]]
    used = table.sources[0].used
    words = {name: name.replace("_", " ") for name in names}
    words |= {name: _noun(used[name][0]) or name for name in ("unit", "group") if name in used}
    words["units"], families = _plural(words.get("unit", "unit")), {name: [name] for name in names}
    return Layout(families, period=period, words=words, source="counts ({})")


def _words(header: str) -> list[str]:
    return [word for word in re.split(r"[\s_.-]+|(?<=[a-z])(?=[A-Z])", header) if word]


def _noun(header: str) -> str:
    """What a column names; empty if that is not plain.

    >>> _noun("Branch_ID"), _noun("StoreName"), _noun("ATM no."), _noun("id"), _noun("c17")
    ('branch', 'store', 'ATM', '', '')
    """
    parts = [p for p in _words(header) if not re.fullmatch("(?i)id|name|code|no|number|key", p)]
    text = " ".join(part if part.isupper() and len(part) <= 3 else part.lower() for part in parts)
    return text if re.fullmatch("[A-Za-z ]{3,24}", text) else ""


def _plural(word: str) -> str:
    """Branches, counties, bays; and stores for both store and stores."""
    if re.search("(ss|us|x|ch|sh)$", word):
        return f"{word}es"
    return re.sub("(?<=[^aeiou])y$", "ie", word).removesuffix("s") + "s"
