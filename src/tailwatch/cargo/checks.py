"""Method checks: the ways in which these forecasts could mislead, each with its verdict."""

from collections.abc import Mapping

import pandas as pd
from scipy.stats import binom, norm

from tailwatch.base.additions import Feature, same_values
from tailwatch.cargo import features
from tailwatch.cargo.evaluate.scores import ALL_CALLS, on_later_calls
from tailwatch.cargo.load.calls import ALL_CARGO, BEFORE_ARRIVAL
from tailwatch.cargo.models.analogues import MOST_OVERLOADED
from tailwatch.evaluation.checks import Check

ENOUGH_CARGOES = 200
SURPRISE = 0.01  # a count this unlikely under the forecast is a warning
UNSEEN_VESSEL_PENALTY = 1.15
MOST_DOUBTFUL_CALLS = 0.1


def beats_rules(scores: pd.DataFrame, target: str) -> bool:
    """The naive rule alone is too easy to beat where cargo does not follow deadweight."""
    verdicts = on_later_calls(scores, target)["verdict"]
    return bool((verdicts[["naive", "typical"]] == "better").all())


def beats_naive(scores: pd.DataFrame) -> Check:
    targets, details = scores["target"].unique(), []
    for target in targets:
        rows = on_later_calls(scores, target)
        ours, rule = rows["value"]["naive"], rows["value"] - rows["difference"]
        details.append(
            f"For {target} it is {ours:,.0f} t, against the rule's {rule['naive']:,.0f} t and"
            f" {rule['typical']:,.0f} t for the median cargo:"
            f" {'' if beats_rules(scores, target) else 'not '}clearly better than both."
        )
    return Check.that(
        "Better than the naive rule",
        all(beats_rules(scores, target) for target in targets),
        " ".join(["This goes by the average miss on later calls.", *details]),
    )


def ranges_hold(coverage: pd.DataFrame, level: float) -> Check:
    rows = coverage[coverage["group"] == ALL_CALLS]
    chances = binom.cdf((rows["value"] * rows["calls"]).round(), rows["calls"], level)
    held = " to ".join(dict.fromkeys(f"{share:.0%}" for share in rows["value"].agg(["min", "max"])))
    return Check.that(
        "Ranges for calls hold",
        bool(chances.min() > SURPRISE),
        f"They aim for {level:.0%}, and held for {held} of cargoes across the tests.",
    )


def daily_ranges_hold(daily: pd.DataFrame, level: float) -> Check:
    whole = daily["cargo"] == ALL_CARGO
    counts = [f"{day.held} of {day.days} for {day.target}" for day in daily[whole].itertuples()]
    types = daily[~whole]
    share = types["held"].sum() / max(types["days"].sum(), 1)
    by_type = f" For single cargo types the ranges held on {share:.0%} of days." * bool(len(types))
    chances = binom.cdf(daily["held"], daily["days"], level)
    # Among many cargo types one will fall short by chance.
    return Check.that(
        "Ranges for days hold",
        bool(chances[whole].min() > SURPRISE and chances.min() > SURPRISE / len(daily)),
        f"Later days within their {level:.0%} range: {' and '.join(counts)}.{by_type}",
    )


def chances_add_up(chance: pd.DataFrame) -> Check:
    # Half a call allows for counting in whole numbers, where nearly every chance is 0 or 1.
    gap = (chance["moved"] - chance["foreseen"]).abs() - 0.5
    counts = [f"{r.foreseen:,.0f} {r.target}s ({r.moved:,} happened)" for r in chance.itertuples()]
    return Check.that(
        "Chances add up",
        bool((gap <= norm.isf(SURPRISE) * chance["foreseen_sd"]).all()),
        f"Among later calls they foresaw {' and '.join(counts)}.",
    )


def unseen_vessels(scores: pd.DataFrame) -> Check:
    name = "Works for unseen vessels"
    rows = scores.query("metric == 'mae' and method == 'recommended' and baseline == 'naive'")
    misses = rows.pivot(index="target", columns="split", values="value")
    if "grouped" not in misses:
        return Check(name, "not applicable", "The log has no vessel ids, or too few vessels.")
    misses = misses.dropna()
    pairs = [
        f"{r.grouped:,.0f} t against {r.nested:,.0f} t for {r.Index}" for r in misses.itertuples()
    ]
    return Check.that(
        name,
        bool((misses["grouped"] <= UNSEEN_VESSEL_PENALTY * misses["nested"]).all()),
        f"With a vessel's other calls hidden, the average miss is {' and '.join(pairs)}.",
    )


def enough_cargoes(cargoes: pd.DataFrame) -> Check:
    counts = cargoes.groupby("target").size()
    found = " and ".join(f"{count:,} {target}s" for target, count in counts.items())
    detail = f"The log has {found}; below {ENOUGH_CARGOES}, errors and ranges are rough."
    return Check.that("Enough cargoes", bool(counts.min() >= ENOUGH_CARGOES), detail)


def cargo_fits(cargoes: pd.DataFrame) -> Check:
    over = cargoes["tonnes"] > cargoes["deadweight"]
    passed = bool(over.groupby(cargoes["target"]).mean().max() <= MOST_OVERLOADED)
    advice = "Forecasts stop at the deadweight." if passed else "Check that both are in tonnes."
    detail = f"Cargoes above the deadweight: {over.sum():,} of {len(over):,}. {advice}"
    return Check.that("Cargo fits the ship", passed, detail)


def lacking(calls: pd.DataFrame, coming: pd.DataFrame) -> list[str]:
    """The columns that the tests used and the expected calls do not have."""
    logged, given = (frame.dropna(axis="columns", how="all") for frame in (calls, coming))
    absent = [column for column in BEFORE_ARRIVAL if column in logged and column not in given]
    return absent if len(coming) else []


def expected_like_log(forecast: pd.DataFrame, calls: pd.DataFrame, coming: pd.DataFrame) -> Check:
    name = "Expected calls resemble the log"
    if coming.empty:
        return Check(name, "not applicable", "No expected calls were given.")
    if absent := lacking(calls, coming):
        detail = f"They lack {', '.join(absent)}, so expect larger misses than the tests show."
        return Check(name, "warn", detail)
    doubtful = forecast.loc[forecast["caveat"] != "", "row"].nunique()
    return Check.that(
        name,
        doubtful <= MOST_DOUBTFUL_CALLS * len(coming),
        f"Calls without a deadweight, or with an unknown type, size, route, stevedore or cargo:"
        f" {doubtful:,} of {len(coming):,}. The lists mark them.",
    )


def no_leak(log: pd.DataFrame, added: Mapping[str, Feature]) -> Check:
    """Added features never see tonnes, but one could still read the calls that come later."""
    name = "Added features do not leak"
    if not added:
        return Check(name, "not applicable", "No feature was added.")
    earlier = log[log["eta"] <= log["eta"].median()]
    whole, part = features.added(log, added).loc[earlier.index], features.added(earlier, added)
    leaking = [c.removeprefix(features.ADDED) for c in part if not same_values(whole[c], part[c])]
    if leaking:
        return Check(name, "warn", f"Leaving out the later calls changes {', '.join(leaking)}.")
    return Check(name, "pass", f"Leaving out the later calls does not change {', '.join(added)}.")
