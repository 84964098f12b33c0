"""Telling whole-month totals, which are dated the 1st, from ordinary days."""

import numpy as np
import pandas as pd

BASELINE_DAYS = 10
MONTH_AT_LEAST = 6
# Fewer pincodes than this could surge together by chance.
CROWD = 10


def monthly_rows(rows: pd.DataFrame) -> np.ndarray:
    """Which of one side's rows (`date`, `pincode`, `total`) are totals for a month.

    A 1st is a month when its typical pincode has six times the updates of the days before it (at
    the start of the data, of the first ordinary days). Later days therefore change no verdict.
    """
    on_first = (rows["date"].dt.day == 1).to_numpy()
    monthly = on_first.copy()
    daily = rows[~on_first].sort_values("date", kind="stable")
    dates = daily["date"].unique()
    if not len(dates):
        return monthly
    for first, candidates in rows.reset_index(drop=True)[on_first].groupby("date"):
        before = dates.searchsorted(first)
        span = dates[max(before - BASELINE_DAYS, 0) :][:BASELINE_DAYS]
        start, stop = daily["date"].searchsorted([span[0], span[-1] + pd.Timedelta(days=1)])
        isolated = before == 0 or first - dates[before - 1] > pd.Timedelta(days=7)
        monthly[candidates.index] = _is_month(candidates, daily.iloc[start:stop], isolated)
    return monthly


def _is_month(candidates: pd.DataFrame, baseline: pd.DataFrame, isolated: bool) -> np.ndarray:
    usual = baseline.groupby(["pincode", "date"])["total"].sum().groupby("pincode").mean()
    ratio = (candidates.groupby("pincode")["total"].sum() / usual.clip(lower=1)).dropna()
    if isolated:
        overall = ratio.empty or ratio.median() >= MONTH_AT_LEAST
    else:
        overall = len(ratio) >= CROWD and ratio.median() >= MONTH_AT_LEAST
    # Files for different regions may have turned daily at different times.
    by_prefix = ratio.groupby(ratio.index // 1000).agg(["median", "size"])
    own_verdict = by_prefix.loc[by_prefix["size"] >= CROWD, "median"] >= MONTH_AT_LEAST
    return own_verdict.reindex(candidates["pincode"] // 1000, fill_value=overall).to_numpy(bool)
