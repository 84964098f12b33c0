"""The recommended method: tonnes from analogues, a conformal range, and the chance of any cargo.

A call's analogues are the past cargoes that share its leaves in a quantile regression forest
(Meinshausen, "Quantile Regression Forests", JMLR 7, 2006).
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn
from sklearn.tree import ExtraTreeRegressor

from tailwatch.cargo.calls import cargo_columns, coded_labels, deadweight, labels, moving, tonnes
from tailwatch.cargo.features import CallEncoder, is_new, own_columns, ship_sizes, trade_columns
from tailwatch.cargo.params import BEFORE_ARRIVAL, TARGETS, Model

# The tuning values are judgements, tried on the first 75% of the logs in docs/results.md.
# Growing the trees:
FOLDS = 4  # each tree is grown without one fold, whose cargoes then calibrate the range
TREE = {"min_samples_leaf": 2, "max_features": 0.15}
SPLIT_QUANTILES = (0.15, 0.45, 0.75)  # trees predict "the share is below this quantile",
SPLIT_WEIGHTS = (0.3, 0.35)  # and with these weights the standardised share and log deadweight
# Weighing the analogues and scaling their cargoes:
ANALOGUES_PER_TREE = 6
HALF_WEIGHT_GAP = 0.1  # an analogue this far off in log deadweight counts half
SAME_NAME_WEIGHT = 2.0  # for the same previous port; again for next port, stevedores and cargo
SISTER_GAP = 0.05  # ships this close in log deadweight carry the same tonnes
MOST_OVERLOADED = 0.05  # if more cargoes than this exceed the deadweight, it is no ceiling
DRAWS = 100
# The forecast and its range:
MIDDLE = (0.4, 0.45, 0.5, 0.55, 0.6)  # averaged, since a median of few parcel sizes jumps
HALF_RULE_CARGOES = 80  # a log this short gives the naive rule half the weight; set after a test
HEADROOM = 1.05  # over the fullest ship, so that even its range can widen
# A blank is a value of its own in a column that has this many, and this share.
FEWEST_BLANKS, LEAST_BLANK_SHARE = 10, 0.01
# The chance of any cargo:
CLASSIFIER_INDICATOR_CALLS = 15
BOOSTING = {"num_trees": 100, "learning_rate": 0.1, "lambda_l2": 1, "subsample_for_bin": 20_000}
BOOSTED_TREE = {"num_leaves": 15, "min_data": 10, "feature_fraction": 0.4, "extra_trees": True}
_REPEATABLE = {"deterministic": True, "force_col_wise": True, "num_threads": 1, "verbosity": -1}
_TONNAGE = ["prediction", "low", "high"]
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


class HurdleModel:
    """Forecasts one target in two parts: whether a call moves cargo, and how much if it does.

    A call that lacks a column gets models fitted without it (pattern submodels). Those are fitted
    when first needed, and only the call's own columns choose among them.
    `history` is the log, and `cargoes` its calls that moved any of the `target`.
    """

    def __init__(self, history: pd.DataFrame, target: str, settings: Model, seed: int) -> None:
        self.target, self.settings, self.seed = target, settings, seed
        self.history = _with_deadweight(history, history)
        self.cargoes = moving(self.history, target)
        blanks = history.filter(BEFORE_ARRIVAL).isna().sum()
        self._known = blanks.index[blanks < len(history)]
        seldom = blanks.index[blanks < max(FEWEST_BLANKS, LEAST_BLANK_SHARE * len(history))]
        # A call without an id is just an unseen vessel.
        self.needed = [c for c in self._known if c in ("vesseldwt", *seldom) and c != "vesselid"]
        self._fitted: dict[tuple, Any] = {}

    def __repr__(self) -> str:
        return f"HurdleModel of {self.target}, from {len(self.cargoes):,} cargoes"

    def tonnes(self, coming: pd.DataFrame) -> pd.DataFrame:
        """`prediction`, `low` and `high` for calls that are known to move cargo."""
        found = (f.predict(calls).calls for f, calls in self.submodels(AnalogueForest, coming))
        return pd.concat(found).loc[coming.index, _TONNAGE]

    def forecast(self, coming: pd.DataFrame) -> Forecast:
        figures = pd.DataFrame(np.nan, coming.index, ["probability", *_TONNAGE])
        draws, analogues = np.empty((len(coming), DRAWS)), np.empty((len(coming), DRAWS), np.int32)
        for forest, calls in self.submodels(AnalogueForest, coming):
            at = coming.index.get_indexer(calls.index)
            made, draws[at], drawn = forest.predict(calls)
            figures.iloc[at, 1:] = made[_TONNAGE]
            analogues[at] = self.cargoes.index.get_indexer(forest.cargoes.index)[drawn]
        # The classifier would take a new stevedore or cargo for some other, so it is left out.
        for model, calls in self.submodels(CargoClassifier, coming, ("stevedorenames", "cargo")):
            figures.loc[calls.index, "probability"] = model.predict(calls)
        expected = figures["probability"] * draws.mean(axis=1)
        return Forecast(figures.assign(expected=expected), draws, analogues)

    def submodels(
        self, kind: type, coming: pd.DataFrame, unless_new: Sequence[str] = ()
    ) -> Iterator[tuple[Any, pd.DataFrame]]:
        """The calls in groups with the same columns, each after a model fitted on just those."""
        coming = _with_deadweight(coming, self.history)
        shared = self._known.intersection(coming.columns)
        lacks = coming[shared].isna().to_numpy(bool) & shared.isin(self.needed)
        for column in shared.intersection(unless_new):
            lacks[:, shared.get_loc(column)] |= is_new(self.history, coming, column)
        for pattern in np.unique(lacks, axis=0):
            columns = [*shared[~pattern], *own_columns(self.history)]
            if (key := (kind, *columns)) not in self._fitted:
                past = self.history[[*columns, *cargo_columns(self.history)]]
                past = past.dropna(subset=past.columns.intersection(["vesseldwt"]))
                self._fitted[key] = kind(past, self.target, self.settings, self.seed)
            yield self._fitted[key], coming.loc[(lacks == pattern).all(axis=1), columns]


class AnalogueForest:
    """Extremely randomised trees on cargo as a share of deadweight, calibrated out of fold.

    A cargo's conformity score is how far it fell outside the range from trees that never saw it, as
    a share of the room down to nothing or up to a full ship. Inside the range it is below 0.
    """

    def __init__(self, calls: pd.DataFrame, target: str, settings: Model, seed: int) -> None:
        self.target, self.coverage, self.cargoes = target, settings.coverage, moving(calls, target)
        actual, size = tonnes(self.cargoes, target), ship_sizes(self.cargoes)
        self._most_share = 1 if np.mean(actual > size) <= MOST_OVERLOADED else np.inf
        share = (actual / size).clip(upper=self._most_share)
        self._share, self._log_size = share.to_numpy(), np.log(size)
        self.encoder = CallEncoder(calls, share.to_frame(), seed)
        self.held_out = self._grow(settings.trees // FOLDS, seed)
        low, high = central_range(self._draws(self.cargoes, self.held_out)[0], self.coverage)
        full = HEADROOM * share.max() * size
        self.scores = np.maximum((low - actual) / low, (actual - high) / (full - high))

    def predict(self, calls: pd.DataFrame) -> Forecast:
        """The tonnes if cargo moves: the draws' middle, shrunk to the naive rule in a short log.

        Its `calls` also have the `rule` and its weight, the `ceiling` and a `full` ship's tonnes.
        """
        features, size = self.encoder.transform(calls), ship_sizes(calls)
        found = [members[tree.apply(features)] for tree, members in self._trees]
        draws, analogues = self._draws(calls, np.hstack(found))
        rule = size * best_shares(self.cargoes, calls, self.target)
        weight = 1 / (1 + (len(self.cargoes) / HALF_RULE_CARGOES) ** 2)
        ceiling, full = self._most_share * size, HEADROOM * self._share.max() * size
        middle = np.quantile(draws, MIDDLE, axis=1).mean(axis=0)
        middle = np.minimum(middle + weight * (rule - middle), ceiling)
        margin = conformal_quantile(self.scores, self.coverage)
        low, high = central_range(draws, self.coverage)
        # Whole tonnes, outwards: a standard parcel on the bound must not miss it by rounding.
        low, high = np.floor(low * (1 - margin)), np.ceil(high + margin * (full - high))
        made = pd.DataFrame({"rule": rule, "rule_weight": weight, "ceiling": ceiling, "full": full})
        made[_TONNAGE] = np.c_[middle, low.clip(0, middle), high.clip(middle, ceiling)]
        return Forecast(made, draws, analogues)

    @sklearn.config_context(skip_parameter_validation=True)
    def _grow(self, rounds: int, seed: int) -> np.ndarray:
        """Grow rounds of a tree for each fold. Returns each cargo's out-of-fold analogues."""
        # Splits separate whole distributions, so that a few part cargoes do not steer them.
        below = pd.Series(self._share).rank(pct=True).to_numpy()[:, None] < SPLIT_QUANTILES
        scaled = [(x - x.mean()) / (x.std() or 1) for x in (self._share, self._log_size)]
        outcomes = np.c_[below, np.column_stack(scaled) * SPLIT_WEIGHTS]
        features = np.ascontiguousarray(self.encoder.training)  # by row, as the trees take them
        rng, self._trees = np.random.RandomState(seed), []
        grower = ExtraTreeRegressor(**TREE, random_state=rng)
        held_out = np.empty((len(features), rounds, ANALOGUES_PER_TREE), int)
        for number in range(rounds):
            order = rng.permutation(len(features))
            for fold in range(FOLDS):
                rows, held = np.delete(order, np.s_[fold::FOLDS]), order[fold::FOLDS]
                tree = grower.fit(features[rows], outcomes[rows], check_input=False).tree_
                leaves = tree.apply(features)
                members = leaf_members(rows, leaves[rows])
                held_out[held, number] = members[leaves[held]]
                self._trees.append((tree, members))
        return held_out.reshape(len(features), -1)

    def _draws(self, calls: pd.DataFrame, analogues: np.ndarray) -> list[np.ndarray]:
        """Each call's tonnes at `DRAWS` evenly spaced quantiles, and the analogue behind each."""
        sizes, same_names = ship_sizes(calls)[:, None], np.zeros(analogues.shape, np.int8)
        for column in trade_columns(self.cargoes):
            own, theirs = (_name_hashes(each, column) for each in (calls, self.cargoes))
            same_names += own[:, None] == theirs[analogues]
        parts = []
        for rows in (slice(start, start + _BATCH) for start in range(0, len(calls), _BATCH)):
            size, analogue = sizes[rows], analogues[rows]
            gap, share = np.log(size) - self._log_size[analogue], self._share[analogue]
            weights = SAME_NAME_WEIGHT ** same_names[rows] / (1 + (gap / HALF_WEIGHT_GAP) ** 2)
            # Cargo is sold in standard parcels, so a sister ship carries the same, if it fits.
            carried = share * np.exp(-gap.clip(-SISTER_GAP, SISTER_GAP))
            outcomes = size * np.minimum(carried, self._share.max())
            chosen = quantile_positions(outcomes, weights, (np.arange(DRAWS) + 0.5) / DRAWS)
            parts.append([np.take_along_axis(a, chosen, axis=1) for a in (outcomes, analogue)])
        return [np.concatenate(batches) for batches in zip(*parts, strict=True)]


