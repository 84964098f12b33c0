"""What each method sees of a call, and the ways in which a call may be unlike the log's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tailwatch.base.additions import Feature, feature_values
from tailwatch.cargo.calls import among, cargo_columns, coded_labels, deadweight, labels
from tailwatch.cargo.params import BEFORE_ARRIVAL, PORTS, SEPARATORS, TRADE
from tailwatch.tables import OWN

KINDS = ("vesseltype", "traveltype")
ADDED = f"{OWN}added_"
LOGGED = "already in the log"

# Judgements, tried on the first 75% of the logs in docs/results.md.
MOST_INDICATORS = 60  # for each column, so that thousands of ports do not widen the table
PRIOR_CALLS = 2  # a target encoding is shrunk as if by this many average calls
ENCODING_FOLDS = 10  # leave-one-out would reveal a call's outcome among a busy port's calls
BLANK_RANK = -0.25  # below every value, whose ranks run from 0 to 1
MUCH_LARGER = 1.1  # times the largest ship that has moved cargo


def reference_features(calls: pd.DataFrame) -> pd.DataFrame:
    """Deadweight, vessel and travel type, the number of stevedores and the ETA range in days.

    Without deadweight, the cargo's name takes its place.
    """
    features = calls.filter(["vesseldwt"])
    instead = [] if "vesseldwt" in calls else ["cargo"]
    for kind in [*instead, *calls.columns.intersection(KINDS)]:
        features[kind] = labels(calls, kind).astype("category")
    if "stevedorenames" in calls:
        lists = labels(calls, "stevedorenames")
        features["stevedores"] = lists.str.count(SEPARATORS["stevedorenames"]) + (lists != "")
    if {"earliesteta", "latesteta"} <= set(calls):
        features["eta_range"] = (calls["latesteta"] - calls["earliesteta"]) / pd.Timedelta(days=1)
    return features


def ship_sizes(calls: pd.DataFrame) -> np.ndarray:
    """Deadweight. Without that column every size is 1, so that a share of it is plain tonnes."""
    return calls["vesseldwt"].to_numpy() if "vesseldwt" in calls else np.ones(len(calls))


def own_columns(calls: pd.DataFrame) -> list[str]:
    """The user's: those of `data.features`, and the added features."""
    return [name for name in calls if name.startswith(OWN)]


def trade_columns(calls: pd.DataFrame) -> list[str]:
    """Ports, stevedores and cargo. Without deadweight, the user's text columns count too."""
    own = [c for c in own_columns(calls) if "vesseldwt" not in calls and calls[c].dtype.kind != "f"]
    return [column for column in (*TRADE, *own) if column in calls]


