"""The reference method: four engines on four features, each scaled from its lowest to its highest.

TensorFlow is imported here alone, on first use. A fitted network keeps plain arrays of weights, so
that it can be cached and sent to another process.
"""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.lib.stride_tricks import sliding_window_view

from tailwatch.aadhaar.params import COUNTS, ReferenceSettings, ReferenceWeights
from tailwatch.anomalies.layout import codes, sample

FEATURES = ["bio_demo_ratio", "rolling_mean", "rolling_std", "age_transition_skew"]
FEWEST_ROWS = 50  # with fewer to learn from, an engine abstains; a judgement
# Rows are scored in full batches of one size, because rounding depends on a batch's shape.
SCORING_BATCH = 4096
# Keras keeps global state while it builds and traces a model.
_KERAS_LOCK = Lock()


def ratios(days: pd.DataFrame, rolling_rows: int) -> pd.DataFrame:
    """The four features, on the pincode-days that have both sides."""
    both = days.dropna(subset=COUNTS)
    young, old, demo_young, demo_old = (both[count] for count in COUNTS)
    ratio = (young + old) / (demo_young + demo_old + 1)
    rolling = ratio.groupby(codes(both["pincode"])).rolling(rolling_rows, min_periods=1)
    return both[["date", "pincode"]].assign(
        bio_demo_ratio=ratio,
        rolling_mean=rolling.mean().droplevel(0),
        rolling_std=rolling.std().droplevel(0).fillna(0),
        age_transition_skew=young / (old + 1),
    )


