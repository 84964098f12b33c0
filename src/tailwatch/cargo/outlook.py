"""From forecasts of single calls to what a planner reads: tonnes by day and cargo type."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.cargo.calls import cargo_columns, later, moving, tonnes
from tailwatch.cargo.caveats import caveats
from tailwatch.cargo.features import reference_features
from tailwatch.cargo.models.naive import Naive
from tailwatch.cargo.models.recommended import Forecast, Recommended
from tailwatch.imbalanced import BalancedSearchCV

ALL_CARGO = "All cargo"
_FORECAST = ["row", "target", "probability", "prediction", "low", "high", "expected", "cargo"]
_PARTICULARS = ["eta", "vesselid", "vesseltype", "vesseldwt", "caveat"]
_RANGE = ["target", "cargo", "expected", "low", "high"]


@dataclass(frozen=True)
class Outlook:
    """Forecasts for each call, for each day and cargo type, and for the whole period.

    `expected` is the mean over all outcomes, no cargo included, so it adds up across calls.
    """

    calls: pd.DataFrame
    days: pd.DataFrame
    totals: pd.DataFrame


def forecast(
    method: Recommended,
    history: pd.DataFrame,
    coming: pd.DataFrame,
    targets: Sequence[str],
    cargo_types: Mapping[str, str],
) -> Outlook:
    """The outlook for the coming calls; frames without rows when there are none."""
    if coming.empty:
        layouts = ([*_FORECAST, *_PARTICULARS], ["day", "calls", *_RANGE], _RANGE)
        return Outlook(*(pd.DataFrame(columns=columns) for columns in layouts))
    return _joined(delayed(_outlook)(method, history, coming, t, cargo_types) for t in targets)


def rehearse(
    method: Recommended,
    calls: pd.DataFrame,
    targets: Sequence[str],
    cargo_types: Mapping[str, str],
    later_share: float,
) -> Outlook:
    """Forecast all the log's later calls from its earlier ones, and add what `actual`ly moved."""
    rehearsal = delayed(_rehearsal)
    return _joined(rehearsal(method, calls, t, cargo_types, later_share) for t in targets)


def with_other_methods(
    outlook: Outlook,
    history: pd.DataFrame,
    coming: pd.DataFrame,
    searches: Mapping[str, BalancedSearchCV],
) -> pd.DataFrame:
    """The forecasts for each call, beside the naive rule's and the final reference model's."""
    if coming.empty:
        return outlook.calls.assign(naive=None, reference=None)
    features = reference_features(coming).reindex(columns=reference_features(history).columns)
    others = {
        target: Naive()(history, coming, target).assign(reference=search.predict(features))
        for target, search in searches.items()
    }
    return outlook.calls.join(pd.concat(others), on=["target", "row"])


def _rehearsal(
    method: Recommended,
    calls: pd.DataFrame,
    target: str,
    cargo_types: Mapping[str, str],
    later_share: float,
) -> Outlook:
    tested = later(calls, target, later_share)
    made = _outlook(method, calls[~tested], calls[tested], target, cargo_types)
    actual = _by_cargo(calls[tested], target, cargo_types)
    by_day = actual.groupby(calls["eta"].dt.normalize()).sum().stack().rename("actual")
    each_call = pd.DataFrame({"actual": actual[ALL_CARGO], "actual_cargo": _main_cargo(actual)})
    return Outlook(
        made.calls.join(each_call, on="row"),
        made.days.join(by_day, on=["day", "cargo"]),
        made.totals.join(actual.sum().rename("actual"), on="cargo"),
    )


def _joined(tasks: Iterable[Any]) -> Outlook:
    outlooks = Parallel(prefer="threads")(tasks)
    frames = zip(*((each.calls, each.days, each.totals) for each in outlooks), strict=True)
    return Outlook(*(pd.concat(parts, ignore_index=True) for parts in frames))


def _outlook(
    method: Recommended,
    history: pd.DataFrame,
    coming: pd.DataFrame,
    target: str,
    cargo_types: Mapping[str, str],
) -> Outlook:
    made = method.forecast(history, coming, target)
    # Each draw takes the cargo types of the past call that it came from.
    past = _by_cargo(moving(history, target), target, cargo_types)
    mix = past.loc[:, past.any()].div(past[ALL_CARGO], axis="index")
    analogues = mix.index.get_indexer(made.analogues.to_numpy().ravel()).reshape(made.draws.shape)
    scenarios = _Scenarios(made, coming["eta"].dt.normalize(), method)
    expected, days, totals = {}, [], []
    for cargo, share in mix.items():
        draws = made.draws.to_numpy() * share.to_numpy()[analogues]
        expected[cargo] = made.calls["probability"] * draws.mean(axis=1)
        by_day, in_all = scenarios.totals(draws, expected[cargo])
        days.append(by_day.assign(target=target, cargo=cargo))
        totals.append(in_all.assign(target=target, cargo=cargo))
    by_type = pd.DataFrame(expected)
    calls = made.calls.assign(
        target=target,
        expected=by_type[ALL_CARGO],
        cargo=_main_cargo(by_type),
        caveat=caveats(history, coming, target),
    )
    calls = calls.join(coming.filter(_PARTICULARS)).reset_index(names="row")
    return Outlook(
        calls.reindex(columns=[*_FORECAST, *_PARTICULARS]),
        pd.concat(days).reset_index(names="day")[["day", "calls", *_RANGE]],
        pd.concat(totals)[_RANGE],
    )


def _by_cargo(calls: pd.DataFrame, target: str, cargo_types: Mapping[str, str]) -> pd.DataFrame:
    """Each call's tonnes: of all cargo, then of each type if the log has several."""
    columns = cargo_columns(calls, target)
    by_type = calls[columns].T.groupby(dict(cargo_types), sort=False).sum().T
    named = dict(by_type.items()) if len(columns) > 1 else {}
    return pd.DataFrame({ALL_CARGO: tonnes(calls, target), **named})


def _main_cargo(by_cargo: pd.DataFrame) -> pd.Series:
    types = by_cargo.drop(columns=ALL_CARGO)
    return pd.Series(None, types.index, "str") if types.empty else types.idxmax(axis="columns")


class _Scenarios:
    """Possible futures, in which each call moves cargo or not, independently of the others."""

    def __init__(self, made: Forecast, days: pd.Series, method: Recommended) -> None:
        rng = np.random.default_rng(method.seed)
        calls, count = made.draws.shape
        self.order = rng.permuted(np.tile(np.arange(count), (calls, 1)), axis=1)
        self.moves = rng.random((calls, count)) < made.calls[["probability"]].to_numpy()
        self.days = days
        self.levels = [(1 - method.settings.coverage) / 2, (1 + method.settings.coverage) / 2]

    def totals(self, draws: np.ndarray, expected: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The expected tonnes and their range: for each day, and for all the calls together."""
        moved = np.take_along_axis(draws, self.order, axis=1) * self.moves
        by_day = pd.DataFrame(moved, self.days.index).groupby(self.days).sum()
        daily = expected.groupby(self.days).agg(calls="size", expected="sum")
        in_all = pd.DataFrame({"expected": [expected.sum()]})
        return self._ranged(daily, by_day.to_numpy()), self._ranged(in_all, moved.sum(axis=0)[None])

    def _ranged(self, totals: pd.DataFrame, scenarios: np.ndarray) -> pd.DataFrame:
        low, high = np.quantile(scenarios, self.levels, axis=1)
        # One unlikely large call can put the mean beyond nineteen scenarios in twenty.
        mean = totals["expected"]
        return totals.assign(low=np.minimum(low, mean), high=np.maximum(high, mean))
