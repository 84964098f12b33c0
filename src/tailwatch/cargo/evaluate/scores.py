"""Errors, coverage and paired differences, with intervals that resample whole vessels."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tailwatch.cargo.evaluate.backtest import SPLITS
from tailwatch.cargo.evaluate.describe import vessel_types
from tailwatch.cargo.load.calls import vessels
from tailwatch.cargo.models import TREATMENTS
from tailwatch.cargo.models.conformal import interval_score
from tailwatch.cargo.params import Smogn
from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.intervals import bootstrap
from tailwatch.evaluation.ranking import Ranking
from tailwatch.evaluation.regression import Metric, compare, mae, median_error, on_rows

RULES = ("naive", "typical", "by_cargo")
METHODS = (*RULES, "reference", "recommended", "without_route")
ALL_CALLS, LARGEST_TENTH = "All calls", "Largest tenth of cargoes"
SIZE_CLASSES = ("Smallest third of ships", "Middle third of ships", "Largest third of ships")


def accuracy(
    tested: pd.DataFrame, calls: pd.DataFrame, seed: int, added: Sequence[str] = ()
) -> pd.DataFrame:
    """Each method's errors by target and split, paired against each `baseline` in turn."""
    fleet, tables = vessels(calls), []
    for target, split, rows in _tests(tested):
        predicted = rows.filter([*METHODS, *added]).dropna(axis="columns")
        paired = _compared(rows["actual"], predicted, fleet[rows["row"]], seed)
        tables += [
            paired.table(baseline).assign(target=target, split=split, baseline=baseline)
            for baseline in predicted.columns.intersection([*RULES, "reference", *added])
        ]
    return _led_by(pd.concat(tables), "target", "split", "baseline")


def row(table: pd.DataFrame, **keys: str) -> pd.Series:
    """The first row with these values."""
    return table[(table[list(keys)] == pd.Series(keys)).all(axis="columns")].iloc[0]


def on_later_calls(scores: pd.DataFrame, target: str) -> pd.DataFrame:
    """The recommended method's average miss on later calls, against each baseline."""
    keys = {"target": target, "split": "chronological", "metric": "mae", "method": "recommended"}
    return scores[(scores[list(keys)] == pd.Series(keys)).all(axis="columns")].set_index("baseline")


def by_fold(tested: pd.DataFrame, added: Sequence[str] = ()) -> pd.DataFrame:
    """Each outer fold's median error by method, and the `candidate` that its search chose."""
    nested = tested[tested["split"] == "nested"]
    methods = ["reference", "naive", "recommended", *added]
    misses = nested[methods].sub(nested["actual"], axis="index").abs()
    keys = [nested["target"], nested["fold"]]
    searched = nested.groupby(keys)["candidate"].agg(calls="size", candidate="first")
    return searched.join(misses.groupby(keys).median()).reset_index()


def coverage(tested: pd.DataFrame, calls: pd.DataFrame, level: float) -> pd.DataFrame:
    """How often the interval held, and its median width, for all calls and for groups of them."""
    types, shares = vessel_types(calls), []
    for target, split, rows in _tests(tested):
        rows = rows.set_index("row")
        groups = _groups(rows["actual"], types[rows.index], calls["vesseldwt"][rows.index])
        keys = {"target": target, "split": split}
        shares += [
            keys | {"group": name} | _held(rows[mask], level) for name, mask in groups.items()
        ]
    return pd.DataFrame(shares)


def balancing(tested: pd.DataFrame, calls: pd.DataFrame, smogn: Smogn, seed: int) -> pd.DataFrame:
    """The four treatments against `plain`, and balancing before the split against doing it after.

    Rare calls are those that SMOGN itself counts as rare; `rare_calls` says how many there are.
    """
    from tailwatch.imbalanced import Relevance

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


def chance(rehearsed: pd.DataFrame, calls: pd.DataFrame, seed: int) -> pd.DataFrame:
    """How well the later calls with cargo were ranked and counted, and their cargo type named."""
    fleet = vessels(calls)
    scores = {
        target: _chance_scores(rows["actual"] > 0, rows["probability"], fleet[rows["row"]], seed)
        | {"cargo_right": _right_cargo(rows[rows["actual"] > 0])}
        for target, rows in rehearsed.groupby("target")
    }
    return pd.DataFrame.from_dict(scores, orient="index").reset_index(names="target")


def daily(rehearsed: pd.DataFrame) -> pd.DataFrame:
    """How often a day's tonnes fell within their range, and the average miss, by cargo type.

    `miss_by_eta` is the miss had every call been counted on the day of its ETA.
    """
    days = rehearsed.assign(
        held=lambda day: day["actual"].between(day["low"] - 1, day["high"] + 1),
        miss=lambda day: (day["actual"] - day["expected"]).abs(),
        miss_by_eta=lambda day: (day["actual"] - day["by_eta"]).abs(),
    )
    means = {name: (name, "mean") for name in ("miss", "miss_by_eta")}
    return days.groupby(["target", "cargo"], as_index=False, sort=False).agg(
        days=("held", "size"), held=("held", "sum"), **means, mean=("actual", "mean")
    )


def _compared(
    actual: pd.Series, predicted: pd.DataFrame, fleet: pd.Series, seed: int
) -> Comparison:
    metrics, truth, columns = _metrics(actual), actual.to_numpy(), predicted.to_numpy(float).T

    def errors(weights: np.ndarray) -> list[list[float]]:
        return [
            [metric(truth, column, weights) for column in columns] for metric in metrics.values()
        ]

    return Comparison.of(errors, fleet, list(metrics), list(predicted), seed=seed)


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


def _held(rows: pd.DataFrame, level: float) -> dict[str, float]:
    from scipy.stats import binomtest

    held = rows["actual"].between(rows["low"], rows["high"])
    # Resampling would claim certainty for a small group in which every range held.
    low, high = binomtest(held.sum(), len(held)).proportion_ci(method="wilson")
    width = (rows["high"] - rows["low"]).median()
    score = interval_score(rows["actual"], rows["low"], rows["high"], level)
    share = {"value": held.mean(), "low": low, "high": high}
    return {"calls": len(held), **share, "width": width, "interval_score": score}


def _right_cargo(moved: pd.DataFrame) -> float:
    named = moved.dropna(subset=["cargo", "actual_cargo"])
    return (named["cargo"] == named["actual_cargo"]).mean() if len(named) else np.nan


def _chance_scores(
    moved: pd.Series, probability: pd.Series, fleet: pd.Series, seed: int
) -> dict[str, float]:
    ranked = Ranking(probability, moved)
    [ranking] = bootstrap(lambda weights: ranked.areas(weights)[0], fleet, seed=seed)
    return {
        "calls": len(moved),
        "moved": moved.sum(),
        "foreseen": probability.sum(),
        "foreseen_sd": (probability * (1 - probability)).sum() ** 0.5,
        "auc": ranking.value,
        "auc_low": ranking.low,
        "auc_high": ranking.high,
        "brier": ((probability - moved) ** 2).mean(),
    }


def _led_by(table: pd.DataFrame, *leading: str) -> pd.DataFrame:
    return table[[*leading, *table.columns.drop(list(leading))]].reset_index(drop=True)
