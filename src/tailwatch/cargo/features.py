"""What each method sees of a call."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from tailwatch.base.additions import Feature, feature_values
from tailwatch.cargo.calls import (
    ACTUAL_TIMES,
    BEFORE_ARRIVAL,
    PORTS,
    ROUTE_AND_HANDLERS,
    SEPARATORS,
    cargo_columns,
    coded_labels,
    labels,
)
from tailwatch.errors import InputError
from tailwatch.tables import OWN

KINDS = ("vesseltype", "traveltype")
ADDED = f"{OWN}added_"

# Judgements, tried on the first 75% of the logs in docs/cargo.md.
MOST_INDICATORS = 60  # for each column, so that thousands of ports do not widen the table
PRIOR_CALLS = 2  # a target encoding is shrunk as if by this many average calls
ENCODING_FOLDS = 10  # leave-one-out would reveal a call's outcome among a busy port's calls
BLANK_RANK = -0.25  # below every value, whose ranks run from 0 to 1


def reference_features(calls: pd.DataFrame) -> pd.DataFrame:
    """Deadweight, vessel and travel type, the number of stevedores and the ETA range in days.

    Without deadweight, the cargo's name takes its place.
    """
    features = calls.filter(["vesseldwt"])
    if "vesseldwt" not in calls:
        features["cargo"] = labels(calls, "cargo").astype("category")
    for kind in calls.columns.intersection(KINDS):
        features[kind] = labels(calls, kind).astype("category")
    if "stevedorenames" in calls:
        features["stevedores"] = name_count(calls, "stevedorenames")
    if {"earliesteta", "latesteta"} <= set(calls):
        features["eta_range"] = (calls["latesteta"] - calls["earliesteta"]) / pd.Timedelta(days=1)
    return features


def name_count(calls: pd.DataFrame, column: str) -> np.ndarray:
    """How many names each call lists in this column."""
    codes, lists = coded_labels(calls, column)
    return np.asarray(lists.str.count(SEPARATORS[column]) + (lists != ""))[codes]


def ship_sizes(calls: pd.DataFrame) -> np.ndarray:
    """Deadweight. Without that column every size is 1, so that a share of it is plain tonnes."""
    return calls["vesseldwt"].to_numpy() if "vesseldwt" in calls else np.ones(len(calls))


def own_columns(calls: pd.DataFrame) -> list[str]:
    """The user's: those of `data.features`, and the added features."""
    return [name for name in calls if name.startswith(OWN)]


def trade_columns(calls: pd.DataFrame) -> list[str]:
    """Ports, stevedores and cargo. Without deadweight, the user's text columns count too."""
    own = [c for c in own_columns(calls) if "vesseldwt" not in calls and calls[c].dtype.kind != "f"]
    return [column for column in (*ROUTE_AND_HANDLERS, "cargo", *own) if column in calls]


def added(calls: pd.DataFrame, features: Mapping[str, Feature]) -> pd.DataFrame:
    """The added features. They are never shown what an expected call cannot have."""
    hidden = [*cargo_columns(calls), *calls.columns.intersection(ACTUAL_TIMES)]
    known = calls.drop(columns=hidden)
    known = known.astype(dict.fromkeys(known.select_dtypes("category"), "str"))
    columns = {}
    for name, feature in features.items():
        try:
            columns[ADDED + name] = feature_values(name, feature, known)
        except (KeyError, AttributeError, NameError) as error:
            if not any(f"'{column}'" in repr(error) for column in hidden):
                raise
            raise InputError(
                f"The feature '{name}' would leak: it reads a call's tonnes or actual times, which"
                f" are not known before arrival. It may use {', '.join(known)}."
            ) from None
    return pd.DataFrame(columns, known.index)


def with_own_as_inputs(calls: pd.DataFrame) -> pd.DataFrame:
    """The user's columns as numbers or as text. A date becomes days from the ETA."""
    inputs = {}
    for name in own_columns(calls):
        values = calls[name] - calls["eta"] if calls[name].dtype.kind == "M" else calls[name]
        values = values / pd.Timedelta(days=1) if values.dtype.kind == "m" else values
        inputs[name] = values.astype(float if values.dtype.kind in "biuf" else "str")
    return calls.assign(**inputs)


