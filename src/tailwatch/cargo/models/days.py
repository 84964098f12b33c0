"""From forecasts of single calls to what a planner reads: tonnes by day and cargo type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from tailwatch.cargo.load.calls import (
    ALL_CARGO,
    FEWEST_TO_LEARN_FROM,
    OTHER_CARGO,
    SEPARATORS,
    among,
    cargo_columns,
    labels,
    later,
    moving,
    tonnes,
)
from tailwatch.cargo.models.conformal import interval_score
from tailwatch.cargo.models.recommended import Forecast, Recommended
from tailwatch.cargo.models.timing import day_numbers, pieces, timing
from tailwatch.cargo.params import TARGETS

SCENARIOS = 1000
LEAST_DAY_SHARE = 0.025  # of a call's tonnes; less on a day goes to its other days
SHOCKS = (0, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6)
CALIBRATION_SHARE = 0.25
FEWEST_CALIBRATION_DAYS = 10
_RANGE = ["target", "cargo", "expected", "low", "high"]
_LAYOUTS = (
    ["day", "row", "target", "expected"],
    ["day", "calls", *_RANGE, "by_eta", "alongside", "listed"],
    _RANGE,
)


class Shocks(NamedTuple):
    """The relative error that all of a day's or a week's calls share: no adding up cancels it."""

    day: float
    week: float


@dataclass(frozen=True)
class Schedule:
    """Expected tonnes for each ship and day, for each day and cargo type, and for the period.

    `expected` is the mean over all outcomes, no cargo included, so ships add up to days.
    """

    ships: pd.DataFrame
    days: pd.DataFrame
    totals: pd.DataFrame

    @classmethod
    def empty(cls) -> Self:
        return cls(*(pd.DataFrame(columns=columns) for columns in _LAYOUTS))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        frames = zip(*((each.ships, each.days, each.totals) for each in parts), strict=True)
        return cls(*(pd.concat(group, ignore_index=True) for group in frames))


class Planner:
    """Spreads one target's forecasts over days and cargo types, as the analogues' were spread."""

    def __init__(self, model: Recommended, cargo_types: Mapping[str, str]) -> None:
        self.model, self.cargo_types = model, cargo_types
        past = by_cargo(model.cargoes, model.target, cargo_types)
        self.types = past.columns[past.any()]
        mixes = past[self.types].div(past[ALL_CARGO], axis="index").to_numpy()
        pure = np.eye(len(self.types))
        pure[:, 0] = 1
        self._mixes, self._timing = np.vstack([mixes, pure]), timing(model.cargoes)
        # Not a cached_property, whose lock in Python 3.11 would make the targets take turns.
        self._shocks: Shocks | None = None

    @property
    def shocks(self) -> Shocks:
        """Calibrated on the log's last weeks, forecast from the rest."""
        if self._shocks is None:
            self._shocks = self._calibrated()
        return self._shocks

    def _calibrated(self) -> Shocks:
        model, level = self.model, self.model.settings.coverage
        calls = model.complete_calls()
        last = later(calls, model.target, CALIBRATION_SHARE)
        past, coming = calls[~last], calls[last]
        days = np.unique(day_numbers(coming["eta"]).astype(int))
        few = len(moving(past, model.target)) < FEWEST_TO_LEARN_FROM
        if few or len(days) < FEWEST_CALIBRATION_DAYS:
            return Shocks(0, 0)
        fewer = model.settings.changed(trees=max(20, model.settings.trees // 4))
        trial = Planner(Recommended(past, model.target, fewer, model.seed), {})
        actual = trial.worked(coming)[ALL_CARGO].reindex(_dates(days), fill_value=0).to_numpy()
        scenarios, _, noise = trial._scenarios(trial.model.forecast(coming), coming, days)

        starts = np.arange(0, len(days), 7)
        moved, futures = (np.add.reduceat(each, starts) for each in (actual, scenarios))
        by_day, by_week = (
            _tried(actual, scenarios, noise, level),
            _tried(moved, futures, noise, level),
        )
        enough = min(by_day.index[by_day["held"] >= level], default=SHOCKS[-1])
        # Ships stay for days, so a few weeks say little. Holding enough days overshoots for one
        # odd ship, and the best score falls short when habits drift; each tempers the other.
        return Shocks(day=(enough + by_day["score"].idxmin()) / 2, week=by_week["score"].idxmin())

    def likely_cargo(self, made: Forecast, coming: pd.DataFrame) -> pd.Series:
        """The cargo that a call names, or else the type with most of its expected tonnes."""
        named = coming.reindex(columns=["cargo"])["cargo"].astype("str")
        if len(self.types) == 1:
            return named
        by_type = self._by_type(made, coming)[:, 1:]
        return named.fillna(pd.Series(self.types[1:][by_type.argmax(axis=1)], coming.index))

    def schedule(self, made: Forecast, coming: pd.DataFrame) -> Schedule:
        level, target = self.model.settings.coverage, self.model.target
        by_type = self._by_type(made, coming)
        call, day, amounts = self._expected(made, coming, by_type)
        days, place = np.unique(day, return_inverse=True)
        daily, whole, noise = self._scenarios(made, coming, days)
        daily, whole = (
            daily * _factors(noise, self.shocks.day),
            whole * _factors(noise, self.shocks.week),
        )
        dates, due = _dates(days), coming["eta"].dt.normalize()
        by_eta = pd.DataFrame(by_type, coming.index).groupby(due).sum()
        index = pd.MultiIndex.from_product([dates, self.types], names=["day", "cargo"])
        table = _ranged(_summed(place, len(days), amounts), daily, level, index)
        table = table.assign(
            calls=due.value_counts().reindex(table["day"], fill_value=0).to_numpy(),
            by_eta=by_eta.reindex(dates, fill_value=0).to_numpy().ravel(),
            alongside=self._alongside(coming, dates).to_numpy().ravel(),
            listed=table["day"] <= due.max(),
        )
        ships = {"day": dates[place], "row": coming.index[call], "expected": amounts[:, 0]}
        totals = _ranged(by_type.sum(axis=0), whole, level, self.types.rename("cargo"))
        frames = zip((pd.DataFrame(ships), table, totals), _LAYOUTS, strict=True)
        return Schedule(*(_tenths(frame.assign(target=target)[names]) for frame, names in frames))

    def worked(self, calls: pd.DataFrame) -> pd.DataFrame:
        """What logged calls really moved, by day and cargo type."""
        cargoes = moving(calls, self.model.target)
        delay, stay = timing(cargoes)
        cut = pieces(_starts(day_numbers(cargoes["eta"]) + delay, calls), stay)
        amounts = by_cargo(cargoes, self.model.target, self.cargo_types).iloc[cut.of]
        return amounts.mul(cut.share, axis="index").groupby(_dates(cut.day)).sum()

    def _alongside(self, coming: pd.DataFrame, dates: pd.DatetimeIndex) -> pd.DataFrame:
        """What ships that are already in the log have still to work."""
        history = self.model.history
        still = self.worked(history[~among(history, coming)])
        return still.reindex(index=dates, columns=self.types, fill_value=0)

    def _mix_of(self, made: Forecast, coming: pd.DataFrame) -> np.ndarray:
        """For each draw, its row of mixes: its analogue's, unless the call names one cargo."""
        names, types = labels(coming, "cargo"), self.types.str.lower()
        own = pd.Series(range(len(types)), types)[1:].groupby(level=0).first()
        place = own.reindex(names).to_numpy()
        single = (names != "") & ~names.str.contains(SEPARATORS["cargo"], regex=False)
        place = np.where(np.isnan(place) & single, own.get(OTHER_CARGO.lower(), np.nan), place)
        pure = (len(self.model.cargoes) + place)[:, None]
        return np.where(np.isnan(pure), made.analogues, pure).astype(int)

    def _weighed(
        self, group: np.ndarray, groups: int, mix: np.ndarray, amounts: np.ndarray
    ) -> np.ndarray:
        """Amounts added up by group, with a column for each cargo type."""
        shape = (groups, len(self._mixes))
        return sparse.coo_array((amounts, (group, mix)), shape=shape) @ self._mixes

    def _by_type(self, made: Forecast, coming: pd.DataFrame) -> np.ndarray:
        calls, draws = made.draws.shape
        amounts = made.draws * made.calls[["probability"]].to_numpy() / draws
        mix = self._mix_of(made, coming).ravel()
        return self._weighed(np.repeat(np.arange(calls), draws), calls, mix, amounts.ravel())

    def _cut(
        self, made: Forecast, coming: pd.DataFrame, call: np.ndarray, draw: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """These draws, day by day: the position among them, the day and the tonnes."""
        analogue, eta = made.analogues[call, draw], day_numbers(coming["eta"])[call]
        dated = np.flatnonzero(~np.isnan(eta))
        delay, stay = (days[analogue[dated]] for days in self._timing)
        cut = pieces(_starts(eta[dated] + delay, coming), stay)
        return dated[cut.of], cut.day, made.draws[call, draw][dated[cut.of]] * cut.share

    def _expected(
        self, made: Forecast, coming: pd.DataFrame, by_type: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each call and day on which it may work: the call, the day and the tonnes by type."""
        call, draw = np.indices(made.draws.shape)[..., ::2].reshape(2, -1)
        of, day, amounts = self._cut(made, coming, call, draw)
        first = day.min(initial=0)
        cell, cells = pd.factorize((day - first) * len(coming) + call[of], sort=True)
        day, call, weight = *np.divmod(cells, max(len(coming), 1)), np.bincount(cell, amounts)
        kept = weight >= np.minimum(LEAST_DAY_SHARE, 1 / np.bincount(call)[call]) * _of(
            call, weight
        )
        day, call, weight = day[kept] + first, call[kept], weight[kept]
        return call, day, by_type[call] * (weight / _of(call, weight))[:, None]

    def _scenarios(
        self, made: Forecast, coming: pd.DataFrame, days: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Possible futures by day, scenario and type; the same for all days; and shared noise."""
        rng = np.random.default_rng(self.model.seed)
        luck = rng.random((len(coming), SCENARIOS), np.float32)
        call, scenario = np.nonzero(luck < made.calls[["probability"]].to_numpy())
        draw = rng.integers(made.draws.shape[1], size=len(call))
        mix = self._mix_of(made, coming)[call, draw]
        whole = self._weighed(scenario, SCENARIOS, mix, made.draws[call, draw])
        of, day, amounts = self._cut(made, coming, call, draw)
        place = pd.Index(days).get_indexer(day)
        of, place, amounts = (values[place >= 0] for values in (of, place, amounts))
        cells = place * SCENARIOS + scenario[of]
        daily = self._weighed(cells, len(days) * SCENARIOS, mix[of], amounts)
        shape = (len(days), SCENARIOS, len(self.types))
        return daily.reshape(shape), whole, rng.standard_normal(SCENARIOS)


def by_cargo(calls: pd.DataFrame, target: str, cargo_types: Mapping[str, str]) -> pd.DataFrame:
    """Each call's tonnes: of all cargo, then of each type if the log has several."""
    columns = [column for column in cargo_columns(calls, target) if column in cargo_types]
    by_type = {ALL_CARGO: tonnes(calls, target)}
    several = any(len(cargo_columns(calls, each)) > 1 for each in TARGETS)
    for column in columns if several else ():
        if (name := cargo_types[column]) != ALL_CARGO:
            by_type[name] = by_type.get(name, 0) + calls[column]
    return pd.DataFrame(by_type)


def _starts(arrivals: np.ndarray, calls: pd.DataFrame) -> np.ndarray:
    """A ship that is still expected cannot have arrived before the list begins."""
    return np.maximum(arrivals, np.floor(np.nanmin(day_numbers(calls["eta"]), initial=np.inf)))


def _of(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(group, values)[group]


def _summed(group: np.ndarray, groups: int, values: np.ndarray) -> np.ndarray:
    totals = np.zeros((groups, values.shape[1]))
    np.add.at(totals, group, values)
    return totals


def _factors(noise: np.ndarray, shock: float) -> np.ndarray:
    return np.exp(shock * noise - shock**2 / 2)[:, None]


def _bounds(scenarios: np.ndarray, level: float) -> np.ndarray:
    """A row of lower bounds and a row of upper ones, over the axis before the cargo types."""
    return np.quantile(scenarios, [(1 - level) / 2, (1 + level) / 2], axis=-2).reshape(2, -1)


def _tried(
    actual: np.ndarray, scenarios: np.ndarray, noise: np.ndarray, level: float
) -> pd.DataFrame:
    """For each shock, the share of ranges that `held`, and their interval `score`."""
    ranges = (_bounds(scenarios * _factors(noise, shock), level) for shock in SHOCKS)
    rows = [
        (
            np.mean((low - 1 <= actual) & (actual <= high + 1)),
            interval_score(actual, low, high, level),
        )
        for low, high in ranges
    ]
    return pd.DataFrame(rows, SHOCKS, ["held", "score"])


def _tenths(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.round(dict.fromkeys(frame.select_dtypes(float), 1))


def _dates(days: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(days.astype("M8[D]").astype("M8[s]"))


def _ranged(
    expected: np.ndarray, scenarios: np.ndarray, level: float, index: pd.Index
) -> pd.DataFrame:
    mean, (low, high) = expected.ravel(), _bounds(scenarios, level)
    # One unlikely large call can put the mean beyond nineteen scenarios in twenty.
    figures = {"expected": mean, "low": np.minimum(low, mean), "high": np.maximum(high, mean)}
    return pd.DataFrame(figures, index).reset_index()
