"""The ways in which these forecasts could mislead: for the method, and for each expected call."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from tailwatch.base.additions import Feature, lookahead_check, looking_ahead
from tailwatch.cargo import features
from tailwatch.cargo.calls import ALL_CARGO, BEFORE_ARRIVAL, PORTS, among, deadweight, moving
from tailwatch.cargo.evaluate import ALL_CALLS, on_later_calls, where
from tailwatch.cargo.models import MOST_OVERLOADED
from tailwatch.common.fmt import listing, say
from tailwatch.evaluation.checks import Check, chances_add_up, ranges_hold

# All are judgements.
ENOUGH_CARGOES = 200
UNSEEN_VESSEL_PENALTY = 1.15  # times the error on shuffled calls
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
    rows = where(coverage, group=ALL_CALLS)
    held = " to ".join(dict.fromkeys(f"{share:.0%}" for share in rows["value"].agg(["min", "max"])))
    detail = f"They aim for {level:.0%}, and held for {held} of cargoes across the tests."
    counts = rows["value"] * rows["calls"], rows["calls"]
    return ranges_hold("Ranges for calls hold", *counts, level, detail)


def daily_ranges(daily: pd.DataFrame, level: float) -> Check:
    whole, types = where(daily, cargo=ALL_CARGO), daily[daily["cargo"] != ALL_CARGO]
    detail = say(
        "Later days within their {level:percent} range: {counts:listing}."
        "[ For single cargo types the ranges held on {share:percent} of days.]",
        level=level,
        counts=[f"{day.held} of {day.days} for {day.target}" for day in whole.itertuples()],
        share=types["held"].sum() / types["days"].sum() if len(types) else None,
    )
    # The totals are tested alone too, or the correction for many cargo types would excuse them.
    name, problem = "Ranges for days hold", "Days fell outside their ranges too often in the test."
    found = [ranges_hold(name, r["held"], r["days"], level, detail) for r in (whole, daily)]
    return Check.that(name, all(check.status == "pass" for check in found), detail, problem)


def chances(hindcast: pd.DataFrame) -> Check:
    parts = hindcast.rename(columns={"probability": "chance", "vessel": "unit"})
    return chances_add_up(parts.assign(event=parts["target"] + "s", happened=parts["actual"] > 0))


def unseen_vessels(scores: pd.DataFrame) -> Check:
    name = "Works for unseen vessels"
    rows = where(scores, metric="mae", method="recommended", baseline="naive")
    misses = rows.pivot(index="target", columns="split", values="value")
    if "grouped" not in misses:
        return Check(name, "not applicable", "The log has no vessel ids, or too few vessels.")
    misses = misses.dropna()
    clause = "{r.grouped:tonnes} against {r.nested:tonnes} for {r.Index}"
    pairs = " and ".join(say(clause, r=r) for r in misses.itertuples())
    passed = bool((misses["grouped"] <= UNSEEN_VESSEL_PENALTY * misses["nested"]).all())
    detail = f"With a vessel's other calls hidden, the average miss is {pairs}."
    return Check.that(name, passed, detail, "Forecasts are worse for vessels new to the port.")


def enough_cargoes(cargoes: pd.DataFrame) -> Check:
    counts = cargoes.groupby("target").size()
    found = " and ".join(f"{count:,} {target}s" for target, count in counts.items())
    detail = f"The log has {found}; below {ENOUGH_CARGOES}, errors and ranges are rough."
    problem = "The log has too few cargoes to test the forecast well."
    return Check.that("Enough cargoes", bool(counts.min() >= ENOUGH_CARGOES), detail, problem)


def cargo_fits(cargoes: pd.DataFrame) -> Check:
    name, over = "Cargo fits the ship", cargoes["tonnes"] > cargoes["deadweight"]
    if cargoes["deadweight"].isna().all():
        return Check(name, "not applicable", "The log has no deadweight.")
    passed = bool(over.groupby(cargoes["target"]).mean().max() <= MOST_OVERLOADED)
    advice = "Forecasts stop at the deadweight." if passed else "Check that both are in tonnes."
    detail = f"Cargoes above the deadweight: {over.sum():,} of {len(over):,}. {advice}"
    return Check.that(name, passed, detail, "Many cargoes are larger than their ship can carry.")


def expected_like_log(forecast: pd.DataFrame, calls: pd.DataFrame, coming: pd.DataFrame) -> Check:
    name = "Expected calls resemble the log"
    if coming.empty:
        return Check(name, "not applicable", "No expected calls were given.")
    if absent := lacking(calls, coming):
        problem = "The expected calls lack columns of the log, so they may miss by more."
        return Check(name, "warn", f"They lack {', '.join(absent)}.", problem)
    doubtful = forecast.loc[forecast["caveat"] != "", "row"].nunique()
    detail = f"Calls unlike the log's: {doubtful:,} of {len(coming):,}. The lists say in what way."
    problem = "Many expected calls are unlike any in the log, so they may miss by more."
    return Check.that(name, doubtful <= MOST_DOUBTFUL_CALLS * len(coming), detail, problem)


def no_lookahead(log: pd.DataFrame, added: Mapping[str, Feature]) -> Check:
    """Added features never see tonnes, but one could still read the calls that come later."""
    earlier = log["eta"] <= log["eta"].median()
    changed = looking_ahead(partial(features.added, features=added), log, earlier)
    names = [name.removeprefix(features.ADDED) for name in changed]
    return lookahead_check(names if added else None, "the later half of the calls")


def lacking(calls: pd.DataFrame, coming: pd.DataFrame) -> list[str]:
    """The columns that the tests used and the expected calls do not have."""
    logged, given = (frame.dropna(axis="columns", how="all") for frame in (calls, coming))
    return [c for c in BEFORE_ARRIVAL if len(coming) and c in logged and c not in given]


def caveats(history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.Series:
    """For each coming call, the ways in which it is unlike the log; blank if there are none."""

    def unknown(*columns: str) -> np.ndarray:
        seen = {c: features.known_names(history, c).drop("", errors="ignore") for c in columns}
        found = [features.multi_hot(coming, c, s).sum(axis=1) for c, s in seen.items() if len(s)]
        return np.sum(found, axis=0) == 0 if found else np.full(len(coming), False)

    size, largest = deadweight(coming), deadweight(moving(history, target)).max()
    reasons = pd.DataFrame(
        {
            "no deadweight given": size.isna() & ("vesseldwt" in history),
            "larger than any before": size > MUCH_LARGER * largest,
            "unknown vessel type": unknown("vesseltype"),
            "unknown ports": unknown(*PORTS),
            "unknown stevedores": unknown("stevedorenames"),
            "unknown cargo": unknown("cargo"),
            LOGGED: among(coming, history),
        }
    )
    doubts = coming.reindex(columns=["doubt"])["doubt"].astype("str").fillna("")
    rows = zip(reasons.to_numpy(), doubts, strict=True)
    texts = ["; ".join(filter(None, [*reasons.columns[row], doubt])) for row, doubt in rows]
    return pd.Series(texts, coming.index, "str")
