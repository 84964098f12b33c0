"""The reference method: four engines on four features, each scaled from its lowest to its highest.

TensorFlow is imported here alone, on first use. A fitted network keeps plain arrays of weights, so
that it can be cached and sent to another process.
"""

import os
from abc import ABC, abstractmethod
from functools import cache
from importlib.util import find_spec
from threading import Lock
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.lib.stride_tricks import sliding_window_view

from tailwatch.aadhaar.params import COUNTS, ReferenceWeights
from tailwatch.anomalies.layout import codes, sample

# These are the published method's.
FEATURES = ["bio_demo_ratio", "rolling_mean", "rolling_std", "age_transition_skew"]
ROLLING_ROWS, WINDOW, NEIGHBOURS, HIDDEN = 7, 14, 5, 8
TREES, CONTAMINATION = 200, 0.05
FEWEST_ROWS = 50  # with fewer to learn from, an engine abstains; a judgement
# Rows are scored in full batches of one size, because rounding depends on a batch's shape.
SCORING_BATCH = 4096
# Keras keeps global state while it builds and traces a model.
_KERAS_LOCK = Lock()


def ratios(days: pd.DataFrame) -> pd.DataFrame:
    """The four features, on the pincode-days that have both sides."""
    both = days.dropna(subset=COUNTS)
    young, old, demo_young, demo_old = (both[count] for count in COUNTS)
    ratio = (young + old) / (demo_young + demo_old + 1)
    rolling = ratio.groupby(codes(both["pincode"])).rolling(ROLLING_ROWS, min_periods=1)
    return both[["date", "pincode"]].assign(
        bio_demo_ratio=ratio,
        rolling_mean=rolling.mean().droplevel(0),
        rolling_std=rolling.std().droplevel(0).fillna(0),
        age_transition_skew=young / (old + 1),
    )