@dataclass
class Engine(ABC):
    """`features` is sorted by date, and `rows` are positions in it. No score sees a later day."""

    settings: ReferenceSettings
    seed: int

    def fit(self, features: pd.DataFrame, rows: np.ndarray) -> Self:
        rows, self.range_ = rows[self._able(features)[rows]], None
        if len(rows) >= FEWEST_ROWS:
            self._fit(features, rows)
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

    def _fit(self, features: pd.DataFrame, rows: np.ndarray) -> None:  # noqa: B027
        """Nothing, for an engine that has nothing to learn."""

    @abstractmethod
    def _raw(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray: ...


class Behaviour(Engine):
    """An Isolation Forest's flag."""

    def _fit(self, features: pd.DataFrame, rows: np.ndarray) -> None:
        from sklearn.ensemble import IsolationForest

        trees, share = self.settings.trees, self.settings.contamination
        forest = IsolationForest(n_estimators=trees, contamination=share, random_state=self.seed)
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
            if others := min(self.settings.neighbours, len(order) - 1):
                # On a line, the nearest others are among the next few on either side.
                padded = np.pad(values[order], others, constant_values=np.inf)
                around = np.delete(sliding_window_view(padded, 2 * others + 1), others, axis=1)
                gaps = around - values[order, None]
                nearest = np.argsort(abs(gaps), axis=1, kind="stable")[:, :others]
                distance[order] = abs(np.take_along_axis(gaps, nearest, axis=1).mean(axis=1))
        return distance[rows]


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


class Structure(Engine):
    """The mean squared error of an autoencoder."""

    network, power = "autoencoder", 2

    def _fit(self, features: pd.DataFrame, rows: np.ndarray) -> None:
        (inputs, targets), rng = self._examples(features, rows), np.random.default_rng(self.seed)
        order = np.concatenate([rng.permutation(len(rows)) for _ in range(self._setting("epochs"))])
        batch = min(self._setting("batch"), len(rows))
        batches = order[: len(order) // batch * batch].reshape(-1, batch)
        with _KERAS_LOCK:
            model, (_, tf) = self._model(inputs, targets), libraries()
            model.compile("adam", "mse", steps_per_execution=len(batches), jit_compile=False)
            feed = tf.data.Dataset.from_tensor_slices((inputs[batches], targets[batches]))
            model.fit(feed, shuffle=False, verbose=0)
        self.weights_ = model.get_weights()

    def _raw(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        inputs, targets = self._examples(features, rows)
        shape = SCORING_BATCH, *inputs.shape[1:]
        with _KERAS_LOCK:
            model, (_, tf) = self._model(inputs, targets), libraries()
            model.set_weights(self.weights_)
            graph = tf.function(model, autograph=False).get_concrete_function(tf.TensorSpec(shape))
        starts = range(0, len(rows), SCORING_BATCH)
        batches = (np.resize(inputs[start : start + SCORING_BATCH], shape) for start in starts)
        predicted = np.concatenate([graph(batch).numpy() for batch in batches])[: len(rows)]
        return (abs(targets - predicted) ** self.power).mean(axis=1)

    def _model(self, inputs: np.ndarray, targets: np.ndarray) -> Any:
        keras, units = libraries()[0], self._setting("units")
        seeds = keras.random.SeedGenerator(self.seed)
        start = {"kernel_initializer": keras.initializers.GlorotUniform(seeds)}
        if self.network == "lstm":
            recurrent = keras.initializers.Orthogonal(seed=seeds)
            hidden = keras.layers.LSTM(units, recurrent_initializer=recurrent, **start)
        else:
            hidden = keras.layers.Dense(units, "relu", **start)
        output = keras.layers.Dense(targets.shape[1], **start)
        return keras.Sequential([keras.Input(inputs.shape[1:]), hidden, output])

    def _setting(self, name: str) -> int:
        return getattr(self.settings, f"{self.network}_{name}")

    def _examples(self, features: pd.DataFrame, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' inputs and targets."""
        values = features[FEATURES].to_numpy(np.float32)[rows]
        return values, values


class Trend(Structure):
    """The absolute error of an LSTM on the pincode's previous ratios, trained in the same way."""

    network, power = "lstm", 1

    def _able(self, features: pd.DataFrame) -> np.ndarray:
        return features.groupby("pincode").cumcount().to_numpy() >= self.settings.lstm_rows

    def _examples(self, features: pd.DataFrame, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(codes(features["pincode"]), kind="stable")
        values = features[FEATURES[:1]].to_numpy(np.float32)[order]
        at = np.argsort(order)[rows]
        return values[at[:, None] + np.arange(-self.settings.lstm_rows, 0)], values[at]


ENGINES: Any = {kind.__name__.lower(): kind for kind in (Behaviour, Structure, Trend, Neighbours)}


@dataclass
class Reference:
    """Fitted, it has the features' `mean_` and `spread_`, and the `engines_` that have weight."""

    weights: ReferenceWeights
    settings: ReferenceSettings

    def fit(self, training: pd.DataFrame, most_rows: int, seed: int) -> Self:
        values = ratios(training, self.settings.rolling_rows)[FEATURES]
        self.mean_, self.spread_ = values.mean(), values.std(ddof=0).replace(0, 1)
        features, rows = self._features(training), sample(np.arange(len(values)), most_rows, seed=0)
        engines = {name: ENGINES[name](self.settings, seed) for name, w in self.weights if w}
        jobs = (delayed(engine.fit)(features, rows) for engine in engines.values())
        self.engines_ = dict(zip(engines, self._parallel()(jobs), strict=True))
        return self

    def score(self, days: pd.DataFrame, only: pd.Series | None = None) -> pd.DataFrame:
        """Each engine's score, and `risk`: the weighted mean of those that did not abstain.

        With `only`, the other rows serve just as history.
        """
        features, weights = self._features(days), pd.Series(dict(self.weights))
        rows = np.arange(len(features)) if only is None else np.flatnonzero(only[features.index])
        jobs = (delayed(engine.score)(features, rows) for engine in self.engines_.values())
        scores = dict(zip(self.engines_, self._parallel()(jobs), strict=True))
        table = pd.DataFrame(scores, features.index[rows]).reindex(
            days.index, columns=list(ENGINES)
        )
        risk = (table * weights).sum(axis=1, min_count=1) / (table.notna() * weights).sum(axis=1)
        return table.assign(risk=risk).round(6)

    def _features(self, days: pd.DataFrame) -> pd.DataFrame:
        features = ratios(days, self.settings.rolling_rows)
        return features.assign(**((features[FEATURES] - self.mean_) / self.spread_))

    def _parallel(self) -> Parallel:
        # Imported beside scikit-learn's work, TensorFlow would race it for the warning filters.
        if self.weights.structure or self.weights.trend:
            libraries()
        return Parallel(prefer="threads")
