"""One backtest for every method, and its scores, with intervals that resample whole vessels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binomtest
from sklearn.model_selection import GroupKFold, KFold

from tailwatch.cargo.baselines import TREATMENTS
from tailwatch.cargo.calls import (
    ALL_CARGO,
    FEWEST_TO_LEARN_FROM,
    ROUTE_AND_HANDLERS,
    deadweight,
    later,
    learnable,
    moving,
    tonnes,
    vessel_types,
    vessels,
)
from tailwatch.cargo.models import HurdleModel
from tailwatch.cargo.params import Backtest, Model, Smogn
from tailwatch.cargo.schedule import Scheduler, by_cargo, interval_score
from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.ranking import Ranking
from tailwatch.evaluation.regression import Metric, mae, median_error, on_rows
from tailwatch.imbalanced import Rarity

KEYS = ["target", "split", "fold", "row"]
SPLITS = ("nested", "chronological", "grouped")
NEVER_TESTED = -1
RULES = ("naive", "typical", "by_cargo")
METHODS = (*RULES, "reference", "recommended", "without_route")
ALL_CALLS, LARGEST_TENTH = "All calls", "Largest tenth of cargoes"
SIZE_CLASSES = ("Smallest third of ships", "Middle third of ships", "Largest third of ships")
# Learns from a history, and returns its own columns for each coming call and the target.
Method = Callable[[pd.DataFrame, pd.DataFrame, str], pd.DataFrame]


class Hindcast(NamedTuple):
    """All later calls and all later days, forecast from the earlier calls, with the `actual`."""

    calls: pd.DataFrame
    days: pd.DataFrame


def assign_folds(calls: pd.DataFrame, target: str, settings: Backtest, seed: int) -> pd.DataFrame:
    """The fold in which each call is tested, with a column for each split.

    `nested` shuffles the calls, `chronological` tests the latest, and `grouped` keeps each
    vessel's calls together. A log with too few vessels has no `grouped`.
    """
    moved, fleet = moving(calls, target), vessels(calls)
    folds = pd.DataFrame(NEVER_TESTED, calls.index, SPLITS)
    shuffled = KFold(settings.folds, shuffle=True, random_state=seed)
    for fold, (_, test) in enumerate(shuffled.split(moved)):
        folds.loc[moved.index[test], "nested"] = fold
    folds.loc[later(calls, target, settings.later_share), "chronological"] = 0
    groups = fleet[moved.index]
    if "vesselid" in calls and groups.nunique() >= settings.folds:
        grouped = GroupKFold(settings.folds, shuffle=True, random_state=seed)
        for fold, (_, test) in enumerate(grouped.split(moved, groups=groups)):
            # A tested vessel's calls without cargo are hidden too.
            folds.loc[fleet.isin(groups.iloc[test]), "grouped"] = fold
    sizes = folds["grouped"][learnable(calls, target).index].value_counts()
    enough = sizes.sum() - sizes.max() >= FEWEST_TO_LEARN_FROM
    return folds if enough else folds.drop(columns="grouped")


def run(
    method: Method,
    calls: pd.DataFrame,
    folds: Mapping[str, pd.DataFrame],
    splits: Sequence[str],
    *,
    searches: bool = False,
) -> pd.DataFrame:
    """The method's predictions for the tested calls that moved cargo, indexed by `KEYS`."""
    tests = {
        (target, split, fold): table[split] == fold
        for target, table in folds.items()
        for split in table.columns.intersection(splits)
        for fold in sorted(set(table[split]) - {NEVER_TESTED})
    }
    if not tests:
        return pd.DataFrame(index=pd.MultiIndex.from_tuples([], names=KEYS))
    parts = ((calls[~test], moving(calls[test], t), t) for (t, _, _), test in tests.items())
    if searches:  # a search spreads its own candidates over the workers
        results = [method(*part) for part in parts]
    else:
        results = Parallel(prefer="threads")(delayed(method)(*part) for part in parts)
    return pd.concat(dict(zip(tests, results, strict=True)), names=KEYS).sort_index()


def combine(calls: pd.DataFrame, *results: pd.DataFrame) -> pd.DataFrame:
    """The methods' results side by side, after the `actual` tonnes."""
    table = pd.concat(results, axis="columns").sort_index().reset_index()
    actual = pd.concat({target: tonnes(calls, target) for target in table["target"].unique()})
    table = table.join(actual.rename("actual"), on=["target", "row"])
    return _led_by(table, "row", "target", "split", "fold", "actual")


