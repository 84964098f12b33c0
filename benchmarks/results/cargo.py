"""The tables of docs/cargo.md."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.cases.cargo import MAPIE, write_fold
from benchmarks.harness import run_peer
from tailwatch import Cargo
from tailwatch.cargo.calls import labels, moving, tonnes
from tailwatch.cargo.params import ALL_CARGO
from tailwatch.cargo.evaluate import EVERY_CARGO, interval_score, where
from tailwatch.cargo.params import Params
from tailwatch.cargo.schedule import delay_and_stay
from tailwatch.cargo.study import CargoEvidence
from tailwatch.cargo.findings import METHODS
from tailwatch.common import fmt

TESTS = {"nested": "Shuffled calls", "chronological": "Later calls"}
_ERRORS = {
    "Later MAE": ("chronological", "mae"),
    "Shuffled MAE": ("nested", "mae"),
    "Unseen-vessel MAE": ("grouped", "mae"),
    "Shuffled median error": ("nested", "median_error"),
    "Shuffled top-decile MAE": ("nested", "top_decile_mae"),
}


def tables(params: dict[str, Params]) -> Iterator[pd.DataFrame]:
    tested = {stem: Cargo(each).fit().evaluate() for stem, each in params.items()}
    for rows in (_errors, _ranges, _days, _balancing):
        yield pd.DataFrame(
            {"Log, target": f"{stem}, {target}"} | cells
            for stem, evidence in tested.items()
            for target in evidence.targets
            for cells in rows(evidence, target)
        )
    logs = {stem: evidence.calls for stem, evidence in tested.items()}
    logs["simulated"] = Cargo().load().frame
    described = pd.DataFrame({stem: _mechanisms(calls) for stem, calls in logs.items()})
    yield described.reset_index(names="Statistic")


def row(table: pd.DataFrame, **keys: str) -> pd.Series:
    return where(table, **keys).iloc[0]


def _change(paired: pd.Series) -> str:
    return fmt.interval(*paired[["difference", "difference_low", "difference_high"]], fmt.count)


def _errors(evidence: CargoEvidence, target: str) -> Iterator[dict[str, str]]:
    scores = evidence.scores.query("target == @target and baseline == 'naive'")
    for method, rows in scores[scores["method"] != "typical"].groupby("method", sort=False):
        found = rows.set_index(["split", "metric"])
        cells = {n: fmt.count(found["value"][k]) for n, k in _ERRORS.items() if k in found.index}
        change = "" if method == "naive" else _change(found.loc["chronological", "mae"])
        yield {"Method": METHODS[method], "Later MAE less the naive rule's": change} | cells


def _ranges(evidence: CargoEvidence, target: str) -> Iterator[dict[str, str]]:
    level, calls = evidence.params.model.coverage, evidence.calls
    for split, rows in evidence.backtest.query("target == @target").groupby("split"):
        folds = evidence.folds[target][split]
        with TemporaryDirectory() as folder:
            for fold, test in rows.groupby("fold"):
                file = Path(folder, f"fold{fold}.npz")
                write_fold(file, calls[folds != fold], calls.loc[test["row"]], target, level)
            run_peer(MAPIE, Path(folder))
            theirs = [np.load(Path(folder, f"fold{fold}.npy")) for fold in rows["fold"].unique()]
        # Whichever of its two targets did better on these very rows stands for it.
        actual = rows["actual"]
        low, high = min(
            np.concatenate(theirs, axis=1).transpose(0, 2, 1),
            key=lambda bounds, actual=actual: interval_score(actual, *bounds, level),
        )
        ours = row(evidence.coverage, target=target, split=split, group=EVERY_CARGO)
        yield {
            "Test": TESTS[split],
            "Range held": fmt.interval(
                *ours[["value", "low", "high"]], lambda s: fmt.percent(s, 1)
            ),
            "MAPIE's held": fmt.percent(actual.between(low, high).mean(), 1),
            "Interval score": fmt.count(ours["interval_score"]),
            "MAPIE's score": fmt.count(interval_score(actual, low, high, level)),
        }


def _days(evidence: CargoEvidence, target: str) -> Iterator[dict[str, str]]:
    days = row(evidence.daily, target=target, cargo=ALL_CARGO)
    chance = row(evidence.metrics["chance"], target=target)
    yield {
        "Days in range": f"{days['held']} of {days['days']}",
        "Mean day": fmt.count(days["mean"]),
        "Day's MAE": fmt.count(days["miss"]),
        "With ships on their ETA": fmt.count(days["miss_by_eta"]),
        "Cargoes foreseen, actual": f"{fmt.count(chance['foreseen'])}, {chance['moved']}",
        "ROC-AUC of the chance": fmt.number(chance["auc"], 3),
    }


def _balancing(evidence: CargoEvidence, target: str) -> Iterator[dict[str, str]]:
    scores = evidence.metrics["balancing"].query("target == @target")
    overall, rare = (
        row(scores, baseline="plain", method="smogn_lds", metric=m) for m in ("mae", "rare_mae")
    )
    leaky = row(scores, method="before_split", metric="rare_mae")
    on_rare = {
        "Change on them": _change(rare),
        "Their MAE": fmt.count(rare["value"]),
        "Claimed if balanced before the split": fmt.count(leaky["value"]),
    }
    cells = {"Change in MAE": _change(overall), "Rare calls": fmt.count(rare["rare_calls"])}
    yield cells | (on_rare if rare["rare_calls"] else {})


def _mechanisms(calls: pd.DataFrame) -> dict[str, str]:
    """What the simulator is set from. No model has a part in these."""
    cargoes = moving(calls, "discharge").sort_values("eta")
    moved = tonnes(cargoes, "discharge")
    share = moved / cargoes["vesseldwt"]
    found = {
        "Calls for each vessel": fmt.number(len(calls) / calls["vesselid"].nunique(), 1),
        "Calls that discharge": fmt.percent(len(cargoes) / len(calls)),
        "Median discharge over deadweight": fmt.percent(share.median()),
        "Discharges under half the deadweight": fmt.percent((share < 0.5).mean()),
    }
    trade = labels(cargoes, "cargo" if "cargo" in calls else "previousportid")
    keys = [trade, (np.log(cargoes["vesseldwt"]) / 0.3).round()]
    for name, by in {"trade and size": keys, "size alone": keys[1:]}.items():
        step = moved.groupby(by).pct_change().dropna()
        found[f"Within 3% of the last discharge of its {name}"] = _share(step.abs() < 0.03)
    found["Trade as on the vessel's last discharge"] = _repeats(trade, cargoes["vesselid"])
    if "stevedorenames" in calls:
        handlers = labels(cargoes, "stevedorenames")
        found["Stevedores as on the last of its trade and size"] = _repeats(handlers, keys)
    if "atd" in calls:
        delay, stay = delay_and_stay(cargoes)
        found["Arrive a day or more early"] = _share(delay <= -1)
        found["Arrive a day or more late"] = _share(delay >= 1)
        found["Median stay, days"] = fmt.number(np.median(stay), 1)
    return found


def _repeats(values: pd.Series, by: pd.Series | list[pd.Series]) -> str:
    before = values.groupby(by, observed=True).shift().dropna()
    return _share(values[before.index] == before)


def _share(flags: pd.Series | np.ndarray) -> str:
    return fmt.percent(np.mean(flags))
