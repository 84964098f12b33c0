"""From forecasts of single calls to tonnes by day and cargo type, by Monte Carlo simulation.

A draw of a call takes its analogue's mix of cargo types, delay after the ETA, and length of stay.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from tailwatch.cargo.calls import cargo_columns, labels, later, moving, tonnes
from tailwatch.cargo.models import DRAWS, Forecast, HurdleModel, central_range
from tailwatch.cargo.params import ALL_CARGO, FEWEST_TO_LEARN_FROM, OTHER_CARGO, SEPARATORS, TARGETS

# All are judgements.
SCENARIOS = 1000
LEAST_DAY_SHARE = 0.025  # of a call's tonnes; less on a day goes to its other days
LONGEST_DAYS = 45  # a longer delay or stay is a lay-up or a mistyped date
CALIBRATION_SHARE = 0.25  # of the log's cargoes, the latest
CALIBRATION_TREES, CALIBRATION_RUNS = 20, 200  # trees and scenarios enough for a variance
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


class Scheduler:
    """Spreads the forecasts of one target's `model` over days and cargo `types`."""

    def __init__(self, model: HurdleModel, cargo_types: Mapping[str, str]) -> None:
        self.model, self.cargo_types = model, cargo_types
        past = self._by_type(model.cargoes)
        self.types = past.columns[past.any()].rename("cargo")
        # A mix has the share of each type, after a 1 for all cargo. Pure ones follow the log's.
        mixes = past[self.types].div(past[ALL_CARGO], axis="index").to_numpy()
        pure = np.c_[np.ones(len(self.types)), np.eye(len(self.types))[:, 1:]]
        self._mixes, self._timing = np.vstack([mixes, pure]), delay_and_stay(model.cargoes)

    def __repr__(self) -> str:
        return f"Scheduler of a {self.model}"

    @cached_property
    def shocks(self) -> tuple[float, float]:
        """The sigma of a lognormal factor on all of a day's tonnes, and of one on a whole week's.

        They are estimated on the log's last weeks, which are forecast from the rest.
        """
        model, calls = self.model, self.model.history.dropna(subset=self.model.needed)
        last = later(calls, model.target, CALIBRATION_SHARE)
        past, coming = calls[~last], calls[last]
        days = np.unique(_day_numbers(coming["eta"]).astype(int))
        few = len(moving(past, model.target)) < FEWEST_TO_LEARN_FROM
        if few or len(days) < FEWEST_CALIBRATION_DAYS:
            return 0, 0
        quick = model.settings.changed(trees=CALIBRATION_TREES)
        trial = Scheduler(HurdleModel(past, model.target, quick, model.seed), {})
        worked, made = trial.worked(coming)[ALL_CARGO], trial.model.forecast(coming)
        actual = worked.groupby("day").sum().reindex(_dates(days), fill_value=0).to_numpy()
        daily = trial._scenarios(made, coming, coming["eta"], days, CALIBRATION_RUNS)[0][..., 0]
        weekly = (np.add.reduceat(each, np.arange(0, len(days), 7)) for each in (actual, daily))
        return common_shock(actual, daily), common_shock(*weekly)

    def likely_cargo(self, made: Forecast, coming: pd.DataFrame) -> pd.Series:
        """The cargo that a call names, or else the type with most of its expected tonnes."""
        named = coming.reindex(columns=["cargo"])["cargo"].astype("str")
        by_type = self._expected_by_type(made, coming).iloc[:, 1:]
        return named if by_type.empty else named.fillna(by_type.idxmax(axis="columns"))

    def schedule(
        self, made: Forecast, coming: pd.DataFrame, etas: pd.Series, logged: pd.DataFrame
    ) -> Schedule:
        """The `coming` calls, from a list with these `etas`, beside the `logged` work in port."""
        by_type, shares = self._expected_by_type(made, coming), self.day_shares(made, coming, etas)
        planned = by_type.reindex(shares.index, level="row").mul(shares, axis="index")
        calendar = self._calendar(etas)
        logged = logged[logged.index.get_level_values("day") >= calendar.min()]
        logged = logged.reindex(columns=self.types, fill_value=0)
        work = _whole_tonnes(pd.concat({False: planned, True: logged}, names=["in_port"]))
        dates = planned.index.unique("day").union(logged.index.unique("day"))
        dates = dates.union(calendar[(calendar <= dates.max()) | (calendar <= etas.max())])

        def by_day(amounts: pd.DataFrame) -> pd.Series:
            sums = amounts.groupby(level="day").sum()
            return sums.reindex(index=dates, columns=self.types, fill_value=0).stack().astype(float)

        daily, whole = self._scenarios(made, coming, etas, _day_numbers(dates), SCENARIOS)
        due, total = coming["eta"].dt.normalize(), work.groupby(["day", "cargo"]).sum().unstack()
        table = self._with_range(by_day(planned), daily, self.shocks[0]).assign(
            by_eta=by_day(by_type.set_axis(due.rename("day"))),
            alongside=by_day(logged),
            total=by_day(total.assign(**{ALL_CARGO: total.sum(axis="columns")})),
            total_low=lambda t: np.minimum(t["total"], (t["low"] + t["alongside"]).round()),
            total_high=lambda t: np.maximum(t["total"], (t["high"] + t["alongside"]).round()),
            calls=due.value_counts().reindex(dates, fill_value=0).array.repeat(len(self.types)),
            listed=(dates <= etas.max()).repeat(len(self.types)),
        )
        totals = self._with_range(by_type.sum(), whole, self.shocks[1])
        totals = totals.assign(alongside=logged.sum(), total=by_type.sum() + logged.sum())
        parts = planned[ALL_CARGO].rename("expected"), table, totals, work
        frames = (part.reset_index().assign(target=self.model.target) for part in parts)
        named = (frame[columns] for frame, columns in zip(frames, COLUMNS, strict=True))
        return Schedule(*(f.round(dict.fromkeys(f.select_dtypes(float), 1)) for f in named))

    def day_shares(self, made: Forecast, coming: pd.DataFrame, etas: pd.Series) -> pd.Series:
        """The share of each call's tonnes on each `day` on which it may work."""
        call, draw = np.indices(made.draws.shape).reshape(2, -1)
        of, day, amounts = self._by_day(made, coming, etas, (call, draw))
        weight = pd.Series(amounts).groupby([_dates(day), coming.index[call[of]]]).sum()
        by_call = weight.groupby("row")
        least = np.minimum(LEAST_DAY_SHARE, 1 / by_call.transform("size"))
        weight = weight[weight >= least * by_call.transform("sum")]
        return (weight / weight.groupby("row").transform("sum")).rename("share")

    def worked(self, calls: pd.DataFrame) -> pd.DataFrame:
        """What logged calls really moved of each cargo type, indexed by `day` and `row`."""
        cargoes = moving(calls, self.model.target)
        delay, stay = delay_and_stay(cargoes)
        start = _not_before(_day_numbers(cargoes["eta"]) + delay, calls["eta"])
        of, day, share = split_by_day(start, stay)
        amounts = self._by_type(cargoes).iloc[of]
        return amounts.mul(share, axis="index").set_index([_dates(day), amounts.index])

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

    def _by_type(self, calls: pd.DataFrame) -> pd.DataFrame:
        """Each call's tonnes: of all cargo, then of each type if the log has several."""
        by_type = {ALL_CARGO: tonnes(calls, self.model.target)}
        several = any(len(cargo_columns(calls, each)) > 1 for each in TARGETS)
        for column in cargo_columns(calls, self.model.target):
            if several and (name := self.cargo_types.get(column, ALL_CARGO)) != ALL_CARGO:
                by_type[name] = by_type.get(name, 0) + calls[column]
        return pd.DataFrame(by_type)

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
        return sparse.coo_array((amounts, (by, mix)), (count, len(self._mixes))) @ self._mixes

    def _expected_by_type(self, made: Forecast, coming: pd.DataFrame) -> pd.DataFrame:
        amounts = np.ravel(made.draws * made.calls[["probability"]].to_numpy() / DRAWS)
        call, mix = np.arange(len(coming)).repeat(DRAWS), self._mix_of(made, coming).ravel()
        return pd.DataFrame(self._sum(amounts, mix, call, len(coming)), coming.index, self.types)

    def _by_day(
        self, made: Forecast, coming: pd.DataFrame, etas: pd.Series, drawn: tuple[np.ndarray, ...]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `drawn` calls and draws, day by day: the position among them, the day, the tonnes."""
        delay, stay = (each[made.analogues[drawn]] for each in self._timing)
        arrival = _not_before(_day_numbers(coming["eta"])[drawn[0]] + delay, etas)
        dated = np.flatnonzero(~np.isnan(arrival))
        of, day, share = split_by_day(arrival[dated], stay[dated])
        return dated[of], day, made.draws[drawn][dated[of]] * share

    def _scenarios(
        self, made: Forecast, coming: pd.DataFrame, etas: pd.Series, days: np.ndarray, runs: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Tonnes by day, scenario and type; and the same with the whole period as one day."""
        rng = np.random.default_rng(self.model.seed)
        uniform = rng.random((len(coming), runs), np.float32)
        call, scenario = np.nonzero(uniform < made.calls[["probability"]].to_numpy())
        drawn = call, rng.integers(DRAWS, size=len(call))
        mix = self._mix_of(made, coming)[drawn]
        whole = self._sum(made.draws[drawn], mix, scenario, runs)
        of, day, amounts = self._by_day(made, coming, etas, drawn)
        place = pd.Index(days).get_indexer(day)
        of, place, amounts = (values[place >= 0] for values in (of, place, amounts))
        daily = self._sum(amounts, mix[of], place * runs + scenario[of], len(days) * runs)
        return daily.reshape(len(days), *whole.shape), whole[None]

    def _with_range(self, mean: pd.Series, scenarios: np.ndarray, shock: float) -> pd.DataFrame:
        rng = np.random.default_rng(self.model.seed + 1)
        factors = rng.lognormal(-(shock**2) / 2, shock, (SCENARIOS, 1))
        low, high = central_range(scenarios * factors, self.model.settings.coverage)
        # One unlikely large call can put the mean beyond nineteen scenarios in twenty.
        low, high = mean.clip(upper=low.ravel()), mean.clip(lower=high.ravel())
        return pd.DataFrame({"expected": mean, "low": low, "high": high})


def delay_and_stay(calls: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Days from ETA to arrival, and from then to departure. Where they are unknown: the median,
    or 0 if few calls have them."""

    def filled(days: np.ndarray, least: float) -> np.ndarray:
        valid = (days >= least) & (days <= LONGEST_DAYS)
        if valid.sum() < min(FEWEST_TO_LEARN_FROM, (len(days) + 1) / 2):
            return np.zeros(len(days))
        return np.where(valid, days, np.median(days[valid]))

    times = calls.reindex(columns=["eta", "ata", "atd"]).astype("M8[s]")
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


def common_shock(actual: np.ndarray, scenarios: np.ndarray) -> float:
    """The sigma of a lognormal factor with mean 1 that makes up the variance which scenarios lack.

    By the method of moments, exp(sigma^2) - 1 = mean(miss^2 - variance) / mean(scenario^2). One
    standard error is added, or ranges estimated from a few weeks would hold too seldom.
    """
    lacking = (actual - scenarios.mean(axis=1)) ** 2 - scenarios.var(axis=1)
    variance = max(lacking.mean() + lacking.std() / len(lacking) ** 0.5, 0)
    return float(np.log1p(variance / (np.mean(scenarios**2) or 1)) ** 0.5)


def _whole_tonnes(amounts: pd.DataFrame) -> pd.Series:
    """By day and cargo type, rounded along each day's running total so that no sum drifts."""
    types = amounts.drop(columns=ALL_CARGO) if amounts.shape[1] > 1 else amounts
    rows = types.stack().sort_index(level=["day", "cargo"])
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
    return pd.DatetimeIndex(days.astype("M8[D]").astype("M8[s]"), name="day")