class CallEncoder:
    """Numbers for the recommended models, from what is known before arrival.

    Each port, stevedore, cargo and vessel gets a cross-fitted target encoding. All but vessels also
    get their frequency, the mean size of their ships and, if they have `indicator_calls` calls, an
    indicator. A call with several names gets their mean. `key` says what each number is.
    """

    def __init__(self, *, seed: int, indicator_calls: int = 4) -> None:
        self.seed, self.indicator_calls = seed, indicator_calls

    def fit_transform(
        self, calls: pd.DataFrame, outcomes: np.ndarray, learn: np.ndarray
    ) -> np.ndarray:
        """Encode the calls marked in `learn`, whose `outcomes` are given, a row each.

        The others count towards frequencies and sizes only.
        """
        columns = [c for c in (*BEFORE_ARRIVAL[1:], *own_columns(calls)) if c in calls]
        numbers = [c for c in own_columns(calls) if calls[c].dtype.kind == "f"]
        self._sorted = {c: np.unique(calls[c].dropna()) for c in numbers}
        self._known = {c: known_names(calls, c) for c in columns if c not in numbers}
        all_names = {c: multi_hot(calls, c, known) for c, known in self._known.items()}
        names = {column: matrix[learn] for column, matrix in all_names.items()}
        sizes = np.log(ship_sizes(calls))[:, None]
        self._profiles = {
            column: np.c_[_target_encoding(matrix, sizes), np.log1p(matrix.sum(axis=0))]
            for column, matrix in all_names.items()
            if column in trade_columns(calls)
        }
        self._common = {c: self._commonest(names[c]) for c in names if c != "vesselid"}
        self._encodings = {c: _target_encoding(names[c], outcomes) for c in names if c not in KINDS}
        folds = np.random.default_rng(self.seed).permutation(len(outcomes)) % ENCODING_FOLDS
        encoded = {c: _cross_fitted(names[c], outcomes, folds) for c in self._encodings}
        return self._matrix(calls[learn], names, encoded)

    def transform(self, calls: pd.DataFrame) -> np.ndarray:
        names = {c: multi_hot(calls, c, known) for c, known in self._known.items()}
        encoded = {c: _mean(names[c], encoding) for c, encoding in self._encodings.items()}
        return self._matrix(calls, names, encoded)

    def describe(self, call: pd.DataFrame) -> pd.DataFrame:
        """One call's numbers that are not 0, each with its `column` and `meaning`."""
        rows = self.key.assign(value=self.transform(call)[0].astype(float))
        return rows[rows["column"].isin(call.columns) & (rows["value"] != 0)]

    def _commonest(self, names: sparse.csr_array) -> np.ndarray:
        counts = names.sum(axis=0)
        ranked = np.argsort(-counts, kind="stable")[:MOST_INDICATORS]
        return ranked[counts[ranked] >= self.indicator_calls]

    def _matrix(
        self, calls: pd.DataFrame, names: dict[str, sparse.csr_array], encoded: dict
    ) -> np.ndarray:
        previous, onward = (labels(calls, port) for port in PORTS)
        size = ship_sizes(calls)
        profile = ["log size of its ships, less the mean", "log of 1 + its calls"]
        parts = [
            ("vesseldwt", ["as given", "its logarithm"], np.c_[size, np.log(size)]),
            ("stevedorenames", ["number of names"], np.c_[name_count(calls, "stevedorenames")]),
            ("nextportid", ["is the previous port"], np.c_[(previous == onward) & (onward != "")]),
            *((c, ["target encoding"] * part.shape[1], part) for c, part in encoded.items()),
            *((c, profile, _mean(names[c], values)) for c, values in self._profiles.items()),
            *(
                (c, "is " + self._known[c][common], names[c][:, common].toarray())
                for c, common in self._common.items()
            ),
        ]
        for column, known in self._sorted.items():
            # Ranks, since random splits do poorly on a skewed scale.
            ranks = np.searchsorted(known, calls[column]) / max(len(known), 1)
            ranks = np.where(calls[column].isna(), BLANK_RANK, ranks)
            parts.append((column, ["rank in the log"], np.c_[ranks]))
        key = [(column, meaning) for column, meanings, _ in parts for meaning in meanings]
        self.key = pd.DataFrame(key, columns=["column", "meaning"])
        return np.hstack([part for *_, part in parts], dtype=np.float32)


def known_names(calls: pd.DataFrame, column: str) -> pd.Index:
    """The names in a column. A blank is one too, except among vessels."""
    texts = coded_labels(calls, column)[1].tolist()
    found = {name for text in texts for name in _split(text, column)}
    return pd.Index(sorted(found - {""} if column == "vesselid" else found), dtype="str")


def multi_hot(calls: pd.DataFrame, column: str, known: pd.Index) -> sparse.csr_array:
    """Calls by known names: 1 where the call has the name."""
    codes, texts = coded_labels(calls, column)
    lists = [_split(text, column) for text in texts.tolist()]
    rows = np.repeat(np.arange(len(lists)), [len(names) for names in lists])
    columns = known.get_indexer([name for names in lists for name in names])
    places = rows[columns >= 0], columns[columns >= 0]
    by_text = sparse.csr_array((np.ones(len(places[0])), places), shape=(len(lists), len(known)))
    return by_text[codes]


def _split(text: str, column: str) -> list[str]:
    return text.split(SEPARATORS[column]) if column in SEPARATORS else [text]


def _target_encoding(names: sparse.csr_array, outcomes: np.ndarray) -> np.ndarray:
    """For each name, the sum of (outcome - mean outcome) over its n calls / (n + PRIOR_CALLS)."""
    return names.T @ (outcomes - outcomes.mean(axis=0)) / (names.sum(axis=0)[:, None] + PRIOR_CALLS)


def _cross_fitted(names: sparse.csr_array, outcomes: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each call's target encoding, from the calls of the other folds."""
    encoded = np.empty(outcomes.shape)
    for held in (folds == fold for fold in np.unique(folds)):
        encoded[held] = _mean(names[held], _target_encoding(names[~held], outcomes[~held]))
    return encoded


def _mean(names: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    return names @ values / np.maximum(names.sum(axis=1), 1)[:, None]
