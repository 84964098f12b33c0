"""A detector is features and engines. Every method is one configuration of it."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Protocol, Self, cast

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.anomalies.features.departures import Departures
from tailwatch.anomalies.layout import Layout, sample
from tailwatch.anomalies.models.engine import Engine
from tailwatch.anomalies.models.forest import Forest
from tailwatch.anomalies.models.neighbours import MapNeighbours
from tailwatch.anomalies.models.networks import (
    Autoencoder,
    Forecaster,
    Network,
    installed,
    libraries,
)
from tailwatch.anomalies.models.scales import MinMax, TailScale
from tailwatch.anomalies.models.surprise import Surprise
from tailwatch.anomalies.params import Model, Weights
from tailwatch.anomalies.training import FEWEST_ROWS

Scale = MinMax | TailScale


class Features(Protocol):
    """Turns unit-days into what engines see, for the rows that it can."""

    def fit(self, layout: Layout, days: pd.DataFrame) -> Self: ...

    def transform(self, days: pd.DataFrame) -> pd.DataFrame: ...


@dataclass
class Detector:
    """Features, and engines that each have a scale."""

    layout: Layout
    features: Features
    engines: dict[str, tuple[Engine, Scale]]
    fit_rows: int

    @property
    def surprise(self) -> Surprise:
        return cast(Surprise, self.engines["surprise"][0])


def on_departures(layout: Layout, settings: Model, weights: Weights | None) -> Detector:
    """The recommended method, unfitted: the engines that have weight, or else all of them.

    Findings rest on `surprise`, so it is always there.
    """
    structure = Autoencoder(
        widths=(12, 3, 12), activation="tanh", epochs=4, batch=256, learning_rate=0.01, limit=1
    )
    trend = Forecaster(units=8, calendar=True, epochs=2, batch=512, learning_rate=0.01, limit=1.5)
    # The least tails are about those of plain counting noise.
    engines: dict[str, tuple[Engine, Scale]] = {
        "surprise": (Surprise(), TailScale(least_tail=1.5)),
        "behaviour": (Forest(trees=40, rows_per_tree=4096), TailScale(least_tail=0.02, power=4)),
        "structure": (structure, TailScale(least_tail=0.5)),
        "trend": (trend, TailScale(least_tail=4, power=2)),
        "neighbours": (MapNeighbours(settings.neighbours), TailScale(least_tail=4)),
    }
    possible = {
        name for name, (e, _) in engines.items() if installed() or not isinstance(e, Network)
    }
    wanted = {"surprise", *(weights.in_use() if weights else possible)}
    chosen = {name: pair for name, pair in engines.items() if name in wanted}
    return Detector(layout, Departures(), chosen, settings.fit_rows)


def fit(detector: Detector, training: pd.DataFrame, seed: int) -> Detector:
    """A copy of the detector whose features, engines and scales have learnt from `training`."""
    return _fitted(detector, training, training, seed)[0]


def fit_and_score(
    detector: Detector, days: pd.DataFrame, train_until: pd.Timestamp, seed: int
) -> tuple[Detector, pd.DataFrame]:
    """As `fit` on the days up to a date and then `score` on all, making the features once."""
    fitted, features = _fitted(detector, days[days["date"] <= train_until], days, seed)
    return fitted, _scored(fitted, days, features, None)


def score(detector: Detector, days: pd.DataFrame, only: pd.Series | None = None) -> pd.DataFrame:
    """For each row of `days`, its features and each engine's score: 0 to 1, or NaN to abstain.

    `raw_<engine>` is the score before scaling. With `only`, the other rows serve just as history.
    """
    return _scored(detector, days, detector.features.transform(days), only)


def _fitted(
    detector: Detector, training: pd.DataFrame, days: pd.DataFrame, seed: int
) -> tuple[Detector, pd.DataFrame]:
    detector = deepcopy(detector)
    layout = detector.layout = detector.layout.within(training)
    every = detector.features.fit(layout, training).transform(days)
    features = every[every["date"] <= training["date"].max()]
    rows = sample(np.arange(len(features)), detector.fit_rows, seed=0)
    fitted = _side_by_side(detector)(
        delayed(_fit_engine)(*pair, layout, features, rows, seed)
        for pair in detector.engines.values()
    )
    detector.engines = dict(zip(detector.engines, fitted, strict=True))
    return detector, every


def _scored(
    detector: Detector, days: pd.DataFrame, features: pd.DataFrame, only: pd.Series | None
) -> pd.DataFrame:
    rows = np.arange(len(features)) if only is None else np.flatnonzero(only[features.index])
    raws = _side_by_side(detector)(
        delayed(engine.score)(features, rows) for engine, _ in detector.engines.values()
    )
    scores: dict[str, np.ndarray] = {}
    for (name, (engine, scale)), raw in zip(detector.engines.items(), raws, strict=True):
        scores |= {name: scale.transform(raw) if engine.fitted_ else raw, f"raw_{name}": raw}
    own = features.drop(columns=days.columns, errors="ignore").reindex(days.index)
    return own.join(pd.DataFrame(scores, features.index[rows]))


def _side_by_side(detector: Detector) -> Parallel:
    # Imported beside scikit-learn's work, TensorFlow would race it for the warning filters.
    if any(isinstance(engine, Network) for engine, _ in detector.engines.values()):
        libraries()
    return Parallel(prefer="threads")


def _fit_engine(
    engine: Engine,
    scale: Scale,
    layout: Layout,
    features: pd.DataFrame,
    rows: np.ndarray,
    seed: int,
) -> tuple[Engine, Scale]:
    raw = engine.fit(layout, features, rows, seed).score(features, rows)
    raw = raw[~np.isnan(raw)]
    engine.fitted_ = len(raw) >= FEWEST_ROWS
    return engine, scale.fit(raw) if engine.fitted_ else scale
