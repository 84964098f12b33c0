"""The reference method: four engines on four features. TensorFlow is imported here alone.

An engine learns from the `training` rows of the standardised features, and gives every row a raw
score, or NaN to abstain. No score draws on a later day.
"""

import os
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.lib.stride_tricks import sliding_window_view

from tailwatch.aadhaar.params import COUNTS, Params
from tailwatch.anomalies.load import sample

FEATURES = ["bio_demo_ratio", "rolling_mean", "rolling_std", "age_transition_skew"]
FEWEST_ROWS = 50  # with fewer to learn from, an engine abstains; a judgement
SCORING_BATCH = 4096  # every batch is filled to this size, because rounding depends on its shape
_KERAS_LOCK = Lock()  # Keras keeps global state while it builds and traces a model


def ratios(days: pd.DataFrame, rolling_rows: int) -> pd.DataFrame:
    """The four features, on the pincode-days that have both sides."""
    both = days.dropna(subset=COUNTS)
    young, old, demo_young, demo_old = (both[count] for count in COUNTS)
    ratio = (young + old) / (demo_young + demo_old + 1)
    rolling = ratio.groupby(both["pincode"]).rolling(rolling_rows, min_periods=1)
    return both[["date", "pincode"]].assign(
        bio_demo_ratio=ratio,
        rolling_mean=rolling.mean().droplevel(0),
        rolling_std=rolling.std().droplevel(0).fillna(0),
        age_transition_skew=young / (old + 1),
    )


def scores(copies: list[pd.DataFrame], train_until: pd.Timestamp, params: Params) -> pd.DataFrame:
    """Each engine's score, and their weighted mean `risk`, indexed by `copy` and row.

    All is learnt from the first copy of the days. A score runs from 0 at its lowest in training to
    1 at its highest, and the weight of an engine that abstains is shared among the rest.
    """
    each = (ratios(days, params.reference.rolling_rows) for days in copies)
    features = pd.concat(dict(enumerate(each)), names=["copy"])
    early = np.flatnonzero(features.loc[0, "date"] <= train_until)
    usual = features[FEATURES].iloc[early]
    features[FEATURES] = (features[FEATURES] - usual.mean()) / usual.std(ddof=0).replace(0, 1)
    training = sample(early, params.model.fit_rows, seed=0)
    weights = pd.Series(dict(params.reference_weights))
    if weights["structure"] or weights["trend"]:
        _libraries()  # imported beside the forest's work, they would race it for warning filters
    used = weights.index[weights > 0]
    jobs = (delayed(ENGINES[name])(features, training, params) for name in used)
    raw = pd.DataFrame(np.transpose(Parallel(prefer="threads")(jobs)), features.index, used, float)
    learnt = raw.iloc[training].dropna(axis=1, thresh=FEWEST_ROWS)
    scaled = (raw - learnt.min()) / (learnt.max() - learnt.min()).replace(0, 1)
    scaled = scaled.clip(0, 1).reindex(columns=weights.index)
    risk = (scaled * weights).sum(axis=1, min_count=1) / (scaled.notna() * weights).sum(axis=1)
    return scaled.assign(risk=risk).round(6)


def behaviour(features: pd.DataFrame, training: np.ndarray, params: Params) -> np.ndarray:
    """An Isolation Forest's flag."""
    from sklearn.ensemble import IsolationForest

    trees, share = params.reference.trees, params.reference.contamination
    forest = IsolationForest(n_estimators=trees, contamination=share, random_state=params.seed)
    # The copies share most of their rows, so each distinct row is scored once.
    rows = features.groupby(FEATURES, sort=False).ngroup()
    forest.fit(features[FEATURES].iloc[training])
    return forest.predict(features.loc[~rows.duplicated(), FEATURES])[rows] == -1


def structure(features: pd.DataFrame, training: np.ndarray, params: Params) -> np.ndarray:
    """The mean squared error of an autoencoder."""
    values = features[FEATURES].to_numpy(np.float32)
    return ((values - _network("autoencoder", values, values, training, params)) ** 2).mean(axis=1)


