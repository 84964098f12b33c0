"""One backtest for every method, and its scores, with intervals that resample whole vessels."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import GroupKFold, KFold

from tailwatch.cargo.calls import labels, later, learnable, moving, tonnes
from tailwatch.cargo.models import HurdleModel
from tailwatch.cargo.params import FEWEST_TO_LEARN_FROM, ROUTE_AND_HANDLERS, Backtest, Model, Smogn
from tailwatch.cargo.schedule import Scheduler
from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.regression import Metric, mae, median_error, on_rows
from tailwatch.imbalanced import Rarity

KEYS = ["target", "split", "fold", "row"]
SPLITS = ("nested", "chronological", "grouped")
NEVER_TESTED = -1
RULES = ("naive", "typical", "by_cargo")
METHODS = (*RULES, "reference", "recommended", "without_route")
TREATMENTS = ["plain", "smogn", "lds", "smogn_lds", "before_split"]
EVERY_CARGO, LARGEST_TENTH = "All", "Largest tenth"
# Learns from a history, and returns its own columns for each coming call and the target.
Method = Callable[[pd.DataFrame, pd.DataFrame, str], pd.DataFrame]


def assign_folds(calls: pd.DataFrame, target: str, settings: Backtest, seed: int) -> pd.DataFrame:
    """The fold in which each call is tested, with a column for each split.

    `nested` shuffles the calls, `chronological` tests the latest, and `grouped` keeps each
    vessel's calls together. A log with too few vessels has no `grouped`.
    """
    moved, fleet = moving(calls, target), _vessels(calls)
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
    splits: Sequence[str] = SPLITS,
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
    results = Parallel(prefer="threads")(delayed(method)(*part) for part in parts)
    return pd.concat(dict(zip(tests, results, strict=True)), names=KEYS).sort_index()


def combine(calls: pd.DataFrame, *results: pd.DataFrame) -> pd.DataFrame:
    """The methods' results side by side, after the `actual` tonnes."""
    table = pd.concat(results, axis="columns").sort_index().reset_index()
    actual = pd.concat({target: tonnes(calls, target) for target in table["target"].unique()})
    table = table.join(actual.rename("actual"), on=["target", "row"])
    return table.set_index(["row", "target", "split", "fold", "actual"]).reset_index()


def recommended(
    history: pd.DataFrame, coming: pd.DataFrame, target: str, settings: Model, seed: int
) -> pd.DataFrame:
    """The forecast with its range, and again without ports and stevedores if the log has any."""
    found = HurdleModel(history, target, settings, seed).tonnes(coming).assign(without_route=np.nan)
    if (route := history.filter(ROUTE_AND_HANDLERS)).notna().any(axis=None):
        model = HurdleModel(history.drop(columns=route.columns), target, settings, seed)
        found["without_route"] = model.tonnes(coming)["prediction"]
    return found.rename(columns={"prediction": "recommended"})


