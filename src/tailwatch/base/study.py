"""What every study is: settings, then `fit`, then `predict` and `evaluate`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import pandas as pd
from threadpoolctl import threadpool_limits

from tailwatch.base.additions import Feature, Task, refuse_unsuited
from tailwatch.common import fmt
from tailwatch.common.params import StudyParams
from tailwatch.cycles import Tracker
from tailwatch.errors import InputError
from tailwatch.tables import Dataset

_Params = TypeVar("_Params", bound=StudyParams)
_Evidence = TypeVar("_Evidence")
_Study = TypeVar("_Study")


class Evidence(Generic[_Study]):
    """How far to trust a fitted study. Each part is computed when it is first asked for."""

    backtest: pd.DataFrame  # each tested row, with what every method said and what happened
    scores: pd.DataFrame  # each method's metrics on the backtest, with intervals
    checks: Any  # a list of `Check`s: signs that the method does or does not suit the data

    def __init__(self, study: _Study) -> None:
        self.study = study

    def __repr__(self) -> str:
        return f"Evidence, each part computed when it is asked for: {fmt.members(self)}."


class Study(ABC, Generic[_Params, _Evidence]):
    """Keywords are the parameter file's keys, and change those of `params` if that is given."""

    Params: ClassVar[type[StudyParams]]
    # The key under `data:` that an unnamed argument of `fit` stands for.
    main_input: ClassVar[str]
    # Methods and other columns of the backtest, which an added model must not be named after.
    reserved_names: ClassVar[tuple[str, ...]] = ()
    # What an added model has to predict.
    task: ClassVar[Task] = "risk"

    dataset_: Dataset

    def __init__(self, params: _Params | None = None, /, **settings: Any) -> None:
        params = params or self.Params()  # type: ignore[assignment, call-arg]
        if not isinstance(params, self.Params):
            raise InputError(f"Give {type(self).__name__} its settings by name, and data to fit.")
        # Settings for reading wait for the data that they describe.
        waiting = params.data is None and isinstance(settings.get("data"), Mapping)
        self._reading: dict[str, Any] = dict(settings.pop("data")) if waiting else {}
        self._given: _Params = params.changed(**settings) if settings else params
        self.added_features: dict[str, Feature] = {}
        self.added_models: dict[str, Any] = {}
        self._forget()

    def __repr__(self) -> str:
        name, added = type(self).__name__, [*self.added_features, *self.added_models]
        if not hasattr(self, "dataset_"):
            return f"{name}, not yet fitted. Its settings are in .params."
        return fmt.say(
            "{name}, fitted to {rows:# row}[, with your {added}].\nIt has {fitted:listing}.",
            name=name,
            rows=len(self.dataset_.frame),
            added=fmt.listing(added) or None,
            fitted=[each for each in dir(self) if each.endswith("_") and each[0] != "_"],
        )

    @property
    def params(self) -> _Params:
        """The settings in use; once fitted, they name the data too."""
        return self.dataset_.params if hasattr(self, "dataset_") else self._given  # type: ignore[return-value]

    def add_feature(self, name: str, feature: Feature) -> Self:
        """Let the recommended method learn from `feature(cleaned frame)`, one value per row."""
        if not callable(feature):
            raise InputError(
                f"Give the feature '{name}' as a function of the cleaned frame, such as "
                "lambda frame: ..., so that it can be computed for new rows and checked for leaks."
            )
        self.added_features = self.added_features | {name: feature}
        self._forget()
        return self

    def add_model(self, name: str, model: Any) -> Self:
        """Score a scikit-learn estimator beside the other methods in every comparison."""
        if name in self.reserved_names:
            raise InputError(f"'{name}' is taken in the backtest. Give the model another name.")
        refuse_unsuited(name, model, self.task)
        self.added_models = self.added_models | {name: model}
        self._outdated = self._evaluated
        return self

    def load(self, data: Any = None, **inputs: Any) -> Dataset:
        """Read, type and clean the data: a frame, a path, a glob or a list of them.

        Other inputs go by their keys under `data:`. With none, the parameters' files are read, or
        else the simulator's.
        """
        named = {**self._reading, **({} if data is None else self._inputs(data)), **inputs}
        params = self._given.changed(data=named) if named else self._given
        dataset = self._load(params)
        return replace(dataset, params=params, as_read=dataset.frame.copy(deep=False))

    def fit(self, data: Any = None, **inputs: Any) -> Self:
        """Do what the answer needs, given what `load` takes or what it returned."""
        self._forget()
        if not isinstance(data, Dataset):
            dataset = self.load(data, **inputs)
        elif inputs or data.params is None or not self._given.same_but_for_data(data.params):
            raise InputError("The dataset was read under other settings. Call study.load() again.")
        else:
            untouched = data.as_read is not None and data.frame.equals(data.as_read)
            dataset = data if untouched else data.with_frame(data.frame)
        self.dataset_ = replace(dataset, frame=dataset.frame.copy(deep=False))
        try:
            with threadpool_limits(1, "blas"):  # on small matrices its other threads only spin
                self._fit(self.dataset_)
        except BaseException:
            self._forget()
            raise
        self._as_fitted = self._frames()
        return self

    def predict(self, new: Any = None) -> pd.DataFrame:
        """The answer: for the data that was fitted, or for `new` rows in any form `fit` takes."""
        self._require_fitted()
        with threadpool_limits(1, "blas"):
            return self._predict(new)

    def evaluate(self) -> _Evidence:
        """The backtest, the scores of every method, and the checks."""
        self._require_fitted()
        self._evaluated, self._outdated = True, False
        return copy.copy(self)._evaluate()  # a later fit must not change evidence under way

    def tracker(self, folder: Path | None = None) -> Tracker:
        """This cycle's list, and the earlier ones in `folder`. A build supplies the folder."""
        self._require_fitted()
        return self._tracker(folder)

    def confirm(self, params: StudyParams, dataset: Dataset) -> None:
        """Raise if a notebook's `params`, `dataset` or models changed too late to take effect."""
        self._require_fitted()
        if params != self._given:
            raise InputError(
                "params was changed after the study was made from it. Move that line above "
                f"{type(self).__name__}(params), and run the notebook from there."
            )
        frame, fitted = dataset.frame, self.dataset_.frame
        if not (frame.equals(fitted) or dataset.with_frame(frame).frame.equals(fitted)):
            raise InputError("The dataset was changed after study.fit. Move that line above it.")
        if self._outdated:
            raise InputError("A model was added after study.evaluate. Move that line above it.")

    @abstractmethod
    def _load(self, params: _Params) -> Dataset: ...

    @abstractmethod
    def _fit(self, dataset: Dataset) -> None:
        """Set the learned state, in attributes whose names end in an underscore."""

    @abstractmethod
    def _predict(self, new: Any) -> pd.DataFrame: ...

    @abstractmethod
    def _evaluate(self) -> _Evidence: ...

    @abstractmethod
    def _tracker(self, folder: Path | None) -> Tracker: ...

    def _inputs(self, data: Any) -> Mapping[str, Any]:
        return data if isinstance(data, Mapping) else {self.main_input: data}

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._as_fitted = {}
        self._evaluated = self._outdated = False

    def _frames(self) -> dict[str, pd.DataFrame]:
        """The fitted frames as they are now. The copies share memory until one side is edited."""
        frames = vars(self) | {"dataset_.frame": self.dataset_.frame}
        return {n: f.copy(deep=False) for n, f in frames.items() if isinstance(f, pd.DataFrame)}

    def _require_fitted(self) -> None:
        if not hasattr(self, "dataset_"):
            raise InputError("The study is not fitted. Call fit, after any add_feature.")
        now = self._frames()
        for name, frame in self._as_fitted.items():
            if not frame.equals(now.get(name)):
                raise InputError(
                    f"{name} was changed after the fit, where it can have no effect. Use "
                    "study.add_feature or dataset.with_frame, then fit again."
                )

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "params" or name in self.Params.model_fields:
            raise InputError(f"A study's settings are fixed. Make a new one with another {name}.")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_as_fitted": {}}  # pickled, the copies would no longer be shared

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._as_fitted = self._frames() if "dataset_" in state else {}