def recommended(
    history: pd.DataFrame, coming: pd.DataFrame, target: str, settings: Model, seed: int
) -> pd.DataFrame:
    predicted = HurdleModel(history, target, settings, seed).tonnes(coming)
    return predicted.rename(columns={"prediction": "recommended"})


def without_route(
    history: pd.DataFrame, coming: pd.DataFrame, target: str, settings: Model, seed: int
) -> pd.DataFrame:
    history = history.drop(columns=list(ROUTE_AND_HANDLERS), errors="ignore")
    predicted = HurdleModel(history, target, settings, seed).tonnes(coming)
    return predicted["prediction"].to_frame("without_route")


def hindcast(
    calls: pd.DataFrame,
    target: str,
    cargo_types: Mapping[str, str],
    later_share: float,
    settings: Model,
    seed: int,
) -> Hindcast:
    tested = later(calls, target, later_share)
    scheduler = Scheduler(HurdleModel(calls[~tested], target, settings, seed), cargo_types)
    coming = calls[tested]
    made, actual = scheduler.model.forecast(coming), by_cargo(coming, target, cargo_types)
    each = made.calls.assign(target=target, actual=actual.pop(ALL_CARGO), cargo_right=np.nan)
    if actual.size and "cargo" not in coming:
        likely = scheduler.likely_cargo(made, coming)
        right = (likely == actual.idxmax(axis="columns")).astype(float)
        each["cargo_right"] = right.where(likely.notna() & (each["actual"] > 0))
    worked = scheduler.worked(coming)
    plan = scheduler.schedule(made, coming, coming["eta"], worked[:0])
    days = plan.days[plan.days["listed"] & plan.days["day"].isin(plan.ships["day"])]
    days = days.join(
        worked.groupby(level="day").sum().stack().rename("actual"), on=["day", "cargo"]
    )
    each = each.assign(vessel=vessels(calls)).reset_index(names="row")
    return Hindcast(each, days.fillna({"actual": 0}))


def accuracy(
    tested: pd.DataFrame, calls: pd.DataFrame, seed: int, added: Sequence[str] = ()
) -> pd.DataFrame:
    """Each method's errors by target and split, paired against each `baseline` in turn."""
    tables = []
    for target, split, rows in _tests(tested):
        methods = rows.filter([*METHODS, *added]).dropna(axis="columns").columns
        paired = _compare(rows, methods, vessels(calls), seed)
        for baseline in methods.intersection([*RULES, "reference", *added]):
            table = paired.table(baseline)
            tables.append(table.assign(target=target, split=split, baseline=baseline))
    return _led_by(pd.concat(tables), "target", "split", "baseline")


def balancing(tested: pd.DataFrame, calls: pd.DataFrame, smogn: Smogn, seed: int) -> pd.DataFrame:
    """The four treatments against `plain`, and balancing before the split against doing it after.

    Rare calls are those that SMOGN itself counts as rare; `rare_calls` says how many there are.
    """
    tables = []
    for target, _, rows in _tests(tested):
        relevance = Rarity(coefficient=smogn.coefficient).relevance(rows["actual"])
        rare = relevance(rows["actual"]) >= smogn.threshold
        for methods in (list(TREATMENTS), ["smogn_lds", "before_split"]):
            paired = _compare(rows, methods, vessels(calls), seed, rare_mae=on_rows(mae, rare))
            table = paired.table(methods[0])
            tables.append(table.assign(target=target, baseline=methods[0], rare_calls=rare.sum()))
    return _led_by(pd.concat(tables), "target", "baseline")


def by_fold(tested: pd.DataFrame, added: Sequence[str] = ()) -> pd.DataFrame:
    """Each outer fold's median error by method, and the `candidate` that its search chose."""
    nested = tested[tested["split"] == "nested"]
    misses = nested[["reference", "naive", "recommended", *added]].sub(nested["actual"], axis=0)
    keys = [nested["target"], nested["fold"]]
    searched = nested.groupby(keys)["candidate"].agg(calls="size", candidate="first")
    return searched.join(misses.abs().groupby(keys).median()).reset_index()


def coverage(tested: pd.DataFrame, calls: pd.DataFrame, level: float) -> pd.DataFrame:
    """How often the range held, and its median width, for all calls and for groups of them."""
    shares = []
    for target, split, rows in _tests(tested):
        rows = rows.set_index("row")
        types = vessel_types(calls)[rows.index]
        third = np.ceil(3 * deadweight(calls)[rows.index].rank(pct=True))
        groups = {ALL_CALLS: rows, LARGEST_TENTH: rows[_largest_tenth(rows["actual"])]}
        groups |= {SIZE_CLASSES[int(n) - 1]: group for n, group in rows.groupby(third)}
        if types.nunique() > 1:
            groups |= {name: group for name, group in rows.groupby(types) if name not in groups}
        keys = {"target": target, "split": split}
        shares += [keys | {"group": name} | _held(group, level) for name, group in groups.items()]
    return pd.DataFrame(shares)


