"""What a log of counts shows of its own shape."""

import re

import pandas as pd

from tailwatch.tables.headers import fold

COUNT = ("count", "counts")
_CALENDAR = ("year", "quarter", "month", "week", "day", "weekday", "hour", "index", "row")
_LABEL = re.compile(r"(?i)(\b(id|key|zip|(zip|pin|post)?code)|\w (no|nr|number)|#)$|^unnamed")


def likely_measures(numbers: pd.DataFrame, units: pd.Series, days: pd.Series) -> list[str]:
    """The column `count`, or else those that measure something and do not only label a row.

    A label is headed as one, or numbers the rows, or follows from the unit alone or the day alone.
    A column of 0 and 1 is a label too, beside any other measure.
    """
    if named := [name for name in numbers if fold(name) in COUNT]:
        return named
    shared_days = days.duplicated().mean() > 1 / 2

    def is_label(name: str, values: pd.Series) -> bool:
        words = re.sub(r"[\s_.]+|(?<=[a-z])(?=[A-Z])", " ", name).strip()
        if _LABEL.search(words) or fold(name) in _CALENDAR:
            return True
        if (
            values.max() - values.min() < 2 * len(values)
            and (values % 1 == 0).all()
            and values.is_unique
        ):
            return True
        follows = (units, days) if shared_days else (units,)
        return any(
            (values.groupby(by).max() > values.groupby(by).min()).sum() == 0 for by in follows
        )

    measures = [name for name in numbers if not is_label(name, numbers[name])]
    return [name for name in measures if not numbers[name].dropna().isin([0, 1]).all()] or measures


def are_totals(keys: pd.DataFrame) -> bool:
    """Whether a unit has one row a day, but for a few slips."""
    return bool(keys.duplicated().mean() <= 0.1)