class CargoClassifier:
    """The chance that a call moves any cargo, from boosted trees on all the log's calls."""

    def __init__(self, calls: pd.DataFrame, target: str, _: Model, seed: int) -> None:
        import lightgbm

        # Both targets are encoded: a terminal that exports seldom imports.
        moved = pd.DataFrame({each: tonnes(calls, each) > 0 for each in TARGETS})
        self.encoder = CallEncoder(calls, moved, seed, CLASSIFIER_INDICATOR_CALLS)
        rows = lightgbm.Dataset(self.encoder.training, moved[target].to_numpy(float))
        settings = {"objective": "binary", "seed": seed, **BOOSTING, **BOOSTED_TREE, **_REPEATABLE}
        self._booster = lightgbm.train(settings, rows)

    def predict(self, calls: pd.DataFrame) -> np.ndarray:
        return np.asarray(self._booster.predict(self.encoder.transform(calls), num_threads=1))


def best_shares(
    past: pd.DataFrame, coming: pd.DataFrame, target: str, by: str | None = None
) -> pd.Series:
    """For each coming call, the share of ship size with the least absolute error on past calls of
    its kind: their median share, weighted by size. An unseen kind gets that of all calls.

    The kind is the column `by`; by default the cargo if it is named, and else the vessel type.
    """

    def best(rows: pd.DataFrame) -> float:
        return float(np.quantile(rows["share"], 0.5, weights=rows["size"], method="inverted_cdf"))

    size, by = ship_sizes(past), by or ("cargo" if "cargo" in past else "vesseltype")
    rows = pd.DataFrame({"share": tonnes(past, target) / size, "size": size}).dropna()
    shares = {kind: best(group) for kind, group in rows.groupby(labels(past, by))}
    return labels(coming, by).map(shares).astype(float).fillna(best(rows))