def hindcast(
    calls: pd.DataFrame, target: str, types: Mapping, share: float, settings: Model, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """All later calls and all later days, forecast from the earlier calls, with the `actual`."""
    tested = later(calls, target, share)
    scheduler = Scheduler(HurdleModel(calls[~tested], target, settings, seed), types)
    coming = calls[tested]
    made, worked = scheduler.model.forecast(coming), scheduler.worked(coming)
    plan = scheduler.schedule(made, coming, coming["eta"], worked[:0])
    days = plan.days[plan.days["listed"] & plan.days["day"].isin(plan.ships["day"])]
    actual = worked.groupby(level="day").sum().stack()
    days = days.join(actual.rename("actual"), on=["day", "cargo"])
    days = days.fillna({"actual": 0}).eval("miss = abs(actual - expected)")
    days["held"] = days["actual"].between(days["low"] - 1, days["high"] + 1)
    each = made.calls.assign(target=target, actual=tonnes(coming, target), vessel=_vessels(coming))
    return each.reset_index(names="row"), days


def accuracy(
    tested: pd.DataFrame, calls: pd.DataFrame, seed: int, added: Sequence[str] = ()
) -> pd.DataFrame:
    """Each method's errors by target and split, paired against each `baseline` in turn."""
    tables = {}
    for (target, split), rows in tested.groupby(["target", "split"]):
        methods = rows.filter([*METHODS, *added]).dropna(axis="columns").columns
        paired = _compare(rows, methods, calls, seed)
        for baseline in methods.intersection([*RULES, "reference", *added]):
            tables[target, split, baseline] = paired.table(baseline)
    return pd.concat(tables, names=["target", "split", "baseline"]).droplevel(-1).reset_index()


def balancing(tested: pd.DataFrame, calls: pd.DataFrame, smogn: Smogn, seed: int) -> pd.DataFrame:
    """Each treatment against `plain`, also on the `rare_calls`, which SMOGN itself counts rare."""
    tables = {}
    for target, rows in tested.groupby("target"):
        relevance = Rarity(coefficient=smogn.coefficient).relevance(rows["actual"])
        rare = relevance(rows["actual"]) >= smogn.threshold
        paired = _compare(rows, TREATMENTS, calls, seed, rare_mae=on_rows(mae, rare))
        tables[target] = paired.table("plain").assign(rare_calls=rare.sum())
    return pd.concat(tables, names=["target"]).droplevel(-1).reset_index()


def coverage(tested: pd.DataFrame, level: float) -> pd.DataFrame:
    """For each test's cargoes, and their largest tenth: how many ranges `held`, their width and
    interval score, and on how many the forecast was `closer` than the naive rule, or `further`."""
    found = []
    for (target, split), whole in tested.groupby(["target", "split"]):
        for group, rows in {EVERY_CARGO: whole, LARGEST_TENTH: whole[_largest(whole)]}.items():
            actual, low, high = rows["actual"], rows["low"], rows["high"]
            gain = (rows["naive"] - actual).abs() - (rows["recommended"] - actual).abs()
            counts = len(rows), sum(gain >= 1), sum(gain <= -1), sum(actual.between(low, high))
            sizes = (high - low).median(), interval_score(actual, low, high, level)
            found.append((target, split, group, *counts, *sizes))
    columns = ["cargoes", "closer", "further", "held", "width", "interval_score"]
    return pd.DataFrame(found, columns=["target", "split", "group", *columns])


def interval_score(actual: pd.Series, low: pd.Series, high: pd.Series, level: float) -> float:
    """Winkler's score: the mean of a range's width plus 2 / (1 - level) times any miss."""
    return (high - low + 2 / (1 - level) * (actual.clip(low, high) - actual).abs()).mean()


def where(table: pd.DataFrame, **keys: object) -> pd.DataFrame:
    """The rows with these values."""
    return table[(table[list(keys)] == pd.Series(keys)).all(axis="columns")]


def on_later_calls(scores: pd.DataFrame, target: str) -> pd.DataFrame:
    """The recommended method's mean absolute error on later calls, and each baseline's `theirs`."""
    rows = where(scores, target=target, split="chronological", metric="mae", method="recommended")
    return rows.assign(theirs=rows["value"] - rows["difference"]).set_index("baseline")


def _compare(
    rows: pd.DataFrame, methods: Sequence[str], calls: pd.DataFrame, seed: int, **more: Metric
) -> Comparison:
    top = on_rows(mae, _largest(rows))
    metrics = {"mae": mae, "median_error": median_error, "top_decile_mae": top, **more}
    actual, columns = rows["actual"].to_numpy(), rows[methods].to_numpy(float).T.copy()

    def errors(weights: np.ndarray) -> list[list[float]]:
        return [[metric(actual, each, weights) for each in columns] for metric in metrics.values()]

    return Comparison(errors, _vessels(calls)[rows["row"]], list(metrics), methods, seed=seed)


def _largest(rows: pd.DataFrame) -> pd.Series:
    return rows["actual"] >= rows["actual"].quantile(0.9)


def _vessels(calls: pd.DataFrame) -> pd.Series:
    """A number for each vessel. A call without an id counts as a vessel of its own."""
    ids = labels(calls, "vesselid")
    numbers = np.where(ids == "", -1 - np.arange(len(ids)), pd.factorize(ids, sort=True)[0])
    return pd.Series(numbers, calls.index)