def trend(features: pd.DataFrame, training: np.ndarray, params: Params) -> np.ndarray:
    """The absolute error of an LSTM on the pincode's previous ratios; NaN where it has too few."""
    lags = range(params.reference.lstm_rows, -1, -1)
    windows = features.groupby(["copy", "pincode"])[FEATURES[:1]].shift(lags).to_numpy(np.float32)
    past, now = windows[:, :-1, None], windows[:, -1:]
    training = training[~np.isnan(windows[training, 0])]
    return abs(now - _network("lstm", past, now, training, params))[:, 0]


def neighbours(features: pd.DataFrame, training: np.ndarray, params: Params) -> np.ndarray:
    """The ratio's distance from the mean of the day's nearest other ratios."""
    values, distance = features[FEATURES[0]].to_numpy(), np.full(len(features), np.nan)
    for day in features.groupby(["copy", "date"]).indices.values():
        order = day[np.argsort(values[day], kind="stable")]
        if others := min(params.reference.neighbours, len(order) - 1):
            # On a line, the nearest others are among the next few on either side.
            padded = np.pad(values[order], others, constant_values=np.inf)
            around = np.delete(sliding_window_view(padded, 2 * others + 1), others, axis=1)
            gaps = around - values[order, None]
            nearest = np.argsort(abs(gaps), axis=1, kind="stable")[:, :others]
            distance[order] = abs(np.take_along_axis(gaps, nearest, axis=1).mean(axis=1))
    return distance


ENGINES = {engine.__name__: engine for engine in (behaviour, structure, trend, neighbours)}


def _network(
    kind: str, inputs: np.ndarray, targets: np.ndarray, training: np.ndarray, params: Params
) -> np.ndarray:
    """Every row's prediction by a network with one hidden layer, fitted by Adam."""
    if len(training) < FEWEST_ROWS:
        return np.full(targets.shape, np.nan)
    settings = dict(params.reference)
    units, epochs, size = (settings[f"{kind}_{name}"] for name in ("units", "epochs", "batch"))
    rng, size = np.random.default_rng(params.seed), min(size, len(training))
    order = np.concatenate([rng.permutation(training) for _ in range(epochs)])
    batches = order[: len(order) // size * size].reshape(-1, size)
    keras, tf = _libraries()
    with _KERAS_LOCK:
        seeds = keras.random.SeedGenerator(params.seed)
        start = {"kernel_initializer": keras.initializers.GlorotUniform(seeds)}
        if kind == "lstm":
            recurrent = keras.initializers.Orthogonal(seed=seeds)
            hidden = keras.layers.LSTM(units, recurrent_initializer=recurrent, **start)
        else:
            hidden = keras.layers.Dense(units, "relu", **start)
        output = keras.layers.Dense(targets.shape[1], **start)
        model = keras.Sequential([keras.Input(inputs.shape[1:]), hidden, output])
        model.compile("adam", "mse")
        model.optimizer.build(model.trainable_variables)
        feed = tf.data.Dataset.from_tensor_slices((inputs[batches], targets[batches]))
        # The steps of `model.fit`, traced once. Converting them would leave a temporary file.
        step = tf.autograph.experimental.do_not_convert(lambda _, b: model.train_step(b)["loss"])
        feed.reduce(0.0, step)
        shape = len(inputs) // SCORING_BATCH + 1, SCORING_BATCH, *inputs.shape[1:]
        graph = tf.function(model, autograph=False)
        return np.concatenate([graph(batch) for batch in np.resize(inputs, shape)])[: len(inputs)]


def _libraries() -> tuple[Any, Any]:
    """Keras and TensorFlow, silent and on one CPU thread, which makes them deterministic."""
    os.environ.update(KERAS_BACKEND="tensorflow", TF_CPP_MIN_LOG_LEVEL="3")
    os.environ.update(CUDA_VISIBLE_DEVICES="-1", TF_ENABLE_ONEDNN_OPTS="0")
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
    import keras
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    return keras, tf
