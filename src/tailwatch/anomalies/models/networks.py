"""The two Keras engines: an autoencoder for structure and an LSTM for trend.

TensorFlow is imported here alone, on first use. A fitted engine keeps plain arrays of weights,
so that it can be cached and sent to another process.
"""

import os
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.anomalies.models.engine import Engine
from tailwatch.errors import InputError

WINDOW = 14
# Rows are scored in full batches of one size, because rounding depends on a batch's shape.
SCORING_BATCH = 4096
# Keras keeps global state while it builds and traces a model.
_KERAS_LOCK = Lock()

Examples = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def installed() -> bool:
    """Whether the networks can be fitted here."""
    return find_spec("tensorflow") is not None


@cache
def libraries() -> tuple[Any, Any]:
    """Keras and TensorFlow, silent and on one CPU thread, which makes them deterministic."""
    if not installed():
        raise InputError(
            "'weights': the structure and trend engines need TensorFlow, which is not installed."
            " Set both to 0."
        )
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


@dataclass(kw_only=True)
class Network(Engine):
    """An engine that scores a row by how badly a Keras model predicts it.

    With `limit`, values are clipped on the way in and in training, though not when the error is
    measured: the network can neither learn an anomaly nor echo one.
    """

    epochs: int
    batch: int
    columns: list[str] | None = None
    learning_rate: float = 0.001
    limit: float = np.inf

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_predict": None}

    def _fit(self, features: pd.DataFrame, rows: np.ndarray, seed: int) -> None:
        self._predict: tuple[Any, Any] | None = None
        inputs, targets = self._examples(features)(rows)
        targets = np.clip(targets, -self.limit, self.limit)
        self.outputs_, rng = targets.shape[1], np.random.default_rng(seed)
        order = np.concatenate([rng.permutation(len(rows)) for _ in range(self.epochs)])
        batch = min(self.batch, len(rows))
        batches = order[: len(order) // batch * batch].reshape(-1, batch)
        with _KERAS_LOCK:
            keras, tf = libraries()
            model = self._model(inputs.shape[1:], seed)
            model.compile(
                keras.optimizers.Adam(self.learning_rate),
                "mse",
                steps_per_execution=len(batches),
                jit_compile=False,
            )
            feed = tf.data.Dataset.from_tensor_slices((inputs[batches], targets[batches]))
            model.fit(feed, shuffle=False, verbose=0)
        self.shape_, self.weights_ = inputs.shape[1:], model.get_weights()

    def _score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        if self._predict is None:
            with _KERAS_LOCK:
                _, tf = libraries()
                model = self._model(self.shape_, seed=0)
                model.set_weights(self.weights_)
                traced = tf.function(model, autograph=False).get_concrete_function(
                    tf.TensorSpec((SCORING_BATCH, *self.shape_))
                )
            self._predict = traced, model  # the graph holds its variables only weakly
        predict, _ = self._predict
        examples, errors = self._examples(features), []
        for start in range(0, len(rows), SCORING_BATCH):
            batch = rows[start : start + SCORING_BATCH]
            inputs, targets = examples(np.resize(batch, SCORING_BATCH))
            errors.append(self._error(targets - predict(inputs).numpy())[: len(batch)])
        return np.concatenate(errors)

    def _model(self, shape: tuple[int, ...], seed: int) -> Any:
        keras, _ = libraries()
        seeds = keras.random.SeedGenerator(seed)
        start = keras.initializers.GlorotUniform(seeds)
        output = keras.layers.Dense(self.outputs_, kernel_initializer=start)
        return keras.Sequential([keras.Input(shape), *self._hidden(keras, seeds), output])

    @abstractmethod
    def _examples(self, features: pd.DataFrame) -> Examples:
        """A function from row positions to those rows' inputs and targets."""

    @abstractmethod
    def _hidden(self, keras: Any, seeds: Any) -> list[Any]: ...

    @abstractmethod
    def _error(self, misses: np.ndarray) -> np.ndarray: ...


@dataclass(kw_only=True)
class Autoencoder(Network):
    """Mean squared error in rebuilding a row through layers of the given widths."""

    widths: tuple[int, ...]
    activation: str

    def _examples(self, features: pd.DataFrame) -> Examples:
        values = self._matrix(features, self.columns)
        return lambda rows: (np.clip(values[rows], -self.limit, self.limit), values[rows])

    def _hidden(self, keras: Any, seeds: Any) -> list[Any]:
        start = keras.initializers.GlorotUniform(seeds)
        return [
            keras.layers.Dense(width, self.activation, kernel_initializer=start)
            for width in self.widths
        ]

    def _error(self, misses: np.ndarray) -> np.ndarray:
        return (misses**2).mean(axis=1)


@dataclass(kw_only=True)
class Forecaster(Network):
    """Largest absolute error in forecasting a row from the unit's previous 14.

    With `calendar`, each step also says how many days ago it was and whether it fell on the same
    weekday, and a shorter history will do.
    """

    units: int
    calendar: bool = False

    def _able(self, features: pd.DataFrame) -> np.ndarray:
        earlier = features.groupby(self.layout_.unit).cumcount().to_numpy()
        return earlier >= (1 if self.calendar else WINDOW)

    def _examples(self, features: pd.DataFrame) -> Examples:
        values, numbers = (
            self._matrix(features, self.columns),
            self.layout_.numbers(features["date"]),
        )
        # Position -1, "no earlier row", reads as zeros and leads back to itself.
        steps = np.pad(np.clip(values, -self.limit, self.limit), ((0, 1), (0, 0)))
        previous = np.append(self.layout_.previous_rows(features), -1)

        def examples(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            chain = [rows]
            for _ in range(WINDOW):
                chain.append(previous[chain[-1]])
            window = np.column_stack(chain[:0:-1])
            inputs = [steps[window]]
            if self.calendar:
                ago = np.where(window < 0, np.inf, numbers[rows, None] - numbers[window])
                same_weekday = (window >= 0) & ((numbers[rows, None] - numbers[window]) % 7 == 0)
                inputs.append(np.stack([1 / np.sqrt(ago), same_weekday], axis=2))
            return np.concatenate(inputs, axis=2, dtype=np.float32), values[rows]

        return examples

    def _hidden(self, keras: Any, seeds: Any) -> list[Any]:
        lstm = keras.layers.LSTM(
            self.units,
            kernel_initializer=keras.initializers.GlorotUniform(seeds),
            recurrent_initializer=keras.initializers.Orthogonal(seed=seeds),
        )
        return [lstm]

    def _error(self, misses: np.ndarray) -> np.ndarray:
        return abs(misses).max(axis=1)
