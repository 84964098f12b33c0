"""The recommended method: analogue calls, conformal intervals and the chance of any cargo."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailwatch.cargo.features import deadweight, known_names, members, own_columns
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
from tailwatch.cargo.models.naive import best_shares
from tailwatch.cargo.params import Model

# With this many blanks in a column, and this share, the log shows what a blank there means.
FEWEST_BLANKS, LEAST_BLANK_SHARE = 10, 0.01
# Trees take a new name here for some other name, so its chance comes from the other columns.
DECIDE_CHANCE = ("stevedorenames", "cargo")
MIDDLE = (0.4, 0.45, 0.5, 0.55, 0.6)  # averaged, since a median of few parcel sizes jumps
EVEN_WITH_RULE = 80  # cargoes in a log whose analogues count as much as the rule of thumb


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
        self._deadweights = sizes.drop("", errors="ignore")
        self.history = self._with_deadweight(history)
        self.cargoes = moving(self.history, target)
        self._known = [c for c in BEFORE_ARRIVAL if c in history and history[c].notna().any()]
        blanks = history[self._known].isna().sum()
        seldom = blanks < max(FEWEST_BLANKS, LEAST_BLANK_SHARE * len(history))
        # A call without an id is just an unseen vessel.
        self._relied_on = {"vesseldwt", *blanks.index[seldom]} - {"vesselid"}
        self._forests: dict[tuple[str, ...], _Sizes] = {}
        self._chances: dict[tuple[str, ...], Chance] = {}

    def complete_calls(self) -> pd.DataFrame:
        """The log's calls that lack nothing, and so share one set of models."""
        return self.history.dropna(subset=sorted(self._relied_on))

    def tonnes(self, coming: pd.DataFrame) -> pd.DataFrame:
        """`prediction`, `low` and `high` for calls that are known to move cargo."""
        parts = [self._sizes_for(calls)(calls)[0] for calls in self._groups(coming)]
        return pd.concat(parts).loc[coming.index]

    def forecast(self, coming: pd.DataFrame) -> Forecast:
        """Whether each call moves cargo, and how much if it does."""
        names = ["probability", "prediction", "low", "high"]
        figures = pd.DataFrame(np.nan, coming.index, names)
        draws, analogues = np.empty((len(coming), DRAWS)), np.empty((len(coming), DRAWS), np.int32)
        for calls in self._groups(coming):
            at, sizes = coming.index.get_indexer(calls.index), self._sizes_for(calls)
            bounds, draws[at], drawn = sizes(calls)
            analogues[at] = self.cargoes.index.get_indexer(sizes.forest.analogues_.index)[drawn]
            figures.iloc[at, 1:] = bounds
        for calls in self._groups(coming, unless_new=DECIDE_CHANCE):
            figures.loc[calls.index, "probability"] = self._chance_for(calls)(calls)
        expected = figures["probability"] * draws.mean(axis=1)
        return Forecast(figures.assign(expected=expected), draws, analogues)

    def _groups(
        self, coming: pd.DataFrame, unless_new: Sequence[str] = ()
    ) -> Iterator[pd.DataFrame]:
        """The calls in groups, each with just the columns that it has."""
        coming = self._with_deadweight(coming)
        shared = [column for column in self._known if column in coming]
        lacks = coming[shared].isna().to_numpy() & [c in self._relied_on for c in shared]
        for column in set(unless_new).intersection(shared):
            names = known_names(self.history, column)
            lacks[:, shared.index(column)] |= members(coming, column, names).sum(axis=1) == 0
        for pattern in np.unique(lacks, axis=0):
            columns = [*np.array(shared)[~pattern].tolist(), *own_columns(self.history)]
            yield coming.loc[(lacks == pattern).all(axis=1), columns]

    def _sizes_for(self, calls: pd.DataFrame) -> "_Sizes":
        if (columns := tuple(calls)) not in self._forests:
            past = self._past(columns)
            self._forests[columns] = _Sizes(past, self.target, self.settings, self.seed)
        return self._forests[columns]

    def _chance_for(self, calls: pd.DataFrame) -> Chance:
        if (columns := tuple(calls)) not in self._chances:
            self._chances[columns] = Chance(self._past(columns), self.target, self.seed)
        return self._chances[columns]

    def _past(self, columns: Sequence[str]) -> pd.DataFrame:
        past = self.history[[*columns, *cargo_columns(self.history)]]
        return past.dropna(subset=past.columns.intersection(["vesseldwt"]))

    def _with_deadweight(self, calls: pd.DataFrame) -> pd.DataFrame:
        """A vessel that has called before takes its deadweight from then."""
        remembered = self._deadweights.reindex(labels(calls, "vesselid")).set_axis(calls.index)
        return calls.assign(vesseldwt=calls.get("vesseldwt", remembered).fillna(remembered))


class _Sizes:
    """The forest for one set of columns, with its calibration."""

    def __init__(self, past: pd.DataFrame, target: str, settings: Model, seed: int) -> None:
        self._target, self._coverage = target, settings.coverage
        self.forest = AnalogueForest(trees=settings.trees, seed=seed).fit(past, target)
        cargoes = self.forest.analogues_
        self._margin = conformal.margin(
            self.forest.draw_held_out().tonnes,
            tonnes(cargoes, target).to_numpy(),
            self.forest.fullest(cargoes),
            self._coverage,
        )

    def __call__(self, calls: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        draws, ceiling = self.forest.draw(calls), self.forest.ceiling(calls)
        low, high = conformal.interval(
            draws.tonnes, self.forest.fullest(calls), margin=self._margin, coverage=self._coverage
        )
        middle = np.minimum(self._middle(calls, draws.tonnes), ceiling)
        bounds = {"low": low.clip(0, middle), "high": high.clip(middle, ceiling)}
        return pd.DataFrame({"prediction": middle} | bounds, calls.index), *draws

    def _middle(self, calls: pd.DataFrame, draws: np.ndarray) -> np.ndarray:
        """A short log's analogues are mostly luck, so its forecasts lean on a rule of thumb."""
        past, by = self.forest.analogues_, "cargo" if "cargo" in calls else "vesseltype"
        shares = best_shares(past, calls, self._target, by, deadweight(past)).to_numpy()
        weight = 1 / (1 + (len(past) / EVEN_WITH_RULE) ** 2)
        own = np.quantile(draws, MIDDLE, axis=1).mean(axis=0)
        return own + weight * (shares * deadweight(calls) - own)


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
