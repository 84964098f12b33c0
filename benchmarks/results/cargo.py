"""The cargo tables of docs/results.md."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.cases.cargo import MAPIE, write_fold
from benchmarks.harness import run_peer
from tailwatch import Cargo
from tailwatch.cargo.evaluate import EVERY_CARGO, LARGEST_TENTH, where
from tailwatch.cargo.params import ALL_CARGO, Params
from tailwatch.cargo.study import CargoEvidence
from tailwatch.common import fmt

LATER = {"split": "chronological"}
_METHODS = {
    "naive": "Naive rule",
    "reference": "Reference",
    "recommended": "Recommended",
    "without_route": "Without route",
}


def interval_score(actual: pd.Series, low: pd.Series, high: pd.Series, level: float) -> float:
    """Winkler's score: the mean of a range's width plus 2 / (1 - level) times any miss."""
    return (high - low + 2 / (1 - level) * (actual.clip(low, high) - actual).abs()).mean()


def tables(params: dict[str, Params]) -> Iterator[pd.DataFrame]:
    tested = {stem: Cargo(each).fit().evaluate() for stem, each in params.items()}
    for cells in (_errors, _ranges, _balancing):
        yield pd.DataFrame(
            {"Log, target": f"{stem}, {target}"} | cells(evidence, target)
            for stem, evidence in tested.items()
            for target in evidence.targets
        )


def row(table: pd.DataFrame, **keys: str) -> pd.Series:
    return where(table, **keys).iloc[0]


def _change(paired: pd.Series) -> str:
    return fmt.interval(*paired[["difference", "difference_low", "difference_high"]], fmt.count)


def _errors(evidence: CargoEvidence, target: str) -> dict[str, str]:
    """Mean absolute errors on the later cargoes."""
    scores = where(evidence.scores, target=target, baseline="naive", metric="mae", **LATER)
    scores = scores.set_index("method").reindex(_METHODS)
    cells = {label: fmt.count(scores["value"][name]) for name, label in _METHODS.items()}
    return cells | {"Recommended less naive": _change(scores.loc["recommended"])}


def _ranges(evidence: CargoEvidence, target: str) -> dict[str, str]:
    """The later cargoes' ranges beside MAPIE's, and the later days' ranges."""
    level, calls = evidence.params.model.coverage, evidence.calls
    rows = where(evidence.backtest, target=target, **LATER)
    past = calls[evidence.folds[target]["chronological"] != 0]
    with TemporaryDirectory() as folder:
        write_fold(Path(folder, "fold.npz"), past, calls.loc[rows["row"]], target, level)
        run_peer(MAPIE, Path(folder))
        theirs = np.load(Path(folder, "fold.npy")).transpose(0, 2, 1)
    # Whichever of its two targets did better on these very rows stands for it.
    actual = rows["actual"]
    low, high = min(theirs, key=lambda bounds: interval_score(actual, *bounds, level))
    ours, largest = (
        row(evidence.coverage, target=target, group=group, **LATER)
        for group in (EVERY_CARGO, LARGEST_TENTH)
    )
    days = row(evidence.daily, target=target, cargo=ALL_CARGO)
    return {
        "Held": fmt.percent(ours["held"] / ours["cargoes"]),
        "MAPIE's": fmt.percent(actual.between(low, high).mean()),
        "Interval score": fmt.count(interval_score(actual, rows["low"], rows["high"], level)),
        "MAPIE's score": fmt.count(interval_score(actual, low, high, level)),
        "Largest tenth held": f"{largest['held']}/{largest['cargoes']}",
        "Days held": f"{days['held']}/{days['days']}",
    }


def _balancing(evidence: CargoEvidence, target: str) -> dict[str, str]:
    """What SMOGN with LDS does to the published winner's mean absolute error."""
    scores = where(evidence.metrics["balancing"], target=target, method="smogn_lds")
    overall, rare = (row(scores, metric=metric) for metric in ("mae", "rare_mae"))
    return {"All calls": _change(overall), "Rare calls": _change(rare)}
