"""The cleaned table as features, a target, and the groups that a fold must not split."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailwatch.balancing.load import MIN_TIMES, feature_names, row_groups, target_name, time_name
from tailwatch.balancing.params import Params
from tailwatch.base.additions import Feature, feature_values, looking_ahead
from tailwatch.errors import InputError

# Both are judgements.
YEARS_FOR_SEASONS = 2  # in a shorter table, a month would give away the level of its other days
ROWS_TRIED_ALONE = 5  # in the leak test of an added feature


class Examples(NamedTuple):
    """Rows in an order that their values decide, so that the file's order changes no result.

    Rows with the same number in `groups` share a fold; under `time`, the numbers rise with it.
    Those with the same number in `units` are bootstrapped together.
    """

    features: pd.DataFrame
    target: pd.Series
    groups: np.ndarray
    units: np.ndarray

    def __repr__(self) -> str:
        return f"{len(self.target):,} examples: .features, .target, .groups and .units."

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(part.take(rows, axis=0) for part in self))


def examples(frame: pd.DataFrame, params: Params, added: Mapping[str, Feature]) -> Examples:
    target, time = target_name(params), time_name(frame, params)
    hashes = pd.util.hash_pandas_object(frame.drop(columns=target), index=False)
    frame = frame.iloc[np.lexsort([frame[target], hashes])]
    features = build(frame, params, added)
    for name, dates in frame[feature_names(frame, params)].select_dtypes("M8").items():
        if (dates.max() - dates.min()).days < 365 * YEARS_FOR_SEASONS:
            features = features.drop(columns=f"{name} (month)")
    for name, feature in added.items():
        _refuse_unless_rowwise(name, feature, frame, target)
    units = row_groups(frame, params)[0]
    if not time:
        return Examples(features, frame[target], units, units)
    # A period is a day, or an exact time where there are too few days for folds.
    days = frame[time].dt.normalize() if frame[time].dtype.kind == "M" else frame[time]
    periods = pd.factorize(days if days.nunique() >= MIN_TIMES else frame[time], sort=True)[0]
    return Examples(features, frame[target], periods, units if params.group else periods)


def build(frame: pd.DataFrame, params: Params, added: Mapping[str, Feature]) -> pd.DataFrame:
    """Every feature of these rows, each from its own row alone."""
    built = {}
    for name, column in frame[feature_names(frame, params)].items():
        if column.dtype.kind != "M":
            built[name] = column
            continue
        parts = {"weekday": column.dt.day_of_week, "month": column.dt.month, "hour": column.dt.hour}
        built |= {f"{name} ({part})": values.astype(float) for part, values in parts.items()}
        if params.time:  # only forward folds can test a trend without seeing both its sides
            built[name] = (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
    for name, feature in added.items():
        if name in frame or name in built:
            raise InputError(f"'{name}' is a column already. Give the feature another name.")
        built[name] = _added(name, feature, frame, target_name(params))
    return pd.DataFrame(built)


def _added(name: str, feature: Feature, frame: pd.DataFrame, target: str) -> pd.Series:
    values = feature_values(name, feature, frame, target)
    if values.dtype.kind in "biuf":
        return values.astype(float).replace([np.inf, -np.inf], np.nan)
    return values.astype("category")


def _refuse_unless_rowwise(name: str, feature: Feature, frame: pd.DataFrame, target: str) -> None:
    """A value that other rows can change may leak, and would differ from one batch to the next."""

    def built(rows: pd.DataFrame) -> pd.DataFrame:
        values = _added(name, feature, rows, target)  # single precision will hide rounding
        return (values.astype("float32") if values.dtype.kind == "f" else values).to_frame()

    whole, place = built(frame), pd.Series(range(len(frame)))
    alone = [place == n for n in np.linspace(0, len(frame) - 1, ROWS_TRIED_ALONE, dtype=int)]
    if any(looking_ahead(built, frame, kept, whole) for kept in (place % 2 == 0, *alone)):
        raise InputError(
            f"The feature '{name}' changes when other rows are left out, so it can leak and"
            " cannot be computed for a new row. Use each row's own values only."
        )