def _with_deadweight(calls: pd.DataFrame, history: pd.DataFrame) -> pd.DataFrame:
    """A vessel that has called before takes its deadweight from then."""
    if (size := deadweight(calls)).hasnans:
        known = deadweight(history).groupby(_name_hashes(history, "vesselid")).median()
        size = size.where(size.notna(), known.reindex(_name_hashes(calls, "vesselid")).to_numpy())
    return calls.assign(vesseldwt=size)


def _name_hashes(calls: pd.DataFrame, column: str) -> np.ndarray:
    """Each call's name as a number, to compare quickly within one process. A blank is NaN."""
    codes, texts = coded_labels(calls, column)
    return np.array([hash(text) if text else np.nan for text in texts], float)[codes]


def leaf_members(rows: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """For each leaf by its number, the first of the rows in it, repeated if there are too few.

    >>> leaf_members(np.array([7, 8, 9]), np.array([1, 0, 1])).tolist()
    [[8, 8, 8, 8, 8, 8], [7, 9, 7, 9, 7, 9]]
    """
    sizes = np.bincount(leaves)[:, None]
    places = sizes.cumsum(axis=0) - sizes + np.arange(ANALOGUES_PER_TREE) % np.maximum(sizes, 1)
    return rows[np.argsort(leaves, kind="stable")][places]


def quantile_positions(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Where in each row of `values` its weighted quantiles are.

    >>> quantile_positions(np.array([[30, 10, 20]]), np.array([[2, 1, 1]]), np.array([0.2, 0.6]))
    array([[1, 0]])
    """
    order = np.argsort(values, axis=1)
    reached = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    ranks = np.array(list(map(np.ndarray.searchsorted, reached, levels * reached[:, -1:])))
    return np.take_along_axis(order, ranks, axis=1)


def central_range(draws: np.ndarray, coverage: float) -> np.ndarray:
    """The lower bounds and the upper bounds that hold this share of each row's draws."""
    return np.quantile(draws, [(1 - coverage) / 2, (1 + coverage) / 2], axis=1)


def conformal_quantile(scores: np.ndarray, coverage: float) -> float:
    """The score of rank ceil((n + 1) x coverage); the largest when there are too few for that.

    >>> conformal_quantile(np.arange(1.0, 20), 0.9)
    18.0
    """
    rank = int(np.ceil(round((len(scores) + 1) * coverage, 9)))
    return float(np.sort(scores)[min(rank, len(scores)) - 1])
