"""What each method sees of a call."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from tailwatch.base.additions import Feature, feature_values
from tailwatch.cargo.load.calls import (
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
WITH_PROFILE = (*ROUTE_AND_HANDLERS, "cargo")
ADDED = f"{OWN}added_"

MOST_INDICATORS = 60  # for each column, so that thousands of ports do not widen the table
PRIOR_CALLS = 2  # a track record starts from this many average calls
RECORD_FOLDS = 10


def reference_features(calls: pd.DataFrame) -> pd.DataFrame:
    """Deadweight, vessel and travel type, the number of stevedores and the ETA range in days."""
    features = calls.filter(["vesseldwt"])
    for kind in calls.columns.intersection(KINDS):
        features[kind] = labels(calls, kind).astype("category")
    if "stevedorenames" in calls:
        features["stevedores"] = stevedore_count(calls)
    if {"earliesteta", "latesteta"} <= set(calls):
        features["eta_range"] = (calls["latesteta"] - calls["earliesteta"]) / pd.Timedelta(days=1)
    return features


def stevedore_count(calls: pd.DataFrame) -> pd.Series:
    codes, listed = coded_labels(calls, "stevedorenames")
    return pd.Series(np.asarray(listed.str.count(",") + (listed != ""))[codes], calls.index)


def deadweight(calls: pd.DataFrame) -> np.ndarray:
    """Deadweight in tonnes. Without the column all vessels count as one size."""
    return calls["vesseldwt"].to_numpy() if "vesseldwt" in calls else np.ones(len(calls))


def own_columns(calls: pd.DataFrame) -> list[str]:
    """The user's: those of `data.features`, and the added features."""
    return [name for name in calls if name.startswith(OWN)]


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

    Each port, stevedore, cargo and vessel gets a track record: the mean outcome of its calls. All
    but vessels also get their traffic and the usual size of their ships. A name that the training
    calls never held gets the average record and no traffic. `sources` says which of the log's
    columns each number came from.
    """

    def __init__(self, *, indicator_calls: int, seed: int) -> None:
        self.indicator_calls = indicator_calls
        self.seed = seed

    def fit_transform(
        self, calls: pd.DataFrame, outcomes: np.ndarray, learn: np.ndarray
    ) -> np.ndarray:
        """Encode the calls marked in `learn`, whose `outcomes` are given, a row each.

        The others count towards traffic only. No call's record includes its own outcome.
        """
        columns = [c for c in (*BEFORE_ARRIVAL[1:], *own_columns(calls)) if c in calls]
        numbers = [c for c in own_columns(calls) if calls[c].dtype.kind == "f"]
        self._ranked = {c: np.unique(calls[c].dropna()) for c in numbers}
        self._known = {c: known_names(calls, c) for c in columns if c not in numbers}
        everyone = {c: members(calls, c, known) for c, known in self._known.items()}
        own = {column: matrix[learn] for column, matrix in everyone.items()}
        sizes = np.log(deadweight(calls))[:, None]
        self._profiles = {
            column: np.c_[_record(matrix, sizes), np.log1p(matrix.sum(axis=0))]
            for column, matrix in everyone.items()
            if column in WITH_PROFILE
        }
        self._common = {c: self._commonest(own[c]) for c in own if c != "vesselid"}
        self._records = {c: _record(own[c], outcomes) for c in own if c not in KINDS}
        folds = np.random.default_rng(self.seed).permutation(len(outcomes)) % RECORD_FOLDS
        records = {c: _records_of_others(own[c], outcomes, folds) for c in self._records}
        return self._assembled(calls[learn], own, records)

    def transform(self, calls: pd.DataFrame) -> np.ndarray:
        own = {c: members(calls, c, known) for c, known in self._known.items()}
        records = {c: _averaged(own[c], record) for c, record in self._records.items()}
        return self._assembled(calls, own, records)

    def _commonest(self, named: sparse.csr_array) -> np.ndarray:
        counts = named.sum(axis=0)
        ranked = np.argsort(-counts, kind="stable")[:MOST_INDICATORS]
        return ranked[counts[ranked] >= self.indicator_calls]

    def _assembled(
        self, calls: pd.DataFrame, own: dict[str, sparse.csr_array], records: dict[str, np.ndarray]
    ) -> np.ndarray:
        previous, onward = (labels(calls, port) for port in PORTS)
        size = deadweight(calls)
        parts = [
            ("vesseldwt", np.c_[size, np.log(size)]),
            ("stevedorenames", np.c_[stevedore_count(calls)]),
            (PORTS[1], np.c_[(previous == onward) & (previous != "")]),
            *records.items(),
            *((c, _averaged(own[c], profile)) for c, profile in self._profiles.items()),
            *((c, own[c][:, common].toarray()) for c, common in self._common.items()),
        ]
        for column, known in self._ranked.items():
            # Random splits do poorly on a skewed scale, and a blank stands below every value.
            ranks = np.searchsorted(known, calls[column]) / max(len(known), 1)
            parts.append((column, np.c_[np.where(calls[column].isna(), -0.25, ranks)]))
        self.sources = np.repeat([c for c, _ in parts], [part.shape[1] for _, part in parts])
        return np.hstack([part for _, part in parts], dtype=np.float32)


def known_names(calls: pd.DataFrame, column: str) -> pd.Index:
    """The names in a column. A blank is one too, except among vessels."""
    texts = coded_labels(calls, column)[1].tolist()
    found = {name for text in texts for name in _split(text, column)}
    return pd.Index(sorted(found - {""} if column == "vesselid" else found), dtype="str")


def members(calls: pd.DataFrame, column: str, known: pd.Index) -> sparse.csr_array:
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


def _record(
    named: sparse.csr_array, outcomes: np.ndarray, counted: np.ndarray | bool = True
) -> np.ndarray:
    """How far each name's mean outcome lies from the overall mean, shrunk towards 0."""
    weights = np.broadcast_to(counted, len(outcomes))[:, None].astype(float)
    surplus = weights * (outcomes - (weights * outcomes).sum(axis=0) / weights.sum())
    by_name = named.T
    return by_name @ surplus / (by_name @ weights + PRIOR_CALLS)


def _records_of_others(
    named: sparse.csr_array, outcomes: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    # Leaving out one call at a time would betray its outcome within a busy port's calls.
    by_fold = [_record(named, outcomes, folds != fold) for fold in range(RECORD_FOLDS)]
    records = _averaged(named, np.hstack(by_fold)).reshape(len(folds), RECORD_FOLDS, -1)
    return records[np.arange(len(folds)), folds]


def _averaged(named: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    return named @ values / np.maximum(named.sum(axis=1), 1)[:, None]
