"""One backtest for every method, its scores, and checks. Intervals resample whole vessels."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import GroupKFold, KFold

from tailwatch.base.additions import Feature, lookahead_check, looking_ahead
from tailwatch.cargo import features, params
from tailwatch.cargo.calls import labels, later, learnable, moving, tonnes
from tailwatch.cargo.models import MOST_OVERLOADED, HurdleModel
from tailwatch.cargo.params import ALL_CARGO, FEWEST_TO_LEARN_FROM, Backtest, Model, Smogn
from tailwatch.cargo.schedule import Scheduler
from tailwatch.common.fmt import listing
from tailwatch.evaluation.checks import Check, ranges_hold
from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.regression import Metric, mae, median_error, on_rows, statistic
from tailwatch.imbalanced import Rarity

KEYS = ["target", "split", "fold", "row"]
SPLITS = ("nested", "chronological", "grouped")
NEVER_TESTED = -1
RULES = ("naive", "typical", "by_cargo")
METHODS = (*RULES, "reference", "recommended", "without_route")
TREATMENTS = ["plain", "smogn", "lds", "smogn_lds", "before_split"]
EVERY_CARGO, LARGEST_TENTH = "All", "Largest tenth"
MOST_DOUBTFUL_CALLS = 0.1  # of those expected; a judgement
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
    if (route := history.filter(params.ROUTE_AND_HANDLERS)).notna().any(axis=None):
        model = HurdleModel(history.drop(columns=route.columns), target, settings, seed)
        found["without_route"] = model.tonnes(coming)["prediction"]
    return found.rename(columns={"prediction": "recommended"})


def hindcast(
    calls: pd.DataFrame, target: str, types: Mapping, share: float, settings: Model, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each later call's `chance` of cargo and each later day's tonnes, beside what happened."""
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
    chances = {"chance": made.calls["probability"], "happened": tonnes(coming, target) > 0}
    return pd.DataFrame(chances).assign(event=f"{target}s", unit=_vessels(coming)), days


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


def coverage(tested: pd.DataFrame) -> pd.DataFrame:
    """For each test's cargoes, and their largest tenth: how many ranges `held`, their `width`,
    and on how many the forecast was `closer` than the naive rule, or `further`."""
    found = []
    for (target, split), whole in tested.groupby(["target", "split"]):
        for group, rows in {EVERY_CARGO: whole, LARGEST_TENTH: whole[_largest(whole)]}.items():
            actual, low, high = rows["actual"], rows["low"], rows["high"]
            gain = (rows["naive"] - actual).abs() - (rows["recommended"] - actual).abs()
            counts = len(rows), sum(gain >= 1), sum(gain <= -1), sum(actual.between(low, high))
            found.append((target, split, group, *counts, (high - low).median()))
    columns = ["target", "split", "group", "cargoes", "closer", "further", "held", "width"]
    return pd.DataFrame(found, columns=columns)


def where(table: pd.DataFrame, **keys: object) -> pd.DataFrame:
    """The rows with these values."""
    return table[(table[list(keys)] == pd.Series(keys)).all(axis="columns")]


def on_later_calls(scores: pd.DataFrame, target: str) -> pd.DataFrame:
    """The recommended method's mean absolute error on later calls, and each baseline's `theirs`."""
    rows = where(scores, target=target, split="chronological", metric="mae", method="recommended")
    return rows.assign(theirs=rows["value"] - rows["difference"]).set_index("baseline")


def beats_rules(scores: pd.DataFrame, target: str) -> bool:
    """The naive rule alone is too easy to beat where cargo does not follow deadweight."""
    return bool((on_later_calls(scores, target)["verdict"][["naive", "typical"]] == "better").all())


def beats_naive(scores: pd.DataFrame) -> Check:
    lost = [target for target in scores["target"].unique() if not beats_rules(scores, target)]
    detail = "It must beat the naive rule and the median cargo, by the average miss on later calls."
    problem = f"For {listing(lost)}, the forecast is not clearly better than a simple rule."
    return Check.that("Better than the naive rule", not lost, detail, problem)


