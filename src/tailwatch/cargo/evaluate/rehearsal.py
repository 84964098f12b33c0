"""Forecast all the log's later calls from its earlier ones, and set them beside what happened."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from joblib import Parallel, delayed

from tailwatch.cargo.evaluate.backtest import KEYS
from tailwatch.cargo.load.calls import ALL_CARGO, later
from tailwatch.cargo.models.days import Planner, by_cargo
from tailwatch.cargo.models.recommended import Recommended
from tailwatch.cargo.params import Model


class Rehearsal(NamedTuple):
    """Each later call's forecast and each later day's, with the `actual` tonnes."""

    calls: pd.DataFrame
    days: pd.DataFrame

    def backtest(self) -> pd.DataFrame:
        """The calls that moved cargo, which are the recommended method's chronological test."""
        moved = self.calls[self.calls["actual"] > 0].assign(split="chronological", fold=0)
        tested = moved.set_index(KEYS)[["prediction", "low", "high"]]
        return tested.rename(columns={"prediction": "recommended"})


def rehearse(
    calls: pd.DataFrame,
    targets: Sequence[str],
    cargo_types: Mapping[str, str],
    later_share: float,
    settings: Model,
    seed: int,
) -> Rehearsal:
    parts = Parallel(prefer="threads")(
        delayed(_one)(calls, target, cargo_types, later_share, settings, seed) for target in targets
    )
    return Rehearsal(*(pd.concat(frames, ignore_index=True) for frames in zip(*parts, strict=True)))


def _one(
    calls: pd.DataFrame,
    target: str,
    cargo_types: Mapping[str, str],
    later_share: float,
    settings: Model,
    seed: int,
) -> Rehearsal:
    tested = later(calls, target, later_share)
    planner, coming = (
        Planner(Recommended(calls[~tested], target, settings, seed), cargo_types),
        calls[tested],
    )
    made = planner.model.forecast(coming)
    actual = by_cargo(coming, target, cargo_types)
    types = actual.drop(columns=ALL_CARGO)
    guessed = types.size and "cargo" not in coming
    each = made.calls.assign(
        target=target,
        cargo=planner.likely_cargo(made, coming),
        actual=actual[ALL_CARGO],
        actual_cargo=types.idxmax(axis="columns") if guessed else None,
    )
    days = planner.schedule(made, coming).days.query("listed")
    worked = planner.worked(coming).stack().rename("actual")
    days = days.join(worked, on=["day", "cargo"]).fillna({"actual": 0})
    return Rehearsal(each.reset_index(names="row"), days)
