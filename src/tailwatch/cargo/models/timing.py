"""When ships work their cargo: how far from the ETA they arrive, and how long they stay."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tailwatch.cargo.load.calls import ACTUAL_TIMES, FEWEST_TO_LEARN_FROM

LONGEST_DAYS = 45  # a longer delay or stay is a lay-up or a mistyped date
_DAY = np.timedelta64(1, "D")
_MOMENT = 1e-6  # in days; the stay of a call whose departure the log does not give


class Timing(NamedTuple):
    """For each call, in days: its arrival after its ETA, and its stay."""

    delay: np.ndarray
    stay: np.ndarray


class Pieces(NamedTuple):
    """Stays cut at midnight: the stay that each piece is `of`, its `day`, and its `share`."""

    of: np.ndarray
    day: np.ndarray
    share: np.ndarray


def day_numbers(times: pd.Series) -> np.ndarray:
    """Days since 1970, with the time of day as the fraction."""
    return (times.to_numpy("M8[s]") - np.datetime64(0, "s")) / _DAY


def timing(calls: pd.DataFrame) -> Timing:
    """The calls' own times. A call without them takes the median, or its ETA if few have any."""
    times = calls.reindex(columns=["eta", *ACTUAL_TIMES]).astype("M8[s]")
    eta, arrival, departure = (day_numbers(times[name]) for name in times)
    # A departure given as a bare date took place during that day.
    departure = departure + (departure % 1 == 0)
    delay = _filled(arrival - eta, -LONGEST_DAYS)
    return Timing(delay, np.maximum(_filled(departure - eta - delay, 0), _MOMENT))


def pieces(start: np.ndarray, stay: np.ndarray) -> Pieces:
    """Share each stay among the days that it touches.

    >>> pieces(np.array([0.5]), np.array([2.0])).share.tolist()
    [0.25, 0.5, 0.25]
    """
    start = start.round(6)  # or a midnight that arithmetic left a hair short spills backwards
    first, end = np.floor(start), start + stay
    count = np.maximum(np.ceil(end.round(6)) - first, 1).astype(int)
    of = np.repeat(np.arange(len(start)), count)
    day = first[of] + np.arange(len(of)) - (count.cumsum() - count)[of]
    worked = np.minimum(end[of], day + 1) - np.maximum(start[of], day)
    return Pieces(of, day.astype(int), worked / np.bincount(of, worked)[of])


def _filled(days: np.ndarray, least: float) -> np.ndarray:
    valid = (days >= least) & (days <= LONGEST_DAYS)
    if valid.sum() < min(FEWEST_TO_LEARN_FROM, len(days) / 2 + 0.5):
        return np.zeros(len(days))
    return np.where(valid, days, np.median(days[valid]))
