"""The recommended method: tonnes from analogues, a conformal range, and the chance of any cargo.

A call's analogues are the past cargoes that share its leaves in a quantile regression forest.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import sklearn
from sklearn.tree import ExtraTreeRegressor

from tailwatch.cargo.baselines import best_shares, finest_kind
from tailwatch.cargo.calls import (
    BEFORE_ARRIVAL,
    ROUTE_AND_HANDLERS,
    cargo_columns,
    deadweight,
    labels,
    moving,
    tonnes,
)
from tailwatch.cargo.features import (
    CallEncoder,
    known_names,
    multi_hot,
    own_columns,
    ship_sizes,
    trade_columns,
)
from tailwatch.cargo.params import TARGETS, Model
from tailwatch.imbalanced.forest import LeafMembers, find_leaves

# The tuning values are judgements, tried on the first 75% of the logs in docs/cargo.md.
# Growing the trees:
FOLDS = 4  # each tree is grown without one fold, whose cargoes then calibrate the range
FEATURE_SHARE = 1 / 3  # tried at each split
LEAF_CALLS = 2
ROUTELESS_EVERY = 4  # one tree in this many ignores ports and stevedores, to fill in the tails
ROUTELESS_LEAF_CALLS = 6
SPLIT_QUANTILES = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85)  # trees predict "share is below this quantile",
SPLIT_WEIGHTS = (0.4, 0.5)  # and with these weights the standardised share and log deadweight
# Weighing the analogues and scaling their cargoes:
ANALOGUES_PER_TREE = 4
HALF_WEIGHT_GAP = 0.1  # an analogue this far off in log deadweight counts half
SAME_NAME_WEIGHT = 2  # for the same previous port; again for next port, stevedores and cargo
SISTER_GAP = 0.05  # ships this close in log deadweight carry the same tonnes
FULL_QUANTILE = 0.97  # of the log's shares, which counts as a full ship
MOST_OVERLOADED = 0.05  # if more cargoes than this exceed the deadweight, it is no ceiling
DRAWS = 200
# The forecast and its range:
MIDDLE = (0.4, 0.45, 0.5, 0.55, 0.6)  # averaged, since a median of few parcel sizes jumps
HALF_RULE_CARGOES = 80  # a log this short gives the naive rule half the weight; set after a test
HEADROOM = 1.05  # over the fullest ship, so that even its range can widen
# A blank is a value of its own in a column that has this many, and this share.
FEWEST_BLANKS, LEAST_BLANK_SHARE = 10, 0.01
# The chance of any cargo:
CLASSIFIER_INDICATOR_CALLS = 15
CLASSIFIER = {
    "objective": "binary",
    "num_iterations": 200,
    "learning_rate": 0.05,
    "num_leaves": 15,
    "min_data_in_leaf": 10,
    "feature_fraction": 0.4,
    "lambda_l2": 1,
    "extra_trees": True,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
_BATCH = 1000  # calls whose analogues are weighed at once


class Forecast(NamedTuple):
    """A row for each call in all three.

    `calls` has `probability`; the `prediction`, `low` and `high` if cargo moves; and `expected`,
    the mean over all outcomes. `draws` has equally likely tonnages, and `analogues` the position
    among the log's cargoes that each came from.
    """

    calls: pd.DataFrame
    draws: np.ndarray
    analogues: np.ndarray

    def __repr__(self) -> str:
        return f"Forecast of {len(self.calls):,} calls, with calls, draws and analogues"

    def of(self, chosen: np.ndarray) -> "Forecast":
        return Forecast(self.calls[chosen], self.draws[chosen], self.analogues[chosen])


class HurdleModel:
    """Forecasts one target in two parts: whether a call moves cargo, and how much if it does.

    A call that lacks a column gets models fitted without it (pattern submodels). Those are fitted
    when first needed, and only the call's own columns choose among them.
    `history` is the log, and `cargoes` its calls that moved any of the `target`.
    """

    def __init__(self, history: pd.DataFrame, target: str, settings: Model, seed: int) -> None:
        self.target, self.settings, self.seed = target, settings, seed
        sizes = deadweight(history).groupby(labels(history, "vesselid")).median()
        self._deadweights = sizes.drop("", errors="ignore")
        self.history = self._with_deadweight(history)
        self.cargoes = moving(self.history, target)
        self._known = [c for c in BEFORE_ARRIVAL if c in history and history[c].notna().any()]
        blanks = history[self._known].isna().sum()
        seldom = blanks < max(FEWEST_BLANKS, LEAST_BLANK_SHARE * len(history))
        seldom["vesselid"] = False  # a call without an id is just an unseen vessel
        self._needed = [c for c in self._known if c == "vesseldwt" or seldom[c]]
        self._forests: dict[tuple[str, ...], AnalogueForest] = {}
        self._classifiers: dict[tuple[str, ...], CargoClassifier] = {}

    def __repr__(self) -> str:
        return f"HurdleModel of {self.target}, from {len(self.cargoes):,} cargoes"

    def complete_calls(self) -> pd.DataFrame:
        """The log's calls that lack nothing, and so share one set of models."""
        return self.history.dropna(subset=self._needed)

    def tonnes(self, coming: pd.DataFrame) -> pd.DataFrame:
        """`prediction`, `low` and `high` for calls that are known to move cargo."""
        parts = [self._forest(calls).predict(calls).calls for calls in self._patterns(coming)]
        return pd.concat(parts).loc[coming.index]

    def forecast(self, coming: pd.DataFrame) -> Forecast:
        figures = pd.DataFrame(np.nan, coming.index, ["probability", "prediction", "low", "high"])
        draws, analogues = np.empty((len(coming), DRAWS)), np.empty((len(coming), DRAWS), np.int32)
        for calls in self._patterns(coming):
            at, forest = coming.index.get_indexer(calls.index), self._forest(calls)
            figures.iloc[at, 1:], draws[at], drawn = forest.predict(calls)
            analogues[at] = self.cargoes.index.get_indexer(forest.cargoes.index)[drawn]
        # The classifier would take a new stevedore or cargo for some other, so it is left out.
        for calls in self._patterns(coming, unless_new=("stevedorenames", "cargo")):
            figures.loc[calls.index, "probability"] = self._classifier(calls).predict(calls)
        expected = figures["probability"] * draws.mean(axis=1)
        return Forecast(figures.assign(expected=expected), draws, analogues)

    def forest_for(self, call: pd.DataFrame) -> tuple["AnalogueForest", pd.DataFrame]:
        """The forest that forecasts this one call, and the call as it sees it."""
        [seen] = self._patterns(call)
        return self._forest(seen), seen

    def _patterns(self, coming: pd.DataFrame, unless_new: Sequence = ()) -> Iterator[pd.DataFrame]:
        """The calls in groups, each with just the columns that it has."""
        coming = self._with_deadweight(coming)
        shared = [column for column in self._known if column in coming]
        lacks = coming[shared].isna().to_numpy(bool) & np.isin(shared, self._needed)
        for column in set(unless_new).intersection(shared):
            names = known_names(self.history, column)
            lacks[:, shared.index(column)] |= multi_hot(coming, column, names).sum(axis=1) == 0
        for pattern in np.unique(lacks, axis=0):
            columns = [*np.array(shared)[~pattern].tolist(), *own_columns(self.history)]
            yield coming.loc[(lacks == pattern).all(axis=1), columns]

    def _forest(self, calls: pd.DataFrame) -> "AnalogueForest":
        if (columns := tuple(calls)) not in self._forests:
            past = self._past(columns)
            self._forests[columns] = AnalogueForest(past, self.target, self.settings, self.seed)
        return self._forests[columns]

    def _classifier(self, calls: pd.DataFrame) -> "CargoClassifier":
        if (columns := tuple(calls)) not in self._classifiers:
            past = self._past(columns)
            self._classifiers[columns] = CargoClassifier(past, self.target, self.seed)
        return self._classifiers[columns]

    def _past(self, columns: Sequence[str]) -> pd.DataFrame:
        past = self.history[[*columns, *cargo_columns(self.history)]]
        return past.dropna(subset=past.columns.intersection(["vesseldwt"]))

    def _with_deadweight(self, calls: pd.DataFrame) -> pd.DataFrame:
        """A vessel that has called before takes its deadweight from then."""
        remembered = self._deadweights.reindex(labels(calls, "vesselid")).set_axis(calls.index)
        return calls.assign(vesseldwt=deadweight(calls).fillna(remembered))


