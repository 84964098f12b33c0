"""Errors, coverage and paired differences, with intervals that resample whole vessels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.metrics import brier_score_loss, roc_auc_score

from tailwatch.cargo.calls import vessels
from tailwatch.cargo.describe import vessel_types
from tailwatch.cargo.models.reference import TREATMENTS
from tailwatch.cargo.outlook import Outlook
from tailwatch.cargo.params import Smogn
from tailwatch.evaluation.intervals import bootstrap
from tailwatch.evaluation.regression import Metric, compare, mae, median_error, on_rows
from tailwatch.imbalanced import Relevance

METHODS = ("naive", "reference", "recommended", "without_route")
SPLITS = ("nested", "chronological", "grouped")
ALL_CALLS, LARGEST_TENTH = "All calls", "Largest tenth of cargoes"
SIZE_CLASSES = ("Smallest third of ships", "Middle third of ships", "Largest third of ships")


def accuracy(tested: pd.DataFrame, calls: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each method's errors by target and split, paired against each `baseline` in turn."""
    fleet = vessels(calls)
    tables = [
        compare(
            rows["actual"],
            rows[list(METHODS)].dropna(axis="columns"),
            _metrics(rows["actual"]),
            baseline=baseline,
            seed=seed,
            groups=fleet[rows["row"]],
        ).assign(target=target, split=split, baseline=baseline)
        for target, split, rows in _tests(tested)
        for baseline in ("naive", "reference")
    ]
    return _led_by(pd.concat(tables), "target", "split", "baseline")


def by_fold(tested: pd.DataFrame) -> pd.DataFrame:
    """Each outer fold's median error by method, and the `candidate` that its search chose."""
    nested = tested[tested["split"] == "nested"]
    misses = nested[["naive", "reference", "recommended"]].sub(nested["actual"], axis="index").abs()
    keys = [nested["target"], nested["fold"]]
    searched = nested.groupby(keys)["candidate"].agg(calls="size", candidate="first")
    return searched.join(misses.groupby(keys).median()).reset_index()


def coverage(tested: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
    """How often the interval held, and its median width, for all calls and for groups of them."""
    types, shares = vessel_types(calls), []
    for target, split, rows in _tests(tested):
        rows = rows.set_index("row")
        groups = _groups(rows["actual"], types[rows.index], calls["vesseldwt"][rows.index])
        keys = {"target": target, "split": split}
        shares += [keys | {"group": name} | _held(rows[mask]) for name, mask in groups.items()]
    return pd.DataFrame(shares)


def balancing(tested: pd.DataFrame, calls: pd.DataFrame, smogn: Smogn, seed: int) -> pd.DataFrame:
    """The four treatments against `plain`, and balancing before the split against doing it after.

    Rare calls are those that SMOGN itself counts as rare; `rare_calls` says how many there are.
    """
    fleet, tables = vessels(calls), []
    for target, rows in tested[tested["split"] == "nested"].groupby("target"):
        actual = rows["actual"]
        relevance = Relevance.from_box_plot(actual, coefficient=smogn.coefficient)
        rare = relevance(actual) >= smogn.threshold
        metrics = _metrics(actual) | {"rare_mae": on_rows(mae, rare)}
        for methods in (list(TREATMENTS), ["smogn_lds", "before_split"]):
            table = compare(
                actual,
                rows[methods],
                metrics,
                baseline=methods[0],
                seed=seed,
                groups=fleet[rows["row"]],
            )
            tables.append(table.assign(target=target, baseline=methods[0], rare_calls=rare.sum()))
    return _led_by(pd.concat(tables), "target", "baseline")


def chance(rehearsal: Outlook, calls: pd.DataFrame, seed: int) -> pd.DataFrame:
    """How well the later calls with cargo were ranked and counted, and their cargo type named."""
    fleet = vessels(calls)
    scores = {
        target: _chance_scores(rows["actual"] > 0, rows["probability"], fleet[rows["row"]], seed)
        | {"cargo_right": _right_cargo(rows[rows["actual"] > 0])}
        for target, rows in rehearsal.calls.groupby("target")
    }
    return pd.DataFrame.from_dict(scores, orient="index").reset_index(names="target")


def daily(rehearsal: Outlook) -> pd.DataFrame:
    """How often a day's tonnage fell within its range, and the average miss, by cargo type."""
    days = rehearsal.days.assign(
        held=lambda day: day["actual"].between(day["low"], day["high"]),
        miss=lambda day: (day["actual"] - day["expected"]).abs(),
    )
    return days.groupby(["target", "cargo"], as_index=False, sort=False).agg(
        days=("held", "size"), held=("held", "sum"), miss=("miss", "mean"), mean=("actual", "mean")
    )


def _tests(tested: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for target, rows in tested.groupby("target"):
        for split in SPLITS:
            if (rows["split"] == split).any():
                yield str(target), split, rows[rows["split"] == split]


def _largest_tenth(actual: pd.Series) -> pd.Series:
    return actual >= actual.quantile(0.9)


def _metrics(actual: pd.Series) -> dict[str, Metric]:
    top = on_rows(mae, _largest_tenth(actual))
    return {"mae": mae, "median_error": median_error, "top_decile_mae": top}


def _groups(actual: pd.Series, types: pd.Series, deadweight: pd.Series) -> pd.DataFrame:
    """A column of membership for each group that has calls."""
    third = np.ceil(3 * deadweight.rank(pct=True))
    groups = {ALL_CALLS: actual > 0, LARGEST_TENTH: _largest_tenth(actual)}
    groups |= {name: third == number for number, name in enumerate(SIZE_CLASSES, start=1)}
    if types.nunique() > 1:
        groups |= {name: types == name for name in sorted(types.unique()) if name not in groups}
    return pd.DataFrame({name: mask for name, mask in groups.items() if mask.any()})


def _held(rows: pd.DataFrame) -> dict[str, float]:
    held = rows["actual"].between(rows["low"], rows["high"])
    # Resampling would claim certainty for a small group in which every range held.
    low, high = binomtest(held.sum(), len(held)).proportion_ci(method="wilson")
    width = (rows["high"] - rows["low"]).median()
    return {"calls": len(held), "value": held.mean(), "low": low, "high": high, "width": width}


def _right_cargo(moved: pd.DataFrame) -> float:
    named = moved.dropna(subset="cargo")
    return (named["cargo"] == named["actual_cargo"]).mean()


def _chance_scores(
    moved: pd.Series, probability: pd.Series, fleet: pd.Series, seed: int
) -> dict[str, float]:
    def auc(weights: np.ndarray) -> float:
        both = moved[weights > 0].nunique() == 2
        return roc_auc_score(moved, probability, sample_weight=weights) if both else np.nan

    [ranking] = bootstrap(auc, fleet, seed=seed, draws=200)
    return {
        "calls": len(moved),
        "moved": moved.sum(),
        "foreseen": probability.sum(),
        "auc": ranking.value,
        "auc_low": ranking.low,
        "auc_high": ranking.high,
        "brier": brier_score_loss(moved, probability, pos_label=True),
    }


def _led_by(table: pd.DataFrame, *leading: str) -> pd.DataFrame:
    return table[[*leading, *table.columns.drop(list(leading))]].reset_index(drop=True)