def call_ranges(coverage: pd.DataFrame, level: float) -> Check:
    rows = where(coverage, group=EVERY_CARGO)
    shares = (rows["held"] / rows["cargoes"]).agg(["min", "max"])
    held = " to ".join(shares.map("{:.0%}".format).unique())
    detail = f"They aim for {level:.0%}, and held for {held} of cargoes across the tests."
    return ranges_hold("Ranges for calls hold", rows["held"], rows["cargoes"], level, detail)


def daily_ranges(daily: pd.DataFrame, level: float) -> Check:
    name, whole = "Ranges for days hold", where(daily, cargo=ALL_CARGO)
    counts = listing(f"{day.held} of {day.days} for {day.target}" for day in whole.itertuples())
    detail = f"Later days within their {level:.0%} range: {counts}. Each cargo type is tested too."
    # The totals are tested alone too, or the correction for many cargo types would excuse them.
    found = [ranges_hold(name, r["held"], r["days"], level, detail) for r in (whole, daily)]
    return max(found, key=lambda check: check.status == "warn")


def cargo_fits(cargoes: pd.DataFrame) -> Check:
    name, over = "Cargo fits the ship", cargoes["tonnes"] > cargoes["vesseldwt"]
    if cargoes["vesseldwt"].isna().all():
        return Check(name, "not applicable", "The log has no deadweight.")
    passed = bool(over.groupby(cargoes["target"]).mean().max() <= MOST_OVERLOADED)
    advice = "Forecasts stop at the deadweight." if passed else "Check that both are in tonnes."
    detail = f"Cargoes above the deadweight: {over.sum():,} of {len(over):,}. {advice}"
    return Check.that(name, passed, detail, "Many cargoes are larger than their ship can carry.")


def expected_like_log(forecast: pd.DataFrame) -> Check:
    name, doubtful = "Expected calls resemble the log", forecast["caveat"] != ""
    if forecast.empty:
        return Check(name, "not applicable", "No expected calls were given.")
    calls = doubtful.groupby(forecast["row"]).any()
    detail = f"Calls unlike the log's: {calls.sum():,} of {len(calls):,}. The lists say how."
    problem = "Many expected calls lack columns or are unlike the log's, so they may miss by more."
    return Check.that(name, calls.mean() <= MOST_DOUBTFUL_CALLS, detail, problem)


def no_lookahead(log: pd.DataFrame, added: Mapping[str, Feature]) -> Check:
    """Added features never see tonnes, but one could still read the calls that come later."""
    earlier = log["eta"] <= log["eta"].median()
    changed = looking_ahead(partial(features.added, features=added), log, earlier)
    names = [name.removeprefix(features.ADDED) for name in changed]
    return lookahead_check(names if added else None, "the later half of the calls")


def _compare(
    rows: pd.DataFrame, methods: Sequence[str], calls: pd.DataFrame, seed: int, **more: Metric
) -> Comparison:
    top = on_rows(mae, _largest(rows))
    metrics = {"mae": mae, "median_error": median_error, "top_decile_mae": top, **more}
    errors = statistic(rows["actual"], rows[methods], metrics)
    return Comparison(errors, _vessels(calls)[rows["row"]], list(metrics), methods, seed=seed)


def _largest(rows: pd.DataFrame) -> pd.Series:
    return rows["actual"] >= rows["actual"].quantile(0.9)


def _vessels(calls: pd.DataFrame) -> pd.Series:
    """A number for each vessel. A call without an id counts as a vessel of its own."""
    ids = labels(calls, "vesselid")
    numbers = np.where(ids == "", -1 - np.arange(len(ids)), pd.factorize(ids, sort=True)[0])
    return pd.Series(numbers, calls.index)