class AnalogueForest:
    """Extremely randomised trees on cargo as a share of deadweight, calibrated out of fold."""

    def __init__(self, calls: pd.DataFrame, target: str, settings: Model, seed: int) -> None:
        self.target, self.coverage = target, settings.coverage
        moved = tonnes(calls, target).to_numpy()
        self.cargoes, actual = calls[moved > 0], moved[moved > 0]
        self._log_size = np.log(ship_sizes(self.cargoes))
        share = actual / ship_sizes(self.cargoes)
        self._most_share = 1 if np.mean(share > 1) <= MOST_OVERLOADED else np.inf
        self._share = np.minimum(share, self._most_share)
        self.encoder = CallEncoder(seed=seed)
        features = self.encoder.fit_transform(calls, self._share[:, None], moved > 0)
        self.held_out = self._grow(features, settings.trees, np.random.default_rng(seed))
        draws, _ = self._draws(self.cargoes, self.held_out)
        self.scores = conformity_scores(draws, actual, self._fullest(self.cargoes), self.coverage)

    def predict(self, calls: pd.DataFrame) -> Forecast:
        """The tonnes if cargo moves: the draws' middle, shrunk to the naive rule in a short log."""
        features, terms = self.encoder.transform(calls), self.terms(calls)
        found = [
            members.first(find_leaves(trees, features[:, columns]), ANALOGUES_PER_TREE)
            for trees, columns, members in self._rounds
        ]
        draws, analogues = self._draws(calls, np.hstack(found).reshape(len(calls), -1))
        middle = np.quantile(draws, MIDDLE, axis=1).mean(axis=0)
        middle = np.minimum(middle + terms.rule_weight * (terms.rule - middle), terms.ceiling)
        margin = conformal_quantile(self.scores, self.coverage)
        low, high = conformal_interval(draws, self._fullest(calls), margin, self.coverage)
        low, high = low.clip(0, middle), high.clip(middle, terms.ceiling)
        figures = {"prediction": middle, "low": low, "high": high}
        return Forecast(pd.DataFrame(figures, calls.index), draws, analogues)

    def terms(self, calls: pd.DataFrame) -> pd.DataFrame:
        """Each call's naive `rule` and its weight, its `ceiling`, and the `full` ship's tonnes."""
        size = ship_sizes(calls)
        rule = size * best_shares(self.cargoes, calls, self.target, finest_kind(calls))
        return rule.to_frame("rule").assign(
            rule_weight=1 / (1 + (len(self.cargoes) / HALF_RULE_CARGOES) ** 2),
            ceiling=self._most_share * size,
            full=HEADROOM * self._fullest(calls),
        )

    @sklearn.config_context(skip_parameter_validation=True)
    def _grow(self, features: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Grow rounds of a tree for each fold. Returns each cargo's out-of-fold analogues."""
        # Splits separate whole distributions, so that a few part cargoes do not steer them.
        below = pd.Series(self._share).rank(pct=True).to_numpy()[:, None] < SPLIT_QUANTILES
        scaled = [(x - x.mean()) / (x.std() or 1) for x in (self._share, self._log_size)]
        outcomes = np.c_[below, np.column_stack(scaled) * SPLIT_WEIGHTS]
        on_route = self.encoder.key["column"].isin(ROUTE_AND_HANDLERS).to_numpy()
        self._rounds, held_out = [], []
        for number in range(1, -(-count // FOLDS) + 1):
            routeless = number % ROUTELESS_EVERY == 0
            columns = ~(on_route & routeless)
            matrix, fold = features[:, columns], rng.permutation(len(features)) % FOLDS
            trees, order = [], []
            for left_out in range(FOLDS):
                tree = ExtraTreeRegressor(
                    min_samples_leaf=ROUTELESS_LEAF_CALLS if routeless else LEAF_CALLS,
                    max_features=FEATURE_SHARE,
                    random_state=rng.integers(2**31),
                )
                rows = fold != left_out
                trees.append(tree.fit(matrix[rows], outcomes[rows], check_input=False))
                order.append(rng.random(len(matrix)))
            members = LeafMembers(find_leaves(trees, matrix), np.column_stack(order))
            self._rounds.append((trees, columns, members))
            held_out.append(members.after(np.arange(len(matrix)), fold, ANALOGUES_PER_TREE))
        return np.hstack(held_out)

    def _draws(self, calls: pd.DataFrame, analogues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each call's tonnes at `DRAWS` evenly spaced quantiles, and the analogue behind each."""
        sizes, full = ship_sizes(calls)[:, None], np.quantile(self._share, FULL_QUANTILE)
        codes = []
        for column in trade_columns(self.cargoes):
            theirs, names = pd.factorize(labels(self.cargoes, column))
            own = labels(calls, column)
            codes.append((np.where(own == "", -1, names.get_indexer(own)), theirs))
        parts = []
        for rows in (slice(start, start + _BATCH) for start in range(0, len(calls), _BATCH)):
            size, analogue = sizes[rows], analogues[rows]
            gap, share = np.log(size) - self._log_size[analogue], self._share[analogue]
            same_names = sum(own[rows, None] == theirs[analogue] for own, theirs in codes)
            weights = SAME_NAME_WEIGHT**same_names / (1 + (gap / HALF_WEIGHT_GAP) ** 2)
            # Cargo is sold in standard parcels, so a sister ship carries the same, if it fits.
            carried = share * np.exp(-gap.clip(-SISTER_GAP, SISTER_GAP))
            outcomes = size * np.minimum(carried, np.maximum(share, full))
            chosen = quantile_positions(outcomes, weights, (np.arange(DRAWS) + 0.5) / DRAWS)
            parts.append([np.take_along_axis(a, chosen, axis=1) for a in (outcomes, analogue)])
        draws, sources = map(np.concatenate, zip(*parts, strict=True))
        return draws, sources

    def _fullest(self, calls: pd.DataFrame) -> np.ndarray:
        return self._share.max() * ship_sizes(calls)


class CargoClassifier:
    """The chance that a call moves any cargo, from boosted trees on all the log's calls."""

    def __init__(self, history: pd.DataFrame, target: str, seed: int) -> None:
        import lightgbm

        # Both targets are encoded: a terminal that exports seldom imports.
        moved = np.column_stack([tonnes(history, each) > 0 for each in TARGETS]).astype(float)
        self.encoder = CallEncoder(seed=seed, indicator_calls=CLASSIFIER_INDICATOR_CALLS)
        features = self.encoder.fit_transform(history, moved, np.full(len(history), True))
        rows = lightgbm.Dataset(features, moved[:, TARGETS.index(target)])
        self._booster = lightgbm.train(CLASSIFIER | {"seed": seed}, rows)

    def predict(self, calls: pd.DataFrame) -> np.ndarray:
        return np.asarray(self._booster.predict(self.encoder.transform(calls), num_threads=1))


def quantile_positions(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Where in each row of `values` its weighted quantiles are.

    >>> quantile_positions(np.array([[30, 10, 20]]), np.array([[2, 1, 1]]), np.array([0.2, 0.6]))
    array([[1, 0]])
    """
    order = np.argsort(values, axis=1)
    reached = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    ranks = np.array([np.searchsorted(row, levels * row[-1]) for row in reached])
    return np.take_along_axis(order, ranks, axis=1)


def central_range(draws: np.ndarray, coverage: float) -> np.ndarray:
    """The lower bounds and the upper bounds that hold this share of each row's draws."""
    return np.quantile(draws, [(1 - coverage) / 2, (1 + coverage) / 2], axis=1)


def conformity_scores(
    draws: np.ndarray, actual: np.ndarray, fullest: np.ndarray, coverage: float
) -> np.ndarray:
    """How far each cargo fell outside its range, as a share of the room to nothing or a full ship.

    `draws` come from trees that never saw these calls. A cargo inside its range scores below 0.
    """
    low, high = central_range(draws, coverage)
    return np.maximum((low - actual) / low, (actual - high) / (HEADROOM * fullest - high))


def conformal_quantile(scores: np.ndarray, coverage: float) -> float:
    """The score of rank ceil((n + 1) x coverage); the largest when there are too few for that.

    >>> conformal_quantile(np.arange(1.0, 20), 0.9)
    18.0
    """
    rank = int(np.ceil(round((len(scores) + 1) * coverage, 9)))
    return float(np.sort(scores)[min(rank, len(scores)) - 1])


def conformal_interval(
    draws: np.ndarray, fullest: np.ndarray, margin: float, coverage: float
) -> tuple[np.ndarray, np.ndarray]:
    low, high = central_range(draws, coverage)
    # Whole tonnes, outwards: a standard parcel on the bound must not miss it by rounding.
    return np.floor(low * (1 - margin)), np.ceil(high + margin * (HEADROOM * fullest - high))