def chance(calls: pd.DataFrame) -> pd.DataFrame:
    """How well a hindcast ranked and counted the calls with cargo, and named their cargo type."""
    scores = []
    for target, rows in calls.groupby("target"):
        moved, probability = rows["actual"] > 0, rows["probability"]
        counts = {"calls": len(moved), "moved": moved.sum(), "foreseen": probability.sum()}
        auc, right = Ranking(probability, moved).areas()[0], rows["cargo_right"].mean()
        scores.append({"target": target, **counts, "auc": auc, "cargo_right": right})
    return pd.DataFrame(scores)


def daily(days: pd.DataFrame) -> pd.DataFrame:
    """How often a hindcast's range held a day's tonnes, and its mean absolute error, by cargo type.

    `miss_by_eta` is the error had every call been counted on the day of its ETA.
    """
    days = days.assign(
        held=days["actual"].between(days["low"] - 1, days["high"] + 1),
        miss=(days["actual"] - days["expected"]).abs(),
        miss_by_eta=(days["actual"] - days["by_eta"]).abs(),
    )
    means = {name: (name, "mean") for name in ("miss", "miss_by_eta")}
    return days.groupby(["target", "cargo"], as_index=False, sort=False).agg(
        days=("held", "size"), held=("held", "sum"), **means, mean=("actual", "mean")
    )


def latest(tested: pd.DataFrame) -> pd.DataFrame:
    """How many of the later cargoes the forecast, or the naive rule, came closer to by a tonne."""
    rows = where(tested, split="chronological")
    ours, rule = ((rows[method] - rows["actual"]).abs() for method in ("recommended", "naive"))
    held = rows["actual"].between(rows["low"], rows["high"])
    counts = {"cargoes": 1, "closer": ours <= rule - 1, "further": rule <= ours - 1, "held": held}
    return pd.DataFrame(counts).groupby(rows["target"]).sum().reset_index()


def where(table: pd.DataFrame, **keys: object) -> pd.DataFrame:
    """The rows with these values."""
    return table[(table[list(keys)] == pd.Series(keys)).all(axis="columns")]


def on_later_calls(scores: pd.DataFrame, target: str) -> pd.DataFrame:
    """The recommended method's mean absolute error on later calls, and each baseline's `theirs`."""
    rows = where(scores, target=target, split="chronological", metric="mae", method="recommended")
    return rows.assign(theirs=rows["value"] - rows["difference"]).set_index("baseline")


def _compare(
    rows: pd.DataFrame, methods: Sequence[str], fleet: pd.Series, seed: int, **more: Metric
) -> Comparison:
    top = on_rows(mae, _largest_tenth(rows["actual"]))
    metrics = {"mae": mae, "median_error": median_error, "top_decile_mae": top, **more}
    actual, columns = rows["actual"].to_numpy(), rows[methods].to_numpy(float).T.copy()

    def errors(weights: np.ndarray) -> list[list[float]]:
        return [[metric(actual, each, weights) for each in columns] for metric in metrics.values()]

    return Comparison.of(errors, fleet[rows["row"]], list(metrics), methods, seed=seed)


def _tests(tested: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for target, rows in tested.groupby("target"):
        for split in SPLITS:
            if (rows["split"] == split).any():
                yield str(target), split, rows[rows["split"] == split]


def _largest_tenth(actual: pd.Series) -> pd.Series:
    return actual >= actual.quantile(0.9)


def _held(rows: pd.DataFrame, level: float) -> dict[str, float]:
    held = rows["actual"].between(rows["low"], rows["high"])
    # Resampling would claim certainty for a small group in which every range held.
    low, high = binomtest(held.sum(), len(held)).proportion_ci(method="wilson")
    width = (rows["high"] - rows["low"]).median()
    score = interval_score(rows["actual"], rows["low"], rows["high"], level)
    share = {"value": held.mean(), "low": low, "high": high}
    return {"calls": len(held), **share, "width": width, "interval_score": score}


def _led_by(table: pd.DataFrame, *leading: str) -> pd.DataFrame:
    return table[[*leading, *table.columns.drop(list(leading))]].reset_index(drop=True)