def added(calls: pd.DataFrame, features: Mapping[str, Feature]) -> pd.DataFrame:
    """The added features. They are never shown what an expected call cannot have."""
    frame = calls.astype(dict.fromkeys(calls.select_dtypes("category"), "str"))
    hidden = [*cargo_columns(calls), "ata", "atd"]
    columns = {ADDED + n: feature_values(n, each, frame, *hidden) for n, each in features.items()}
    return pd.DataFrame(columns, calls.index)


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

    Each name, such as a port or a stevedore, gets a target encoding of the `outcomes`, its
    frequency, the usual size of its ships and, if it has `indicator_calls` calls, an indicator. A
    call with several names gets their mean. `training` has the numbers for the calls in the index
    of `outcomes`, cross-fitted so that none sees its own. `key` says what each number is.
    """

    def __init__(
        self, calls: pd.DataFrame, outcomes: pd.DataFrame, seed: int, indicator_calls: int = 4
    ) -> None:
        own = calls[own_columns(calls)]
        self._sorted = {c: np.unique(own[c].dropna()) for c in own.select_dtypes(float)}
        self._tables = {}
        learnt, sizes = calls.index.get_indexer(outcomes.index), np.log(ship_sizes(calls))
        fold = np.random.default_rng(seed).permutation(len(learnt)) % ENCODING_FOLDS
        counted = fold[:, None] != np.arange(ENCODING_FOLDS + 1)  # the last column counts them all
        numbers, all_calls = self._plain(calls.iloc[learnt]), np.ones((len(calls), 1))
        for column in calls.filter([*BEFORE_ARRIVAL[1:], *own.select_dtypes(exclude=float)]):
            everyone, known = multi_hot(calls, column)
            names, table = everyone[learnt], {}
            if column in trade_columns(calls):
                table["size of its ships"] = _encoding(everyone, sizes, all_calls)[:, 0]
                table["log of its calls"] = np.log1p(np.bincount(everyone.indices))
            if column != "vesselid":
                counts = np.bincount(names.indices)
                common = np.argsort(-counts, kind="stable")[:MOST_INDICATORS]
                for place in common[counts[common] >= indicator_calls]:
                    table[f"is {known[place]}"] = np.arange(len(known)) == place
            numbers |= {(column, meaning): names @ each for meaning, each in table.items()}
            if column not in KINDS:
                for name, outcome in outcomes.items():
                    meaning = f"target encoding of {name}"
                    by_fold = _encoding(names, outcome.to_numpy(float), counted)
                    table[meaning] = by_fold[:, -1]
                    numbers[column, meaning] = (names @ by_fold)[np.arange(len(fold)), fold]
            self._tables[column] = known, np.reshape([*table.values()], (len(table), len(known))).T
        self.key = pd.DataFrame(list(numbers), columns=["column", "meaning"])
        self.training = self._matrix(list(numbers.values()))

    def transform(self, calls: pd.DataFrame) -> np.ndarray:
        named = [multi_hot(calls, c, known)[0] @ t for c, (known, t) in self._tables.items()]
        return self._matrix([*self._plain(calls).values(), *named])

    def _matrix(self, columns: list[np.ndarray]) -> np.ndarray:
        """An indicator is 1 also for a call that has other names too."""
        numbers = np.vstack([each.T for each in columns], dtype=np.float32).T
        return np.ceil(numbers, numbers, where=self.key["meaning"].str.match("is ").to_numpy())

    def _plain(self, calls: pd.DataFrame) -> dict[tuple[str, str], np.ndarray]:
        size = ship_sizes(calls)
        numbers = {("vesseldwt", "as given"): size, ("vesseldwt", "its logarithm"): np.log(size)}
        for column, known in self._sorted.items():
            # Ranks, since random splits do poorly on a skewed scale.
            ranks = np.searchsorted(known, calls[column]) / max(len(known), 1)
            numbers[column, "rank in the log"] = np.where(calls[column].isna(), BLANK_RANK, ranks)
        return numbers


def multi_hot(calls: pd.DataFrame, column: str, known: list[str] | None = None) -> tuple[Any, list]:
    """A sparse matrix of calls by `known` names, where a call's names share 1; and those names.

    By default they are the calls' own. A blank is a name too, except among vessels.
    """
    (codes, texts), separator = coded_labels(calls, column), SEPARATORS.get(column)
    lists = [text.split(separator) if separator else [text] for text in texts]
    if known is None:
        used = {name for code in np.unique(codes).tolist() for name in lists[code]}
        known = sorted(used - {""} if column == "vesselid" else used)
    place = {name: number for number, name in enumerate(known)}
    pairs = [(row, place[name]) for row, each in enumerate(lists) for name in each if name in place]
    rows, places = np.array(pairs, int).reshape(-1, 2).T
    weights = 1 / np.bincount(rows)[rows]
    return sparse.csr_array((weights, (rows, places)), (len(texts), len(known)))[codes], known


def is_new(history: pd.DataFrame, coming: pd.DataFrame, column: str) -> np.ndarray:
    """Which coming calls have none of the names that the history has in this column."""
    return multi_hot(coming, column, multi_hot(history, column)[1])[0].sum(axis=1) == 0


def caveats(history: pd.DataFrame, cargoes: pd.DataFrame, coming: pd.DataFrame) -> pd.Series:
    """For each coming call, the ways in which it is unlike the log; blank if there are none."""

    def unknown(*columns: str) -> pd.Series:
        named = [c for c in columns if (labels(history, c) != "").any()]
        new = {c: is_new(history, coming, c) | (labels(coming, c) == "") for c in named}
        return pd.DataFrame(new, coming.index).all(axis="columns") & bool(named)

    size, largest = deadweight(coming), deadweight(cargoes).max()
    reasons = {
        "no deadweight given": size.isna() & ("vesseldwt" in history),
        "larger than any before": size > MUCH_LARGER * largest,
        "unknown vessel type": unknown("vesseltype"),
        "unknown ports": unknown(*PORTS),
        "unknown stevedores": unknown("stevedorenames"),
        "unknown cargo": unknown("cargo"),
        LOGGED: among(coming, history),
    }
    doubts = coming.reindex(columns=["doubt"])["doubt"].astype("str").fillna("")
    texts = zip(*(np.where(rows, text, "") for text, rows in reasons.items()), doubts, strict=True)
    return pd.Series(["; ".join(filter(None, row)) for row in texts], coming.index, "str")


def _encoding(names: sparse.csr_array, outcome: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """For each name, the sum of (outcome - mean outcome) over its n calls / (n + PRIOR_CALLS).

    Each column of `counted` marks some of the calls, and gives a column of the result.
    """
    has = names.sign().T
    deviations = counted * (outcome[:, None] - outcome @ counted / counted.sum(axis=0))
    return has @ deviations / (has @ counted + PRIOR_CALLS)
