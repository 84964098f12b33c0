"""Method checks: the ways in which these forecasts could mislead, each with its verdict."""

import pandas as pd
from scipy.stats import binom, poisson

from tailwatch.cargo.evaluate import ALL_CALLS
from tailwatch.cargo.features import BEFORE_ARRIVAL
from tailwatch.cargo.figures import words
from tailwatch.cargo.models.analogues import MOST_OVERLOADED
from tailwatch.cargo.outlook import ALL_CARGO
from tailwatch.evaluation.checks import Check
from tailwatch.report import fmt

ENOUGH_CARGOES = 200
SURPRISE = 0.01  # a count this unlikely under the forecast is a warning
UNSEEN_VESSEL_PENALTY = 1.15
MOST_DOUBTFUL_CALLS = 0.1


def beats_naive(accuracy: pd.DataFrame) -> Check:
    keys = {"split": "chronological", "metric": "mae", "method": "recommended", "baseline": "naive"}
    rows = {t: words.row(accuracy, **keys, target=t) for t in accuracy["target"].unique()}
    verdicts = [f"{words.against(row, 'the rule')} for {target}" for target, row in rows.items()]
    return Check.that(
        "Better than the naive rule",
        all(row["verdict"] == "better" for row in rows.values()),
        f"On later calls the average miss is {fmt.listing(verdicts)}.",
    )


def ranges_hold(coverage: pd.DataFrame, level: float) -> Check:
    rows = coverage[coverage["group"] == ALL_CALLS]
    chances = binom.cdf((rows["value"] * rows["calls"]).round(), rows["calls"], level)
    held = " to ".join(dict.fromkeys(map(fmt.percent, rows["value"].agg(["min", "max"]))))
    return Check.that(
        "Ranges for calls hold",
        bool(chances.min() > SURPRISE),
        f"They aim for {fmt.percent(level)}, and held for {held} of cargoes across the tests.",
    )


def daily_ranges_hold(daily: pd.DataFrame, level: float) -> Check:
    whole = daily["cargo"] == ALL_CARGO
    counts = [f"{day.held} of {day.days} for {day.target}" for day in daily[whole].itertuples()]
    types = daily[~whole]
    share = fmt.percent(types["held"].sum() / max(types["days"].sum(), 1))
    by_type = f" For single cargo types the ranges held on {share} of days." if len(types) else ""
    return Check.that(
        "Ranges for days hold",
        bool(binom.cdf(daily["held"], daily["days"], level).min() > SURPRISE),
        f"Later days within their {fmt.percent(level)} range: {fmt.listing(counts)}.{by_type}",
    )


def chances_add_up(chance: pd.DataFrame) -> Check:
    moved, foreseen = chance["moved"], chance["foreseen"]
    tails = [*poisson.cdf(moved, foreseen), *poisson.sf(moved - 1, foreseen)]
    counts = [
        f"{fmt.count(row.foreseen)} {row.target}s ({fmt.count(row.moved)} happened)"
        for row in chance.itertuples()
    ]
    detail = f"Among later calls they foresaw {fmt.listing(counts)}."
    return Check.that("Chances add up", bool(min(tails) > SURPRISE), detail)


def unseen_vessels(accuracy: pd.DataFrame) -> Check:
    name = "Works for unseen vessels"
    rows = accuracy.query("metric == 'mae' and method == 'recommended' and baseline == 'naive'")
    misses = rows.pivot(index="target", columns="split", values="value")
    if "grouped" not in misses:
        return Check(name, "not applicable", "The log has no vessel ids, or too few vessels.")
    misses = misses.dropna()
    pairs = [
        f"{words.tonnes(row.grouped)} against {words.tonnes(row.nested)} for {row.Index}"
        for row in misses.itertuples()
    ]
    return Check.that(
        name,
        bool((misses["grouped"] <= UNSEEN_VESSEL_PENALTY * misses["nested"]).all()),
        f"With a vessel's other calls hidden, the average miss is {fmt.listing(pairs)}.",
    )


def enough_cargoes(cargoes: pd.DataFrame) -> Check:
    counts = cargoes.groupby("target").size()
    found = fmt.listing(fmt.plural(count, str(target)) for target, count in counts.items())
    detail = f"The log has {found}; below {ENOUGH_CARGOES}, errors and ranges are rough."
    return Check.that("Enough cargoes", bool(counts.min() >= ENOUGH_CARGOES), detail)


def cargo_fits(cargoes: pd.DataFrame) -> Check:
    over = cargoes["tonnes"] > cargoes["deadweight"]
    passed = bool(over.groupby(cargoes["target"]).mean().max() <= MOST_OVERLOADED)
    advice = "Forecasts stop at the deadweight." if passed else "Check that both are in tonnes."
    counted = f"{fmt.count(over.sum())} of {fmt.count(len(over))}"
    return Check.that(
        "Cargo fits the ship", passed, f"Cargoes above the deadweight: {counted}. {advice}"
    )


def expected_like_log(forecast: pd.DataFrame, calls: pd.DataFrame, coming: pd.DataFrame) -> Check:
    name = "Expected calls resemble the log"
    if coming.empty:
        return Check(name, "not applicable", "No expected calls were given.")
    logged, given = (frame.dropna(axis="columns", how="all") for frame in (calls, coming))
    if absent := [column for column in BEFORE_ARRIVAL if column in logged and column not in given]:
        detail = f"They lack {fmt.listing(absent)}, so expect larger misses than the tests show."
        return Check(name, "warn", detail)
    doubtful = forecast.loc[forecast["caveat"] != "", "row"].nunique()
    return Check.that(
        name,
        doubtful <= MOST_DOUBTFUL_CALLS * len(coming),
        f"Calls without a deadweight, or with an unknown type, size, route or stevedore:"
        f" {fmt.count(doubtful)} of {fmt.count(len(coming))}. forecast.csv marks them.",
    )