class Engine(ABC):
    """`features` is sorted by date, and `rows` are positions in it. No score sees a later day."""

    def fit(self, features: pd.DataFrame, rows: np.ndarray, seed: int) -> Self:
        rows, self.range_ = rows[self._able(features)[rows]], None
        if len(rows) >= FEWEST_ROWS:
            self._fit(features, rows, seed)
            raw = self._raw(features, rows).astype(float)
            self.range_ = raw.min(), np.ptp(raw) or 1.0
        return self

    def score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        """From 0 at the lowest score in training to 1 at the highest; NaN abstains."""
        scores, able = np.full(len(rows), np.nan), self._able(features)[rows]
        if self.range_ and able.any():
            raw = self._raw(features, rows[able]).astype(float)
            scores[able] = np.clip((raw - self.range_[0]) / self.range_[1], 0, 1)
        return scores

    def _able(self, features: pd.DataFrame) -> np.ndarray:
        return np.ones(len(features), bool)

    def _fit(self, features: pd.DataFrame, rows: np.ndarray, seed: int) -> None:  # noqa: B027
        """Nothing, for an engine that has nothing to learn."""

    @abstractmethod
    def _raw(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray: ...


class Behaviour(Engine):
    """An Isolation Forest's flag."""

    def _fit(self, features: pd.DataFrame, rows: np.ndarray, seed: int) -> None:
        from sklearn.ensemble import IsolationForest

        forest = IsolationForest(n_estimators=TREES, contamination=CONTAMINATION, random_state=seed)
        self.forest_ = forest.fit(features[FEATURES].to_numpy(np.float32)[rows])

    def _raw(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        return self.forest_.predict(features[FEATURES].to_numpy(np.float32)[rows]) == -1


class Neighbours(Engine):
    """The ratio's distance from the mean of the day's nearest other ratios."""

    def _able(self, features: pd.DataFrame) -> np.ndarray:
        return features["date"].duplicated(keep=False).to_numpy()

    def _raw(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        values, distance = features[FEATURES[0]].to_numpy(), np.full(len(features), np.nan)
        for day in features.groupby("date").indices.values():
            order = day[np.argsort(values[day], kind="stable")]
            if others := min(NEIGHBOURS, len(order) - 1):
                # On a line, the nearest others are among the next few on either side.
                padded = np.pad(values[order], others, constant_values=np.inf)
                around = np.delete(sliding_window_view(padded, 2 * others + 1), others, axis=1)
                gaps = around - values[order, None]
                nearest = np.argsort(abs(gaps), axis=1, kind="stable")[:, :others]
                distance[order] = abs(np.take_along_axis(gaps, nearest, axis=1).mean(axis=1))
        return distance[rows]


def has_tensorflow() -> bool:
    return find_spec("tensorflow") is not None


@cache
def libraries() -> tuple[Any, Any]:
    """Keras and TensorFlow, silent and on one CPU thread, which makes them deterministic."""
    os.environ.update(
        KERAS_BACKEND="tensorflow",
        CUDA_VISIBLE_DEVICES="-1",
        TF_CPP_MIN_LOG_LEVEL="3",
        TF_ENABLE_ONEDNN_OPTS="0",
        TF_NUM_INTRAOP_THREADS="1",
        TF_NUM_INTEROP_THREADS="1",
    )
    import keras
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    return keras, tf


class Network(Engine):
    """An engine that scores a row by the mean of its absolute errors, raised to `power`."""

    epochs: int
    batch: int
    power: int

    def _fit(self, features: pd.DataFrame, rows: np.ndarray, seed: int) -> None:
        inputs, targets = self._examples(features, rows)
        self.shapes_, rng = (inputs.shape[1:], targets.shape[1]), np.random.default_rng(seed)
        order = np.concatenate([rng.permutation(len(rows)) for _ in range(self.epochs)])
        batch = min(self.batch, len(rows))
        batches = order[: len(order) // batch * batch].reshape(-1, batch)
        with _KERAS_LOCK:
            model, (keras, tf) = self._model(seed), libraries()
            steps = len(batches)
            model.compile(
                keras.optimizers.Adam(), "mse", steps_per_execution=steps, jit_compile=False
            )
            feed = tf.data.Dataset.from_tensor_slices((inputs[batches], targets[batches]))
            model.fit(feed, shuffle=False, verbose=0)
        self.weights_ = model.get_weights()

    def _raw(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        inputs, targets = self._examples(features, rows)
        with _KERAS_LOCK:
            model, (_, tf) = self._model(seed=0), libraries()
            model.set_weights(self.weights_)
            shape = SCORING_BATCH, *self.shapes_[0]
            predict = tf.function(model, autograph=False).get_concrete_function(
                tf.TensorSpec(shape)
            )
        starts = range(0, len(rows), SCORING_BATCH)
        batches = (np.resize(inputs[start : start + SCORING_BATCH], shape) for start in starts)
        predicted = np.concatenate([predict(batch).numpy() for batch in batches])[: len(rows)]
        return (abs(targets - predicted) ** self.power).mean(axis=1)

    def _model(self, seed: int) -> Any:
        keras, _ = libraries()
        seeds = keras.random.SeedGenerator(seed)
        start = keras.initializers.GlorotUniform(seeds)
        output = keras.layers.Dense(self.shapes_[1], kernel_initializer=start)
        return keras.Sequential([keras.Input(self.shapes_[0]), self._hidden(keras, seeds), output])

    @abstractmethod
    def _examples(self, features: pd.DataFrame, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' inputs and targets."""

    @abstractmethod
    def _hidden(self, keras: Any, seeds: Any) -> Any: ...


class Structure(Network):
    """The mean squared error of a 4-8-4 autoencoder."""

    epochs, batch, power = 20, 256, 2

    def _examples(self, features: pd.DataFrame, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = features[FEATURES].to_numpy(np.float32)[rows]
        return values, values

    def _hidden(self, keras: Any, seeds: Any) -> Any:
        start = keras.initializers.GlorotUniform(seeds)
        return keras.layers.Dense(HIDDEN, "relu", kernel_initializer=start)


class Trend(Network):
    """The absolute error of an LSTM on the pincode's previous 14 ratios."""

    epochs, batch, power = 2, 128, 1

    def _able(self, features: pd.DataFrame) -> np.ndarray:
        return features.groupby("pincode").cumcount().to_numpy() >= WINDOW

    def _examples(self, features: pd.DataFrame, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(codes(features["pincode"]), kind="stable")
        values = features[FEATURES[:1]].to_numpy(np.float32)[order]
        at = np.argsort(order)[rows]
        return values[at[:, None] + np.arange(-WINDOW, 0)], values[at]

    def _hidden(self, keras: Any, seeds: Any) -> Any:
        return keras.layers.LSTM(
            HIDDEN,
            kernel_initializer=keras.initializers.GlorotUniform(seeds),
            recurrent_initializer=keras.initializers.Orthogonal(seed=seeds),
        )


ENGINES: dict[str, type[Engine]] = {
    "behaviour": Behaviour,
    "structure": Structure,
    "trend": Trend,
    "neighbours": Neighbours,
}


class Reference:
    """The features' scales and the engines that have weight, fitted on the training period."""

    def __init__(
        self, training: pd.DataFrame, weights: ReferenceWeights, most_rows: int, seed: int
    ) -> None:
        self.weights = {name: weight for name, weight in weights if weight}
        values = ratios(training)[FEATURES]
        self.mean, self.spread = values.mean(), values.std(ddof=0).replace(0, 1)
        features, rows = self.features(training), sample(np.arange(len(values)), most_rows, seed=0)
        jobs = (delayed(ENGINES[name]().fit)(features, rows, seed) for name in self.weights)
        self.engines = dict(zip(self.weights, self.parallel()(jobs), strict=True))

    def features(self, days: pd.DataFrame) -> pd.DataFrame:
        features = ratios(days)
        return features.assign(**((features[FEATURES] - self.mean) / self.spread))

    def parallel(self) -> Parallel:
        # Imported beside scikit-learn's work, TensorFlow would race it for the warning filters.
        if any(issubclass(ENGINES[name], Network) for name in self.weights):
            libraries()
        return Parallel(prefer="threads")


def fit(training: pd.DataFrame, weights: ReferenceWeights, most_rows: int, seed: int) -> Reference:
    return Reference(training, weights, most_rows, seed)


def score(reference: Reference, days: pd.DataFrame, only: pd.Series | None = None) -> pd.DataFrame:
    """Each engine's score, and `risk`: the weighted mean of those that did not abstain.

    With `only`, the other rows serve just as history.
    """
    features = reference.features(days)
    rows = np.arange(len(features)) if only is None else np.flatnonzero(only[features.index])
    jobs = (delayed(engine.score)(features, rows) for engine in reference.engines.values())
    scores = dict(zip(reference.engines, reference.parallel()(jobs), strict=True))
    table = pd.DataFrame(scores, features.index[rows]).reindex(days.index)
    weights = pd.Series(reference.weights)
    risk = (table * weights).sum(axis=1, min_count=1) / (table.notna() * weights).sum(axis=1)
    return table.reindex(columns=list(ENGINES)).assign(risk=risk).round(6)
