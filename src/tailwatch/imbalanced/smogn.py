"""SMOGN: thin out the common targets and synthesise rare ones."""

import warnings
from collections.abc import Collection, Hashable
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state

from tailwatch.imbalanced.columns import Columns, extended
from tailwatch.imbalanced.inputs import as_examples, as_frame, note_columns
from tailwatch.imbalanced.relevance import Rarity, Relevance, Tails
from tailwatch.imbalanced.settings import check_settings
from tailwatch.imbalanced.synthesis import Rows, synthesise

_Share = Annotated[float, Field(gt=0, le=1)]


class UnchangedWarning(UserWarning):
    """SMOGN found nothing to balance, and returned the rows as they were."""


class SMOGN(BaseEstimator):
    """Resampling for regression with rare targets (Branco, Torgo and Ribeiro, 2017).

    Rows are sorted by target and cut into runs of rare and of common values. Each run is brought
    towards an equal share of the row count: common runs lose rows, rare runs gain synthetic ones.

    Parameters
    ----------
    k_neighbors : a synthetic row's second parent is one of its seed's nearest `k_neighbors`.
    perturbation : the noise, in standard deviations, used when that neighbour is too far away.
    threshold : targets with at least this relevance are rare.
    relevance : `(target, relevance)` points or a `Relevance`; by default, from the box plot.
    tails, coefficient : which ends of the box plot count, and its whiskers' reach.
    sampling : "balance" for equal shares, or how far to go towards them, from 0 to 1.
    under_sample : False keeps every original row.
    categorical_features : numeric columns that hold codes; positions, for an array.
    warn : False leaves out the `UnchangedWarning`; `reason_` is still set.
    random_state : seed.

    Attributes
    ----------
    relevance_ : the `Relevance` used.
    sample_indices_ : for each row returned, the position of its original or of its seed.
    synthetic_ : which of the rows returned are new. They come last.
    reason_ : why the data came back unchanged, or None.

    Examples
    --------
    >>> y = np.r_[np.linspace(0, 10, 95), 50, 52, 55, 58, 60]
    >>> X_new, y_new = SMOGN(relevance=[(10, 0), (50, 1)]).fit_resample(y[:, None] / 2, y)
    >>> len(y_new), int((y_new >= 50).sum())
    (100, 50)
    """

    def __init__(
        self,
        *,
        k_neighbors: Annotated[int, Field(ge=1)] = 5,
        perturbation: Annotated[float, Field(ge=0, le=1)] = 0.02,
        threshold: _Share = 0.8,
        relevance: ArrayLike | Relevance | None = None,
        tails: Annotated[Tails, Field()] = "both",
        coefficient: Annotated[float, Field(gt=0)] = 1.5,
        sampling: Annotated[Literal["balance"] | _Share, Field()] = "balance",
        under_sample: Annotated[bool, Field()] = True,
        categorical_features: Collection[Hashable] | None = None,
        warn: bool = True,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.k_neighbors = k_neighbors
        self.perturbation = perturbation
        self.threshold = threshold
        self.relevance = relevance
        self.tails = tails
        self.coefficient = coefficient
        self.sampling = sampling
        self.under_sample = under_sample
        self.categorical_features = categorical_features
        self.warn = warn
        self.random_state = random_state

    @property
    def reach(self) -> float:
        """`sampling` as a number: how far each run goes towards an equal share."""
        return 1.0 if self.sampling == "balance" else self.sampling

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Set the attributes that `fit_resample` sets, without returning the rows."""
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: Any, y: ArrayLike) -> tuple[Any, Any]:
        """Resample `X` (rows by columns) and `y`, matched by position.

        Frames, series and arrays come back as such, with their types and a fresh index.
        """
        check_settings(self)
        features, target = as_examples(X, y)
        categorical = () if self.categorical_features is None else self.categorical_features
        columns = Columns(as_frame(features), categorical)
        note_columns(self, features)
        rarity = Rarity(self.relevance, self.threshold, self.tails, self.coefficient)
        self.relevance_ = rarity.relevance(target)

        rows = Rows(columns.numbers, columns.codes, target)
        kept, new, seeds = self._resample(rows, columns.flags)
        self.sample_indices_ = np.concatenate([kept, seeds])
        self.synthetic_ = np.arange(len(self.sample_indices_)) >= len(kept)
        if self.reason_ and self.warn:
            warnings.warn(f"SMOGN changed nothing: {self.reason_}.", UnchangedWarning, 2)

        frame = columns.rebuilt(kept, new.numbers, new.codes)
        is_array = isinstance(features, np.ndarray)
        return (
            frame.to_numpy(dtype=features.dtype, copy=True) if is_array else frame,
            _target_like(y, kept, new.target),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _resample(self, rows: Rows, flags: np.ndarray) -> tuple[np.ndarray, Rows, np.ndarray]:
        """The positions of the rows kept, the new rows, and the positions of their seeds."""
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        rare = self.relevance_(rows.target) >= self.threshold
        runs = _runs(rows.target, rare)
        self.reason_ = _obstacle(runs, rare)

        keep = np.ones(len(rare), dtype=bool)
        nothing = np.empty(0, dtype=np.intp)
        made, seeds = [rows.take(nothing)], [nothing]
        for run in [] if self.reason_ else runs:
            change = round(self.reach * (len(rare) / len(runs) - len(run)))
            if rare[run[0]] and change > 0 and len(run) > 1:
                new, parents = synthesise(
                    rows.take(run),
                    change,
                    flags=flags,
                    k_neighbors=self.k_neighbors,
                    perturbation=self.perturbation,
                    rng=rng,
                )
                made.append(new)
                seeds.append(run[parents])
            elif not rare[run[0]] and change < 0 and self.under_sample:
                keep[rng.choice(run, -change, replace=False)] = False
        return np.flatnonzero(keep), Rows.joined(made), np.concatenate(seeds)


def _runs(target: np.ndarray, rare: np.ndarray) -> list[np.ndarray]:
    """Row positions in order of target, cut wherever rare meets common."""
    order = np.argsort(target, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(rare[order])) + 1)


def _obstacle(runs: list[np.ndarray], rare: np.ndarray) -> str | None:
    if not rare.any():
        return "no target is rare; give relevance points or a smaller coefficient"
    if rare.all():
        return "every target is rare; raise the threshold"
    sizes = [len(run) for run in runs if rare[run[0]]]
    if max(sizes) == 1:
        return "a rare row has no other beside it to be combined with"
    if not any(1 < size < len(rare) / len(runs) for size in sizes):
        return "the rare targets already have their share of the rows"
    return None


def _target_like(y: Any, kept: np.ndarray, new: np.ndarray) -> Any:
    if isinstance(y, pd.DataFrame):
        return _target_like(y.iloc[:, 0], kept, new).to_frame()
    if isinstance(y, pd.Series):
        return pd.Series(extended(y, kept, new), name=y.name)
    return extended(pd.Series(np.ravel(y)), kept, new)
