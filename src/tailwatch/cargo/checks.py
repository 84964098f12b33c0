"""The ways in which these forecasts could mislead: for the method, and for each expected call."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from tailwatch.base.additions import Feature, lookahead_check, looking_ahead
from tailwatch.cargo import features
from tailwatch.cargo.calls import among, deadweight, labels
from tailwatch.cargo.evaluate import EVERY_CARGO, on_later_calls, where
from tailwatch.cargo.models import MOST_OVERLOADED
from tailwatch.cargo.params import ALL_CARGO, PORTS
from tailwatch.common.fmt import listing
from tailwatch.evaluation.checks import Check, chances_add_up, ranges_hold

# All are judgements.
MOST_DOUBTFUL_CALLS = 0.1
MUCH_LARGER = 1.1  # times the largest ship that has moved cargo
LOGGED = "already in the log"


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


def chances(hindcast: pd.DataFrame) -> Check:
    parts = hindcast.rename(columns={"probability": "chance", "vessel": "unit"})
    return chances_add_up(parts.assign(event=parts["target"] + "s", happened=parts["actual"] > 0))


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


def caveats(history: pd.DataFrame, cargoes: pd.DataFrame, coming: pd.DataFrame) -> pd.Series:
    """For each coming call, the ways in which it is unlike the log; blank if there are none."""

    def unknown(*columns: str) -> pd.Series:
        named = [c for c in columns if (labels(history, c) != "").any()]
        new = {c: features.is_new(history, coming, c) | (labels(coming, c) == "") for c in named}
        return pd.DataFrame(new, coming.index).all(axis="columns") & bool(named)

    size, largest = deadweight(coming), deadweight(cargoes).max()
    reasons = {
        "no deadweight given": size.isna() & ("vesseldwt" in history),
        "larger than any before": size > MUCH_LARGER * largest,
        "unknown vessel type": unknown("vesseltype"),
        "unknown ports": unknown(*PORTS),
        "unknown stevedores": unknown("stevedorenames"),
        "unknown cargo": unknown("cargo"),
        LOGGED: among(coming, history),
    }
    doubts = coming.reindex(columns=["doubt"])["doubt"].astype("str").fillna("")
    texts = zip(*(np.where(rows, text, "") for text, rows in reasons.items()), doubts, strict=True)
    return pd.Series(["; ".join(filter(None, row)) for row in texts], coming.index, "str")
