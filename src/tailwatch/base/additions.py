"""An analyst's own features, models and carried columns, as every study takes them."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from tailwatch.common.fmt import listing
from tailwatch.cycles import CYCLE_COLUMNS
from tailwatch.errors import InputError
from tailwatch.evaluation.checks import Check
from tailwatch.tables import CARRIED

Feature = Callable[[pd.DataFrame], Any]
# What a model predicts: the chance of an event, a quantity, or how unusual a row is.
Task = Literal["risk", "amount", "outlier"]

_OUTLIER_SCORES = ("score_samples", "decision_function")


def feature_values(name: str, feature: Feature, frame: pd.DataFrame, *hidden: str) -> pd.Series:
    """The feature's value for each row, from a copy of the frame without the `hidden` outcomes."""
    known = frame.drop(columns=list(hidden), errors="ignore")
    try:
        values = feature(known)
    except (KeyError, AttributeError, NameError) as error:
        asked = [column for column in hidden if f"'{column}'" in repr(error)]
        if not asked and not (hidden and isinstance(error, KeyError)):
            raise
        why = f"would leak: new rows have no '{asked[0]}'" if asked else f"cannot find {error}"
        raise InputError(f"The feature '{name}' {why}. It may use {', '.join(known)}.") from error
    mislabelled = isinstance(values, pd.Series) and not frame.index.isin(values.index).all()
    if np.shape(values) != (len(frame),) or mislabelled:
        raise InputError(f"The feature '{name}' must give one value for each row of the frame.")
    return pd.Series(values, frame.index)


def looking_ahead(
    build: Callable[[pd.DataFrame], pd.DataFrame],
    frame: pd.DataFrame,
    earlier: pd.Series,
    whole: pd.DataFrame | None = None,
) -> list[str]:
    """The columns of `build(frame)` that change on the `earlier` rows when the rest are deleted.

    `build` keeps the order of the rows. Give `whole` if `build(frame)` is at hand.

    >>> days = pd.DataFrame({"sales": [1, 2, 6]})
    >>> build = lambda f: f.assign(total=f.sales.cumsum(), share=f.sales / f.sales.sum())
    >>> looking_ahead(build, days, days["sales"] < 6)
    ['share']
    """
    kept = np.asarray(earlier)
    before = (build(frame) if whole is None else whole)[kept]
    after = build(frame[kept].reset_index(drop=True))
    return [n for n in before if n not in after or not _same_values(before[n], after[n])]


def lookahead_check(changed: Collection[str] | None, deleted: str) -> Check:
    """The verdict on `looking_ahead`. `deleted` names the later rows; None means no test."""
    name = "No knowledge of the future"
    if changed is None:
        return Check(name, "not applicable", "There is nothing to test.")
    found = f"earlier values of {listing(changed)} change" if changed else "nothing earlier changes"
    problem = "A feature draws on later data, so the tests flatter the method."
    return Check.that(name, not changed, f"With {deleted} deleted, {found}.", problem)


def _same_values(one: pd.Series, other: pd.Series) -> bool:
    """Whether a feature came out the same again, though its categories may be fewer."""
    if isinstance(one.dtype, pd.CategoricalDtype) and one.dtype != other.dtype:
        one, other = one.astype("str"), other.astype("str")
    if one.dtype != other.dtype:  # whole numbers become floats beside a blank
        one, other = one.astype(object), other.astype(object)
    return bool(one.array.equals(other.array))


def carried_headers(headers: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """The name of each carried column in a list: the user's own, unless the list has one like it.

    `taken` are the study's columns. Those that a cycle adds are always taken.

    >>> carried_headers(["Owner", "risk", "new"], taken=["risk"])
    {'Owner': 'Owner', 'risk': 'risk (yours)', 'new': 'new (yours)'}
    """
    names = {header: header for header in headers}
    reserved = {*taken, *CYCLE_COLUMNS}
    for header in [header for header in names if header in reserved]:
        in_use = reserved | set(names.values())
        while names[header] in in_use:
            names[header] += " (yours)"
    return names


def carried_columns(frame: pd.DataFrame, taken: Iterable[str]) -> dict[str, str]:
    """`carried_headers` for a cleaned frame, by the name that each column has there."""
    given = [name.removeprefix(CARRIED) for name in frame if name.startswith(CARRIED)]
    return {CARRIED + name: header for name, header in carried_headers(given, taken).items()}


def refuse_unsuited(name: str, model: Any, task: Task) -> None:
    from sklearn.base import BaseEstimator, is_classifier

    if isinstance(model, type) or not hasattr(model, "fit"):
        raise InputError(f"The model '{name}' must be an estimator object, with a fit method.")
    classifies = isinstance(model, BaseEstimator) and is_classifier(model)
    if task == "amount" and classifies:
        raise InputError(f"The model '{name}' is a classifier. Here it must be a regressor.")
    if task == "outlier" and (classifies or not any(hasattr(model, m) for m in _OUTLIER_SCORES)):
        raise InputError(
            f"The model '{name}' must be an outlier detector, since counts come without labels: one"
            " with score_samples or decision_function, such as IsolationForest() or"
            " LocalOutlierFactor(novelty=True)."
        )


class AddedModel:
    """A copy of the analyst's estimator, in which `seed` fixes any random choice left open.

    It takes numbers with no blanks. `predict` gives a risk from 0 to 1, an amount, or a score that
    is higher for more unusual rows.
    """

    def __init__(self, estimator: Any, task: Task, seed: int) -> None:
        self.estimator, self.task, self.seed = estimator, task, seed

    def fit(self, inputs: Any, target: Any = None) -> Self:
        from sklearn.base import clone

        self.model_ = model = clone(self.estimator, safe=False)
        settings = model.get_params() if hasattr(model, "get_params") else {}
        if unset := [n for n, v in settings.items() if n.endswith("random_state") and v is None]:
            model.set_params(**dict.fromkeys(unset, self.seed))
        if self.task != "outlier":
            model.fit(inputs, target)
            return self
        model.fit(inputs)
        # Libraries disagree on whether a high score is unusual or ordinary.
        covariance = np.cov(self._outlier_score(inputs), np.abs(inputs).max(axis=1))[0, 1]
        self.sign_ = -1 if covariance < 0 else 1
        return self

    def predict(self, inputs: Any) -> np.ndarray:
        from joblib import parallel_config

        # On threads a forest adds up its trees as they finish, so the last digits would vary.
        with parallel_config("sequential"):
            if self.task == "outlier":
                return self.sign_ * self._outlier_score(inputs)
            if self.task == "amount":
                return self.model_.predict(inputs)
            if hasattr(self.model_, "predict_proba"):
                return self.model_.predict_proba(inputs)[:, 1]
            if hasattr(self.model_, "decision_function"):
                return (1 + np.tanh(self.model_.decision_function(inputs))) / 2
            return np.clip(self.model_.predict(inputs), 0, 1)

    def _outlier_score(self, inputs: Any) -> np.ndarray:
        method = next(name for name in _OUTLIER_SCORES if hasattr(self.model_, name))
        return getattr(self.model_, method)(inputs)
