"""The recommended method: analogue calls, conformal intervals and the chance of any cargo."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailwatch.cargo.features import known_names, members, own_columns
from tailwatch.cargo.load.calls import (
    BEFORE_ARRIVAL,
    ROUTE_AND_HANDLERS,
    cargo_columns,
    labels,
    moving,
    tonnes,
)
from tailwatch.cargo.models import conformal
from tailwatch.cargo.models.analogues import DRAWS, AnalogueForest
from tailwatch.cargo.models.chance import Chance
from tailwatch.cargo.params import Model

# With this many blanks in a column, and this share, the log shows what a blank there means.
FEWEST_BLANKS, LEAST_BLANK_SHARE = 10, 0.01
# Trees take a new name here for some other name, so its chance comes from the other columns.
DECIDE_CHANCE = ("stevedorenames", "cargo")


class Forecast(NamedTuple):
    """A row for each call in all three.

    `calls` has `probability`; the `prediction`, `low` and `high` if cargo moves; and `expected`,
    the mean over all outcomes. `draws` has equally likely tonnages, and `analogues` the position
    among the log's cargoes that each came from.
    """

    calls: pd.DataFrame
    draws: np.ndarray
    analogues: np.ndarray

    def of(self, chosen: np.ndarray) -> "Forecast":
        return Forecast(self.calls[chosen], self.draws[chosen], self.analogues[chosen])


class Recommended:
    """Forecasts one target from a log.

    A call that lacks what the log's calls have gets models that never relied on it. Those are
    fitted when first needed, and only the call's own columns choose among them.
    """

    def __init__(self, history: pd.DataFrame, target: str, settings: Model, seed: int) -> None:
        self.target, self.settings, self.seed = target, settings, seed
        sizes = history["vesseldwt"].groupby(labels(history, "vesselid")).median()
        self._sizes = sizes.drop("", errors="ignore")
        self.history = self._with_deadweight(history)
        self.cargoes = moving(self.history, target)
        self._known = [c for c in BEFORE_ARRIVAL if c in history and history[c].notna().any()]
        blanks = history[self._known].isna().sum()
        seldom = blanks < max(FEWEST_BLANKS, LEAST_BLANK_SHARE * len(history))
        # A call without an id is just an unseen vessel.
        self._relied_on = {"vesseldwt", *blanks.index[seldom]} - {"vesselid"}
        self._fitted: dict[tuple[str, ...], _Models] = {}

    def complete_calls(self) -> pd.DataFrame:
        """The log's calls that lack nothing, and so share one set of models."""
        return self.history.dropna(subset=sorted(self._relied_on))

    def tonnes(self, coming: pd.DataFrame) -> pd.DataFrame:
        """`prediction`, `low` and `high` for calls that are known to move cargo."""
        parts = [models.sized(calls)[0] for models, calls in self._groups(coming)]
        return pd.concat(parts).loc[coming.index]

    def forecast(self, coming: pd.DataFrame) -> Forecast:
        """Whether each call moves cargo, and how much if it does."""
        names = ["probability", "prediction", "low", "high"]
        figures = pd.DataFrame(np.nan, coming.index, names)
        draws, analogues = np.empty((len(coming), DRAWS)), np.empty((len(coming), DRAWS), np.int32)
        for models, calls in self._groups(coming):
            at = coming.index.get_indexer(calls.index)
            bounds, draws[at], drawn = models.sized(calls)
            analogues[at] = self.cargoes.index.get_indexer(models.forest.analogues_.index)[drawn]
            figures.iloc[at, 1:] = bounds
        for models, calls in self._groups(coming, unless_new=DECIDE_CHANCE):
            figures.loc[calls.index, "probability"] = models.chance(calls)
        expected = figures["probability"] * draws.mean(axis=1)
        return Forecast(figures.assign(expected=expected), draws, analogues)

    def _groups(
        self, coming: pd.DataFrame, unless_new: Sequence[str] = ()
    ) -> Iterator[tuple["_Models", pd.DataFrame]]:
        coming = self._with_deadweight(coming)
        shared = [column for column in self._known if column in coming]
        lacks = coming[shared].isna().to_numpy() & [c in self._relied_on for c in shared]
        for column in set(unless_new).intersection(shared):
            names = known_names(self.history, column)
            lacks[:, shared.index(column)] |= members(coming, column, names).sum(axis=1) == 0
        for pattern in np.unique(lacks, axis=0):
            columns = (*np.array(shared)[~pattern].tolist(), *own_columns(self.history))
            if columns not in self._fitted:
                past = self.history[[*columns, *cargo_columns(self.history)]]
                past = past.dropna(subset=past.columns.intersection(["vesseldwt"]))
                self._fitted[columns] = _Models(past, self.target, self.settings, self.seed)
            yield self._fitted[columns], coming.loc[(lacks == pattern).all(axis=1), list(columns)]

    def _with_deadweight(self, calls: pd.DataFrame) -> pd.DataFrame:
        """A vessel that has called before takes its deadweight from then."""
        remembered = self._sizes.reindex(labels(calls, "vesselid")).set_axis(calls.index)
        return calls.assign(vesseldwt=calls.get("vesseldwt", remembered).fillna(remembered))


class _Models:
    """The models that use one set of columns."""

    def __init__(self, past: pd.DataFrame, target: str, settings: Model, seed: int) -> None:
        self.past, self.target, self.settings, self.seed = past, target, settings, seed

    @cached_property
    def forest(self) -> AnalogueForest:
        return AnalogueForest(trees=self.settings.trees, seed=self.seed).fit(self.past, self.target)

    @cached_property
    def chance(self) -> Chance:
        return Chance(self.past, self.target, self.seed)

    @cached_property
    def margin(self) -> float:
        cargoes = self.forest.analogues_
        return conformal.margin(
            self.forest.draw_held_out().tonnes,
            tonnes(cargoes, self.target).to_numpy(),
            self.forest.fullest(cargoes),
            self.settings.coverage,
        )

    def sized(self, calls: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        draws, limits = self.forest.draw(calls), (self.forest.fullest, self.forest.ceiling)
        fullest, ceiling = (limit(calls) for limit in limits)
        bounds = conformal.interval(
            draws.tonnes, fullest, ceiling, margin=self.margin, coverage=self.settings.coverage
        )
        return pd.DataFrame(bounds, calls.index), *draws


def recommended(
    history: pd.DataFrame, coming: pd.DataFrame, target: str, *, settings: Model, seed: int
) -> pd.DataFrame:
    """The method as the backtest runs it."""
    bounds = Recommended(history, target, settings, seed).tonnes(coming)
    return bounds.rename(columns={"prediction": "recommended"})


def without_route(
    history: pd.DataFrame, coming: pd.DataFrame, target: str, *, settings: Model, seed: int
) -> pd.DataFrame:
    """The same, blind to ports and stevedores."""
    blind = history.drop(columns=list(ROUTE_AND_HANDLERS), errors="ignore")
    bounds = Recommended(blind, target, settings, seed).tonnes(coming)
    return bounds["prediction"].to_frame("without_route")
