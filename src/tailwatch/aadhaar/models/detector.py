"""The two methods, as two configurations of one detector."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.aadhaar.counts import SIDES, named, sample
from tailwatch.aadhaar.features.departures import (
    DEPARTURE,
    EXPECTED,
    LARGEST,
    RUN,
    USUAL,
    Departures,
)
from tailwatch.aadhaar.features.ratios import FEATURES, Ratios
from tailwatch.aadhaar.models.engine import Engine
from tailwatch.aadhaar.models.forest import Forest
from tailwatch.aadhaar.models.neighbours import MapNeighbours, ValueNeighbours
from tailwatch.aadhaar.models.networks import Autoencoder, Forecaster
from tailwatch.aadhaar.models.scales import MinMax, Rarity
from tailwatch.aadhaar.models.surprise import Surprise
from tailwatch.aadhaar.params import Model
from tailwatch.aadhaar.training import FEWEST_ROWS

Scale = MinMax | Rarity


@dataclass
class Detector:
    """Features, and engines that each have a scale. `evidence` features go out with the scores."""

    features: Ratios | Departures
    engines: dict[str, tuple[Engine, Scale]]
    evidence: list[str]
    fit_rows: int


def reference(settings: Model) -> Detector:
    """The reference method, unfitted."""
    ratio = "bio_demo_ratio"
    engines = {
        "behaviour": Forest(FEATURES, trees=200, contamination=0.05),
        "structure": Autoencoder(
            columns=FEATURES, widths=(8,), activation="relu", epochs=20, batch=256
        ),
        "trend": Forecaster(columns=[ratio], units=8, epochs=2, batch=128),
        "neighbours": ValueNeighbours(ratio, neighbours=5),
    }
    scaled: dict[str, tuple[Engine, Scale]] = {name: (e, MinMax()) for name, e in engines.items()}
    return Detector(Ratios(), scaled, [], settings.fit_rows)


def recommended(settings: Model) -> Detector:
    """The recommended method, unfitted."""
    recent = [*DEPARTURE, *named("run", list(SIDES))]
    forest = Forest(LARGEST, trees=40, rows_per_tree=4096)
    structure = Autoencoder(
        columns=[*DEPARTURE, *RUN],
        widths=(12, 3, 12),
        activation="tanh",
        epochs=4,
        batch=256,
        learning_rate=0.01,
        limit=1,
    )
    trend = Forecaster(
        columns=recent, units=8, calendar=True, epochs=2, batch=512, learning_rate=0.01, limit=1.5
    )
    # The least tails are about those of plain counting noise.
    engines: dict[str, tuple[Engine, Scale]] = {
        "surprise": (Surprise(), Rarity(least_tail=1.5)),
        "behaviour": (forest, Rarity(least_tail=0.03, power=4)),
        "structure": (structure, Rarity(least_tail=0.5)),
        "trend": (trend, Rarity(least_tail=4, power=2)),
        "neighbours": (MapNeighbours(recent, settings.neighbours), Rarity(least_tail=4)),
    }
    evidence = [*EXPECTED, *DEPARTURE, *RUN, *USUAL]
    return Detector(Departures(settings.fit_rows), engines, evidence, settings.fit_rows)


def fit(detector: Detector, training: pd.DataFrame, seed: int) -> Detector:
    """A copy of the detector whose features, engines and scales have learnt from `training`."""
    detector = deepcopy(detector)
    features = detector.features.fit_transform(training)
    rows = sample(np.arange(len(features)), detector.fit_rows, seed=0)
    fitted = Parallel(prefer="threads")(
        delayed(_fit_engine)(*pair, features, rows, seed) for pair in detector.engines.values()
    )
    detector.engines = dict(zip(detector.engines, fitted, strict=True))
    return detector


def score(detector: Detector, days: pd.DataFrame) -> pd.DataFrame:
    """For each row of `days`, the evidence and each engine's score: 0 to 1, or NaN to abstain."""
    features = detector.features.transform(days)
    scores = Parallel(prefer="threads")(
        delayed(_score_engine)(*pair, features) for pair in detector.engines.values()
    )
    by_engine = dict(zip(detector.engines, scores, strict=True))
    return features[detector.evidence].assign(**by_engine).reindex(days.index)


def _fit_engine(
    engine: Engine, scale: Scale, features: pd.DataFrame, rows: np.ndarray, seed: int
) -> tuple[Engine, Scale]:
    raw = engine.fit(features, rows, seed).score(features, rows)
    raw = raw[~np.isnan(raw)]
    engine.fitted_ = len(raw) >= FEWEST_ROWS
    return engine, scale.fit(raw) if engine.fitted_ else scale


def _score_engine(engine: Engine, scale: Scale, features: pd.DataFrame) -> np.ndarray:
    raw = engine.score(features, np.arange(len(features)))
    return scale.transform(raw) if engine.fitted_ else raw
