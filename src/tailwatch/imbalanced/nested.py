"""Nested cross-validation: a whole search inside each training part, scored on the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from tailwatch.imbalanced.inputs import as_examples, take
from tailwatch.imbalanced.search import TreatmentSearch
from tailwatch.imbalanced.trials import splits


@dataclass(frozen=True)
class NestedResult:
    """What a nested search predicted and chose. Folds count from 0.

    `predictions` has a row for each test row, under the features' index: `fold`, `actual`, a
    column for each treatment, and `recommended`, what that fold's search itself predicts.
    `choices` holds each `fold`'s `choices_`, and whether the `treatment` was `recommended` there.
    """

    predictions: pd.DataFrame
    choices: pd.DataFrame


def nested_search(
    search: TreatmentSearch,
    X: Any,
    y: ArrayLike,
    *,
    cv: Any = 4,
    groups: ArrayLike | None = None,
) -> NestedResult:
    """Run `search` on the training part of each outer split, and predict its test part.

    `cv` is a number of shuffled folds, a scikit-learn splitter, or (train, test) positions.
    Training rows reach the search in the order given, with their `groups`.
    """
    features, target = as_examples(X, y)
    predictions, choices = [], []
    for fold, (train, test) in enumerate(splits(cv, features, target, groups, search.random_state)):
        inner_groups = None if groups is None else np.asarray(groups)[train]
        inner = clone(search).fit(take(features, train), target[train], inner_groups)
        held_out = take(features, test)
        each = inner.predict_each(held_out).assign(recommended=inner.predict(held_out))
        known = pd.DataFrame({"fold": fold, "actual": target[test]})
        predictions.append(known.join(each).set_axis(test))
        won = inner.choices_.index == inner.best_treatment_
        choices.append(inner.choices_.assign(recommended=won))

    tested = pd.concat(predictions).sort_index(kind="stable")
    if isinstance(features, pd.DataFrame):
        tested.index = features.index[tested.index]
    return NestedResult(tested, pd.concat(dict(enumerate(choices)), names=["fold"]).reset_index())
