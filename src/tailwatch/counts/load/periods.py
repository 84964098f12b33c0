"""Whether a log is daily, weekly or monthly, and the date by which each period goes."""

import numpy as np
import pandas as pd

from tailwatch.anomalies.params import Period

_DAY = pd.Timedelta(days=1)


def evident_period(rows: pd.DataFrame, *, events: bool) -> Period:
    """From the shorter gaps between one unit's dates; for events, between any dates."""
    days = rows[["date"]].assign(unit=0 if events else rows["unit"]).drop_duplicates()
    gaps = days.sort_values("date").groupby("unit")["date"].diff().dt.days.dropna()
    short = gaps.quantile(0.1) if len(gaps) else 1
    return "month" if short >= 27 else "week" if short >= 6 else "day"


def period_dates(dates: pd.Series, period: Period, weekday: int | None) -> pd.Series:
    """Weekly reports go by the nearest such `weekday`; without one, days go by their Monday."""
    if period == "month":
        return pd.Series(dates.to_numpy("M8[M]").astype("M8[s]"), dates.index)
    if period == "day":
        return dates
    late = dates.dt.day_of_week if weekday is None else (dates.dt.day_of_week - weekday + 3) % 7 - 3
    return (dates - late * _DAY).astype("M8[s]")


def in_partial_periods(dates: pd.Series, period: Period) -> np.ndarray:
    """The rows of a first or last week or month that the log covers only in part."""
    spans = dates.dt.to_period("W" if period == "week" else "M")
    weekdays = dates.dt.day_of_week.unique()
    calendar = pd.date_range(spans.min().start_time, spans.max().end_time)
    lacking = calendar[calendar.day_of_week.isin(weekdays)]
    lacking = lacking[(lacking < dates.min()) | (lacking > dates.max())]
    return spans.isin(lacking.to_period(spans.dt.freq)).to_numpy()
