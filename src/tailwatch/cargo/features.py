"""What each method sees of a call."""

import numpy as np
import pandas as pd
from scipy import sparse

from tailwatch.cargo.calls import PORTS, ROUTE_AND_HANDLERS, labels, names

KINDS = ("vesseltype", "traveltype")
WITH_TRACK_RECORD = (*ROUTE_AND_HANDLERS, "vesselid")
BEFORE_ARRIVAL = ("vesseldwt", *KINDS, *WITH_TRACK_RECORD)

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
    listed = labels(calls, "stevedorenames")
    return listed.str.count(",") + (listed != "")


def deadweight(calls: pd.DataFrame) -> np.ndarray:
    """Deadweight in tonnes. Without the column all vessels count as one size."""
    return calls["vesseldwt"].to_numpy() if "vesseldwt" in calls else np.ones(len(calls))


class CallEncoder:
    """Numbers for the recommended models, from what is known before arrival.

    Each port, stevedore and vessel gets a track record: the mean outcome of its calls. Ports and
    stevedores also get their traffic and the usual size of their vessels. A name that the training
    calls never held gets the average record and no traffic.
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
        given = {column: names(calls, column) for column in (*KINDS, *WITH_TRACK_RECORD)}
        self._known = {c: pd.Index(n.unique()).sort_values() for c, n in given.items() if len(n)}
        everyone = {c: _members(given[c], known, calls) for c, known in self._known.items()}
        members = {column: matrix[learn] for column, matrix in everyone.items()}
        sizes = np.log(deadweight(calls))[:, None]
        self._profiles = {
            column: np.c_[_record(matrix, sizes), np.log1p(matrix.sum(axis=0))]
            for column, matrix in everyone.items()
            if column in ROUTE_AND_HANDLERS
        }
        self._common = {c: self._commonest(members[c]) for c in members if c != "vesselid"}
        self._records = {
            c: _record(members[c], outcomes) for c in members if c in WITH_TRACK_RECORD
        }
        folds = np.random.default_rng(self.seed).permutation(len(outcomes)) % RECORD_FOLDS
        records = [_records_of_others(members[c], outcomes, folds) for c in self._records]
        return self._assembled(calls[learn], members, records)

    def transform(self, calls: pd.DataFrame) -> np.ndarray:
        members = {c: _members(names(calls, c), known, calls) for c, known in self._known.items()}
        records = [_averaged(members[c], record) for c, record in self._records.items()]
        return self._assembled(calls, members, records)

    def _commonest(self, members: sparse.csr_array) -> np.ndarray:
        counts = members.sum(axis=0)
        ranked = np.argsort(-counts, kind="stable")[:MOST_INDICATORS]
        return ranked[counts[ranked] >= self.indicator_calls]

    def _assembled(
        self, calls: pd.DataFrame, members: dict[str, sparse.csr_array], records: list[np.ndarray]
    ) -> np.ndarray:
        previous, onward = (labels(calls, port) for port in PORTS)
        round_trip = (previous == onward) & (previous != "")
        size = deadweight(calls)
        columns = [size, np.log(size), stevedore_count(calls), round_trip, *records]
        columns += [_averaged(members[c], profile) for c, profile in self._profiles.items()]
        columns += [members[c][:, common].toarray() for c, common in self._common.items()]
        return np.column_stack(columns).astype(np.float32)


def _members(given: pd.Series, known: pd.Index, calls: pd.DataFrame) -> sparse.csr_array:
    """Calls by known names: 1 where the call has the name."""
    rows, columns = calls.index.get_indexer(given.index), known.get_indexer(given)
    places = rows[columns >= 0], columns[columns >= 0]
    return sparse.csr_array((np.ones(len(places[0])), places), shape=(len(calls), len(known)))


def _record(
    members: sparse.csr_array, outcomes: np.ndarray, counted: np.ndarray | bool = True
) -> np.ndarray:
    """How far each name's mean outcome lies from the overall mean, shrunk towards 0."""
    weights = np.broadcast_to(counted, len(outcomes))[:, None].astype(float)
    surplus = weights * (outcomes - (weights * outcomes).sum(axis=0) / weights.sum())
    by_name = members.T
    return by_name @ surplus / (by_name @ weights + PRIOR_CALLS)


def _records_of_others(
    members: sparse.csr_array, outcomes: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    # Leaving out one call at a time would betray its outcome within a busy port's calls.
    by_fold = [_record(members, outcomes, folds != fold) for fold in range(RECORD_FOLDS)]
    records = _averaged(members, np.hstack(by_fold)).reshape(len(folds), RECORD_FOLDS, -1)
    return records[np.arange(len(folds)), folds]


def _averaged(members: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    return members @ values / np.maximum(members.sum(axis=1), 1)[:, None]
