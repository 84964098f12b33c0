"""From forecasts of single calls to tonnes by day and cargo type, by Monte Carlo simulation.

A draw of a call takes its analogue's mix of cargo types, delay after the ETA, and length of stay.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from tailwatch.cargo.calls import (
    ACTUAL_TIMES,
    ALL_CARGO,
    FEWEST_TO_LEARN_FROM,
    OTHER_CARGO,
    SEPARATORS,
    cargo_columns,
    labels,
    later,
    moving,
    tonnes,
)
from tailwatch.cargo.models import Forecast, HurdleModel, central_range
from tailwatch.cargo.params import TARGETS

# All are judgements.
SCENARIOS = 1000
LEAST_DAY_SHARE = 0.025  # of a call's tonnes; less on a day goes to its other days
LONGEST_DAYS = 45  # a longer delay or stay is a lay-up or a mistyped date
SHOCKS = (0, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6)  # the sizes that are tried
CALIBRATION_SHARE = 0.25  # of the log's cargoes, the latest
FEWEST_CALIBRATION_DAYS = 10
MOST_OVERDUE = 0.1  # of a list; with more, the log is taken to overlap it
_INSTANT = 1e-6  # in days; the stay of a call whose departure the log does not give
_RANGE = ["target", "cargo", "expected", "low", "high"]
COLUMNS = (
    ["day", "row", "target", "expected"],
    ["day", "calls", *_RANGE, "by_eta", "alongside", "listed", "total", "total_low", "total_high"],
    [*_RANGE, "alongside", "total"],
    ["day", "row", "in_port", "target", "cargo", "tonnes"],
)


class Schedule(NamedTuple):
    """Tonnes for the `ships` by day, for the `days` by cargo type, and the period's `totals`.

    `expected` is the expected calls' mean over all outcomes, no cargo included, and `alongside`
    comes from logged ships that are still in port. `work` has the whole tonnes of both kinds of
    ship by day and cargo type, which add up to the days' `total`.
    """

    ships: pd.DataFrame
    days: pd.DataFrame
    totals: pd.DataFrame
    work: pd.DataFrame

    def __repr__(self) -> str:
        sizes = (f"{name}: {len(rows):,} rows" for name, rows in self._asdict().items())
        return f"Schedule({', '.join(sizes)})"


@dataclass(frozen=True, repr=False)
class Explanation:
    """How one `call` gets its forecast for one `target`.

    `features` are the numbers that the forest sees, and `draws` equally likely `tonnes`, each with
    the past call that it came from. `terms` has `AnalogueForest.terms` and the forecast, `scores`
    the log's conformity scores, and `days` each day's share of the call's tonnes.
    """

    target: str
    call: pd.DataFrame
    features: pd.DataFrame
    draws: pd.DataFrame
    terms: pd.Series
    scores: pd.Series
    days: pd.DataFrame

    def __repr__(self) -> str:
        return f"Explanation of row {self.call.index[0]}, with {', '.join(vars(self))}"


class Shocks(NamedTuple):
    """Common shocks: the sigma of a lognormal factor on all of a day's, or a week's, tonnes."""

    day: float
    week: float


class Scheduler:
    """Spreads the forecasts of one target's `model` over days and cargo `types`."""

    def __init__(self, model: HurdleModel, cargo_types: Mapping[str, str]) -> None:
        self.model, self.cargo_types = model, cargo_types
        past = by_cargo(model.cargoes, model.target, cargo_types)
        self.types = past.columns[past.any()]
        # A mix has the share of each type, after a 1 for all cargo. Pure ones follow the log's.
        mixes = past[self.types].div(past[ALL_CARGO], axis="index").to_numpy()
        pure = np.eye(len(self.types))
        pure[:, 0] = 1
        self._mixes, self._timing = np.vstack([mixes, pure]), delay_and_stay(model.cargoes)
        self._shocks: Shocks | None = None

    def __repr__(self) -> str:
        return f"Scheduler of a {self.model}"

    def shocks(self) -> Shocks:
        # Not a cached_property, whose lock in Python 3.11 would make the targets take turns.
        self._shocks = self._shocks or self._calibrate()
        return self._shocks

    def likely_cargo(self, made: Forecast, coming: pd.DataFrame) -> pd.Series:
        """The cargo that a call names, or else the type with most of its expected tonnes."""
        named = coming.reindex(columns=["cargo"])["cargo"].astype("str")
        if len(self.types) == 1:
            return named
        by_type = self._expected_by_type(made, coming)[:, 1:]
        return named.fillna(pd.Series(self.types[1:][by_type.argmax(axis=1)], coming.index))

    def schedule(
        self, made: Forecast, coming: pd.DataFrame, etas: pd.Series, logged: pd.DataFrame
    ) -> Schedule:
        """The `coming` calls, from a list with these `etas`, beside the `logged` work in port."""
        arrivals, by_type = self._arrivals(made, coming, etas), self._expected_by_type(made, coming)
        call, day, share = self._day_shares(made, arrivals)
        index = pd.MultiIndex.from_arrays([_dates(day), coming.index[call]], names=["day", "row"])
        planned = pd.DataFrame(by_type[call] * share[:, None], index, self.types)
        calendar = self._calendar(etas)
        logged = logged[logged.index.get_level_values("day") >= calendar.min()]
        logged = logged.reindex(columns=self.types, fill_value=0)
        work = _whole_tonnes(pd.concat({False: planned, True: logged}, names=["in_port"]))
        dates = planned.index.unique("day").union(logged.index.unique("day"))
        dates = dates.union(calendar[(calendar <= dates.max()) | (calendar <= etas.max())])

        def by_day(amounts: pd.DataFrame) -> np.ndarray:
            sums = amounts.groupby(level="day").sum()
            return sums.reindex(index=dates, columns=self.types, fill_value=0).to_numpy(float)

        daily, whole, noise = self._scenarios(made, coming, arrivals, _day_numbers(dates))
        rows = pd.MultiIndex.from_product([dates, self.types], names=["day", "cargo"])
        table = self._with_range(by_day(planned), _shocked(daily, noise, self.shocks().day), rows)
        due, total = coming["eta"].dt.normalize(), work.groupby(["day", "cargo"]).sum().unstack()
        table = table.assign(
            calls=due.value_counts().reindex(table["day"], fill_value=0).to_numpy(),
            by_eta=by_day(pd.DataFrame(by_type, due.rename("day"), self.types)).ravel(),
            alongside=by_day(logged).ravel(),
            listed=table["day"] <= etas.max(),
            total=by_day(total.assign(**{ALL_CARGO: total.sum(axis="columns")})).ravel(),
            total_low=lambda t: np.minimum(t["total"], (t["low"] + t["alongside"]).round()),
            total_high=lambda t: np.maximum(t["total"], (t["high"] + t["alongside"]).round()),
        )
        whole = _shocked(whole[None], noise, self.shocks().week)
        totals = self._with_range(by_type.sum(axis=0), whole, self.types.rename("cargo"))
        totals["alongside"] = logged.sum().to_numpy()
        totals["total"] = totals["expected"] + totals["alongside"]
        ships = planned[ALL_CARGO].reset_index(name="expected")
        frames = [
            frame.assign(target=self.model.target)[names]
            for frame, names in zip(
                (ships, table, totals, work.reset_index()), COLUMNS, strict=True
            )
        ]
        return Schedule(*(f.round(dict.fromkeys(f.select_dtypes(float), 1)) for f in frames))

    def explain(self, call: pd.DataFrame, etas: pd.Series) -> Explanation:
        """The steps of one call's forecast, in a list with these `etas`."""
        model, made = self.model, self.model.forecast(call)
        (forest, seen), past = model.forest_for(call), model.cargoes.iloc[made.analogues[0]]
        draws = past.filter(["eta", "vesselid", "vesseldwt", "cargo"]).reset_index(names="row")
        _, day, share = self._day_shares(made, self._arrivals(made, call, etas))
        return Explanation(
            target=model.target,
            call=call.drop(columns=[*cargo_columns(call), *ACTUAL_TIMES], errors="ignore"),
            features=forest.encoder.describe(seen),
            draws=draws.assign(moved=tonnes(past, model.target).array, tonnes=made.draws[0]),
            terms=forest.terms(seen).join(made.calls).iloc[0],
            scores=pd.Series(forest.scores, forest.cargoes.index),
            days=pd.DataFrame({"day": _dates(day), "share": share}),
        )

    def worked(self, calls: pd.DataFrame) -> pd.DataFrame:
        """What logged calls really moved of each cargo type, indexed by `day` and `row`."""
        cargoes = moving(calls, self.model.target)
        delay, stay = delay_and_stay(cargoes)
        start = _not_before(_day_numbers(cargoes["eta"]) + delay, calls["eta"])
        of, day, share = split_by_day(start, stay)
        amounts = by_cargo(cargoes, self.model.target, self.cargo_types).iloc[of]
        index = pd.MultiIndex.from_arrays([_dates(day), amounts.index], names=["day", "row"])
        return amounts.mul(share, axis="index").set_axis(index)

    def _calendar(self, etas: pd.Series) -> pd.DatetimeIndex:
        """The days from a list's start. A few overdue calls do not put that before the log ends."""
        days = np.floor(_day_numbers(etas.dropna()))
        if not len(days):
            return _dates(days)
        # A ship that came early has an ETA after the log's end, and a late one its arrival.
        log_end = _day_numbers(self.model.history.filter(["eta", "ata"]).min(axis=1)).max() // 1
        first = np.clip(log_end, days.min(), np.quantile(days, MOST_OVERDUE, method="higher"))
        near = np.unique(np.unique(days)[:, None] + np.arange(LONGEST_DAYS))
        return _dates(near[near >= first])

    def _calibrate(self) -> Shocks:
        """The shocks that suit the log's last weeks, when those are forecast from the rest."""
        model, calls = self.model, self.model.complete_calls()
        last = later(calls, model.target, CALIBRATION_SHARE)
        past, coming = calls[~last], calls[last]
        days = np.unique(_day_numbers(coming["eta"]).astype(int))
        few = len(moving(past, model.target)) < FEWEST_TO_LEARN_FROM
        if few or len(days) < FEWEST_CALIBRATION_DAYS:
            return Shocks(0, 0)
        quick = model.settings.changed(trees=max(20, model.settings.trees // 4))
        trial = Scheduler(HurdleModel(past, model.target, quick, model.seed), {})
        worked, made = trial.worked(coming)[ALL_CARGO], trial.model.forecast(coming)
        actual = worked.groupby("day").sum().reindex(_dates(days), fill_value=0).to_numpy()
        arrivals = trial._arrivals(made, coming, coming["eta"])
        daily, _, noise = trial._scenarios(made, coming, arrivals, days)
        weekly = (np.add.reduceat(each, np.arange(0, len(days), 7)) for each in (actual, daily))
        by_day = _try_shocks(actual, daily, noise, quick.coverage)
        by_week = _try_shocks(next(weekly), next(weekly), noise, quick.coverage)
        # The least shock that covers enough days overshoots for one odd ship, and the one with the
        # best score falls short when habits drift. A day's shock is their mean.
        enough = min(by_day.index[by_day["held"] >= quick.coverage], default=SHOCKS[-1])
        return Shocks(day=(enough + by_day["score"].idxmin()) / 2, week=by_week["score"].idxmin())

    def _mix_of(self, made: Forecast, coming: pd.DataFrame) -> np.ndarray:
        """For each draw, the number of its mix: its analogue's, unless the call names one cargo."""
        names, types = labels(coming, "cargo"), self.types.str.lower()
        own = pd.Series(range(len(types)), types)[1:].groupby(level=0).first()
        place = own.reindex(names).to_numpy()
        single = (names != "") & ~names.str.contains(SEPARATORS["cargo"], regex=False)
        place = np.where(np.isnan(place) & single, own.get(OTHER_CARGO.lower(), np.nan), place)
        pure = (len(self.model.cargoes) + place)[:, None]
        return np.where(np.isnan(pure), made.analogues, pure).astype(int)

    def _sum(self, amounts: np.ndarray, mix: np.ndarray, by: np.ndarray, count: int) -> np.ndarray:
        """The amounts added up in `count` groups, with a column for each cargo type."""
        shape = (count, len(self._mixes))
        return sparse.coo_array((amounts, (by, mix)), shape=shape) @ self._mixes

    def _expected_by_type(self, made: Forecast, coming: pd.DataFrame) -> np.ndarray:
        calls, draws = made.draws.shape
        amounts = made.draws * made.calls[["probability"]].to_numpy() / draws
        mix = self._mix_of(made, coming).ravel()
        return self._sum(amounts.ravel(), mix, np.repeat(np.arange(calls), draws), calls)

    def _arrivals(self, made: Forecast, coming: pd.DataFrame, etas: pd.Series) -> np.ndarray:
        """For each draw, the call's ETA plus its analogue's delay."""
        delay = self._timing[0][made.analogues]
        return _not_before(_day_numbers(coming["eta"])[:, None] + delay, etas)

    def _by_day(
        self, made: Forecast, arrivals: np.ndarray, call: np.ndarray, draw: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """These draws, day by day: the position among them, the day and the tonnes."""
        dated = np.flatnonzero(~np.isnan(arrivals[call, draw]))
        drawn = call[dated], draw[dated]
        of, day, share = split_by_day(arrivals[drawn], self._timing[1][made.analogues[drawn]])
        return dated[of], day, made.draws[drawn][of] * share

    def _day_shares(self, made: Forecast, arrivals: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each call and day on which it may work: the call, the day and its share of tonnes."""
        call, draw = np.indices(made.draws.shape)[..., ::2].reshape(2, -1)  # half are enough
        of, day, amounts = self._by_day(made, arrivals, call, draw)
        weight = pd.Series(amounts).groupby([day, call[of]]).sum()
        by_call = weight.groupby(level=1)
        least = np.minimum(LEAST_DAY_SHARE, 1 / by_call.transform("size"))
        weight = weight[weight >= least * by_call.transform("sum")]
        day, call = (weight.index.get_level_values(level).to_numpy() for level in (0, 1))
        return call, day, (weight / weight.groupby(level=1).transform("sum")).to_numpy()

    def _scenarios(
        self, made: Forecast, coming: pd.DataFrame, arrivals: np.ndarray, days: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Tonnes by day, scenario and type; their total over all days; each scenario's noise."""
        rng = np.random.default_rng(self.model.seed)
        uniform = rng.random((len(coming), SCENARIOS), np.float32)
        call, scenario = np.nonzero(uniform < made.calls[["probability"]].to_numpy())
        draw = rng.integers(made.draws.shape[1], size=len(call))
        mix = self._mix_of(made, coming)[call, draw]
        whole = self._sum(made.draws[call, draw], mix, scenario, SCENARIOS)
        of, day, amounts = self._by_day(made, arrivals, call, draw)
        place = pd.Index(days).get_indexer(day)
        of, place, amounts = (values[place >= 0] for values in (of, place, amounts))
        daily = self._sum(amounts, mix[of], place * SCENARIOS + scenario[of], len(days) * SCENARIOS)
        shape = (len(days), SCENARIOS, len(self.types))
        return daily.reshape(shape), whole, rng.standard_normal(SCENARIOS)

    def _with_range(self, mean: np.ndarray, scenarios: np.ndarray, index: pd.Index) -> pd.DataFrame:
        low, high = central_range(scenarios, self.model.settings.coverage)
        # One unlikely large call can put the mean beyond nineteen scenarios in twenty.
        figures = {"expected": mean, "low": np.minimum(low, mean), "high": np.maximum(high, mean)}
        return pd.DataFrame({name: v.ravel() for name, v in figures.items()}, index).reset_index()


def by_cargo(calls: pd.DataFrame, target: str, cargo_types: Mapping[str, str]) -> pd.DataFrame:
    """Each call's tonnes: of all cargo, then of each type if the log has several."""
    by_type = {ALL_CARGO: tonnes(calls, target)}
    if any(len(cargo_columns(calls, each)) > 1 for each in TARGETS):
        for column in cargo_columns(calls, target):
            if (name := cargo_types.get(column, ALL_CARGO)) != ALL_CARGO:
                by_type[name] = by_type.get(name, 0) + calls[column]
    return pd.DataFrame(by_type)


def delay_and_stay(calls: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Days from ETA to arrival, and from then to departure. Where they are unknown: the median,
    or 0 if few calls have them."""

    def filled(days: np.ndarray, least: float) -> np.ndarray:
        valid = (days >= least) & (days <= LONGEST_DAYS)
        if valid.sum() < min(FEWEST_TO_LEARN_FROM, (len(days) + 1) / 2):
            return np.zeros(len(days))
        return np.where(valid, days, np.median(days[valid]))

    times = calls.reindex(columns=["eta", *ACTUAL_TIMES]).astype("M8[s]")
    eta, arrival, departure = (_day_numbers(times[name]) for name in times)
    # A departure given as a bare date took place during that day.
    departure = np.where(departure % 1 == 0, departure + 1, departure)
    delay = filled(arrival - eta, -LONGEST_DAYS)
    return delay, np.maximum(filled(departure - eta - delay, 0), _INSTANT)


def split_by_day(start: np.ndarray, stay: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Stays cut at midnight. For each piece: the stay's position, the day and its share.

    >>> [each.tolist() for each in split_by_day(np.array([0.5]), np.array([2.0]))]
    [[0, 0, 0], [0, 1, 2], [0.25, 0.5, 0.25]]
    """
    start = start.round(6)  # or rounding error would move a midnight into the day before
    first, end = np.floor(start), start + stay
    count = np.maximum(np.ceil(end.round(6)) - first, 1).astype(int)
    of = np.repeat(np.arange(len(start)), count)
    day = first[of] + np.arange(len(of)) - (count.cumsum() - count)[of]
    worked = np.minimum(end[of], day + 1) - np.maximum(start[of], day)
    return of, day.astype(int), worked / np.bincount(of, worked)[of]


def interval_score(actual: ArrayLike, low: ArrayLike, high: ArrayLike, level: float) -> float:
    """Winkler's score: the mean of a range's width plus 2 / (1 - level) times any miss."""
    outside = np.abs(np.clip(actual, low, high) - np.asarray(actual))
    return float(np.mean(np.subtract(high, low) + 2 / (1 - level) * outside))


def _try_shocks(
    actual: np.ndarray, scenarios: np.ndarray, noise: np.ndarray, level: float
) -> pd.DataFrame:
    """For each shock, the share of ranges that `held` to a tonne, and their interval `score`."""
    rows = []
    for shock in SHOCKS:
        low, high = central_range(_shocked(scenarios, noise, shock), level)[..., 0]
        held = (low - 1 <= actual) & (actual <= high + 1)
        rows.append((held.mean(), interval_score(actual, low, high, level)))
    return pd.DataFrame(rows, SHOCKS, ["held", "score"])


def _shocked(scenarios: np.ndarray, noise: np.ndarray, shock: float) -> np.ndarray:
    return scenarios * np.exp(shock * noise - shock**2 / 2)[:, None]


def _whole_tonnes(amounts: pd.DataFrame) -> pd.Series:
    """By day and cargo type, rounded along each day's running total so that no sum drifts."""
    types = amounts.drop(columns=ALL_CARGO) if amounts.shape[1] > 1 else amounts
    rows = types.rename_axis(columns="cargo").stack().sort_index(level=["day", "cargo"])
    running = rows.groupby("day").cumsum().round()
    rows = running - running.groupby("day").shift(fill_value=0)
    return rows[rows > 0].rename("tonnes")


def _not_before(days: np.ndarray, etas: pd.Series) -> np.ndarray:
    """A ship that is still expected cannot have arrived before the list begins."""
    return np.maximum(days, np.floor(np.nanmin(_day_numbers(etas), initial=np.inf)))


def _day_numbers(times: pd.Series | pd.Index) -> np.ndarray:
    """Days since 1970, with the time of day as the fraction."""
    return (times.to_numpy("M8[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def _dates(days: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(days.astype("M8[D]").astype("M8[s]"))
