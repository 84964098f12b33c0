"""The recommended method: analogue calls, conformal intervals and the chance of any cargo."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from tailwatch.cargo.calls import CARGO_SLOTS, ROUTE_AND_HANDLERS, labels
from tailwatch.cargo.features import BEFORE_ARRIVAL
from tailwatch.cargo.models import chance, conformal
from tailwatch.cargo.models.analogues import AnalogueForest
from tailwatch.cargo.params import TARGETS, Model

_CARGO = [f"{target}{slot}" for target in TARGETS for slot in CARGO_SLOTS]


class Forecast(NamedTuple):
    """A row for each call in all three.

    `calls` has `probability`, and the `prediction`, `low` and `high` if cargo moves. `draws` has
    equally likely tonnages, and `analogues` the row of the log that each draw came from.
    """

    calls: pd.DataFrame
    draws: pd.DataFrame
    analogues: pd.DataFrame


@dataclass(frozen=True)
class Recommended:
    """With `route=False` it does without ports and stevedores, and gives no interval."""

    settings: Model
    seed: int
    route: bool = True
    searches: ClassVar[bool] = False

    def __call__(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        """The tonnes of calls that are known to move cargo."""
        if self.route:
            parts = [self._sized(*pair, target).calls for pair in on_equal_terms(history, coming)]
            return pd.concat(parts).rename(columns={"prediction": "recommended"})
        blind = history.drop(columns=list(ROUTE_AND_HANDLERS), errors="ignore")
        medians = [
            pd.Series(np.median(self._forest(past, target).draw(calls).tonnes, axis=1), calls.index)
            for past, calls in on_equal_terms(blind, coming)
        ]
        return pd.concat(medians).to_frame("without_route")

    def forecast(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> Forecast:
        """Whether each call moves cargo, and how much if it does."""
        parts = []
        for past, calls in on_equal_terms(history, coming):
            parts.append(self._sized(past, calls, target))
            probability = chance.probability(past, calls, target, self.seed)
            parts[-1].calls.insert(0, "probability", probability)
        return Forecast(*(pd.concat(f).loc[coming.index] for f in zip(*parts, strict=True)))

    def _forest(self, past: pd.DataFrame, target: str) -> AnalogueForest:
        return AnalogueForest(trees=self.settings.trees, seed=self.seed).fit(past, target)

    def _sized(self, past: pd.DataFrame, calls: pd.DataFrame, target: str) -> Forecast:
        coverage, trees = self.settings.coverage, self.settings.trees
        forest = self._forest(past, target)
        draws = forest.draw(calls)
        margin = conformal.calibrate(past, target, coverage=coverage, trees=trees, seed=self.seed)
        bounds = conformal.interval(
            draws.tonnes, forest.ceiling(calls), margin=margin, coverage=coverage
        )
        analogues = forest.analogues_.index.to_numpy()[draws.analogue]
        return Forecast(*(pd.DataFrame(a, calls.index) for a in (bounds, draws.tonnes, analogues)))


def on_equal_terms(
    history: pd.DataFrame, coming: pd.DataFrame
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Groups of coming calls, each with the history cut down to the columns that the group has.

    A blank deadweight or stevedore means not known yet, so those calls get models that never
    relied on it. A vessel that has called before takes its deadweight from then.
    """
    known = history["vesseldwt"].groupby(labels(history, "vesselid")).median()
    history, coming = (
        _with_deadweight(c, known.drop("", errors="ignore")) for c in (history, coming)
    )
    shared = [c for c in BEFORE_ARRIVAL if c in history and c in coming and coming[c].notna().any()]
    blank = coming.reindex(columns=["vesseldwt", "stevedorenames"]).isna()
    for _, rows in blank.groupby(list(blank)):
        columns = [c for c in shared if c not in rows.columns[rows.iloc[0]]]
        past = history.filter([*columns, *_CARGO])
        sized = past.dropna(subset=past.columns.intersection(["vesseldwt"]))
        yield sized, coming.loc[rows.index, columns]


def _with_deadweight(calls: pd.DataFrame, by_vessel: pd.Series) -> pd.DataFrame:
    remembered = labels(calls, "vesselid").map(by_vessel).astype(float)
    return calls.assign(vesseldwt=calls.get("vesseldwt", remembered).fillna(remembered))
