"""From one cycle to the next: what is new or dismissed, and how earlier forecasts turned out.

A list is named for the log's last day, and the expected calls change more often than the log. So
one issued file holds every `edition` of the list that was forecast from that log.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.cargo.calls import deadweight, labels, tonnes
from tailwatch.cargo.checks import LOGGED
from tailwatch.cargo.params import TARGETS
from tailwatch.cycles import Cycle, Tracker
from tailwatch.tables import Dataset

# Judgements. A logged call is the one that was forecast if their ETAs are within half the ship's
# median time between calls, clipped to these limits. After the first, a call is overdue.
SLIP_LIMITS = (pd.Timedelta(days=10), pd.Timedelta(days=30))
_DAY, _SECOND = pd.Timedelta(days=1), pd.Timedelta(seconds=1)
_FIGURES = ["probability", "prediction", "low", "high", "expected", "naive"]
_LIST = ["issued", "edition"]


class CargoTracker(Tracker):
    kept = {  # noqa: RUF012
        "row": "int",
        **dict.fromkeys(["target", "vessel", "vesselid", "caveat"], "str"),
        **dict.fromkeys(["eta", "arrives_after"], "M8[s]"),
        **dict.fromkeys([*_FIGURES, "vesseldwt"], "float"),
        "dismissed": "bool",
        "edition": "Int64",
    }

    def __init__(self, cycle: Cycle, forecast: pd.DataFrame, log: Dataset) -> None:
        super().__init__(cycle)
        self.forecast, self.visits = forecast, _visits(log)

    def to_issue(self) -> pd.DataFrame | None:
        """This list, after the earlier editions. It replaces one whose calls it all repeats."""
        if self.listed.empty:
            return None
        # A ship's calls that are in the log by now cannot be the one that is forecast.
        latest = self.listed["vessel"].map(self.visits.groupby("vessel")["logged"].max().to_dict())
        now = self.listed.assign(arrives_after=latest.astype("M8[s]").fillna(pd.Timestamp(0)))
        before = self.cycle.issued_today(dict(now.dtypes) | self.kept).fillna({"edition": 1})
        calls = [pd.MultiIndex.from_frame(rows[["vessel", "eta"]]) for rows in (before, now)]
        left = before["edition"][~calls[0].isin(calls[1])]
        before = before[before["edition"].isin(left)].assign(headline=False, new=False)
        return pd.concat([before, now.assign(edition=max(left, default=0) + 1)], ignore_index=True)

    def _mark(self) -> pd.DataFrame:
        """A call's discharge and load share their marks."""
        rows = self.forecast.assign(vessel=_vessel(self.forecast))
        calls = rows.assign(expected=rows.groupby("row")["expected"].transform("sum"))
        marks = self.cycle.mark(calls.drop_duplicates("row"), key="vessel", stake="expected")
        return rows.join(marks.set_index("row").drop(columns=rows.columns.drop("row")), on="row")

    def _outcomes(self, issued: pd.DataFrame) -> pd.DataFrame:
        """Each forecast's `outcome` (arrived, unknown, never came or not yet) and `actual`."""
        rows = issued[~issued["caveat"].fillna("").str.contains(LOGGED)].fillna({"edition": 1})
        rows["due"] = rows["eta"].fillna(rows["issued"])
        # Lists from 0.2.0 do not say which of the ship's calls were in the log.
        guess = np.minimum(rows["issued"] + _DAY - _SECOND, rows["due"] - _DAY)
        rows["arrives_after"] = rows["arrives_after"].fillna(guess)
        visit = _match(rows[~rows["dismissed"]], self.visits)
        rows = rows.merge(visit, "left", on=[*_LIST, "row"], validate="m:1")
        found = self.visits.reindex(rows["visit"]).set_axis(rows.index)
        rows["actual"] = found["discharge"].where(rows["target"] == "discharge", found["load"])

        arrived, (first, last) = found["logged"].notna(), self.visits["logged"].agg(["min", "max"])
        overdue = rows["due"] + SLIP_LIMITS[0] < last
        names = self.visits[["vesselid", "vesseldwt"]].dropna(axis="columns", how="all").columns
        unknown = arrived | (rows["due"] < first) | (overdue & rows[names].isna().all(axis=1))
        cases = [rows["actual"].notna(), unknown, overdue]
        rows["outcome"] = np.select(cases, ["arrived", "unknown", "never came"], "not yet")

        # The same forecast of the same call counts once, however many editions gave it.
        call = found["logged"].fillna(rows["due"])
        same = rows.groupby(["issued", "vessel", "target", "prediction", call], dropna=False)
        counted = (rows["edition"] == same["edition"].transform("max")) & ~rows["dismissed"]
        was_logged = ~arrived & ((rows["due"] - rows["arrives_after"]).abs() < _DAY)
        columns = ["issued", "row", "target", "vessel", "eta", *_FIGURES, "outcome", "actual"]
        return rows.loc[counted & ~was_logged, [*columns, "edition"]]


def summary(record: pd.DataFrame, by: Sequence[str] = ("issued", "target")) -> pd.DataFrame:
    """Over the calls that arrived: tonnes expected and moved, and the misses on their cargoes."""
    cargo = record["actual"].where(record["actual"] > 0)
    rows = record.assign(
        calls=1,
        arrived=record["outcome"] == "arrived",
        cargoes=cargo.notna(),
        absent=record["outcome"] == "never came",
        unknown=record["outcome"] == "unknown",
        expected=record["expected"].where(record["actual"].notna()),
        held=cargo.between(record["low"], record["high"]),
        miss=(cargo - record["prediction"]).abs(),
        naive_miss=(cargo - record["naive"]).abs(),
    )
    sums = ["calls", "arrived", "cargoes", "absent", "unknown", "expected", "actual", "held"]
    how = dict.fromkeys(sums, "sum") | {"miss": "mean", "naive_miss": "mean"}
    return rows.groupby(list(by), as_index=False).agg(how)


def _vessel(calls: pd.DataFrame) -> pd.Series:
    """What tells a ship from one list to the next: its id, or else its deadweight."""
    ids, size = labels(calls, "vesselid"), labels(calls, "vesseldwt").str.removesuffix(".0")
    return ids.mask(ids == "", size + " dwt")


def _visits(log: Dataset) -> pd.DataFrame:
    """Every call that the log shows, with its tonnes. Those of a call set aside are unknown."""
    used = log.frame.assign(**{target: tonnes(log.frame, target) for target in TARGETS})
    aside = [rows.filter(["eta", "vesselid", "vesseldwt"]) for _, rows in log.tables["calls"].aside]
    calls = pd.concat([used, *aside], ignore_index=True).dropna(subset="eta")
    visits = calls[list(TARGETS)].assign(
        vessel=_vessel(calls),
        vesselid=calls.get("vesselid"),
        vesseldwt=deadweight(calls),
        logged=calls["eta"].astype("M8[s]"),
    )
    copies = visits.duplicated(["vessel", "logged"]) & (visits.index >= len(used))
    visits = visits[~copies].sort_values("logged", kind="stable")
    gap = visits.groupby("vessel")["logged"].diff().groupby(visits["vessel"]).transform("median")
    return visits.assign(most_slip=(gap / 2).fillna(SLIP_LIMITS[1]).clip(*SLIP_LIMITS))


def _match(forecasts: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
    """Within each list, its calls paired one to one with a `visit`, the nearest ETAs first."""
    calls = forecasts.drop_duplicates([*_LIST, "row"])
    calls = calls.assign(list=calls.groupby(_LIST).ngroup())
    # Only neighbouring periods are paired, or a ferry's pairs would grow with the square of time.
    own = calls[["list", "row", "vessel", "vesselid", "vesseldwt", "due", "arrives_after"]]
    own = pd.concat(own.assign(period=_period(own["due"]) + step) for step in (-1, 0, 1))
    visits = visits.assign(period=_period(visits["logged"]), visit=visits.index)
    named, by_size = own["vesselid"].notna(), own["vesseldwt"].notna()
    searches = [
        (own[named], visits, "vessel"),
        (own[by_size & ~named], visits, "vesseldwt"),
        (own[by_size & named], visits[visits["vesselid"].isna()], "vesseldwt"),
    ]
    wanted = ["period", "visit", "logged", "most_slip"]
    pairs = pd.concat(left.merge(right[[key, *wanted]]) for left, right, key in searches)
    pairs["slip"] = (pairs["logged"] - pairs["due"]).abs()
    since = (pairs["logged"] > pairs["arrives_after"]) | (pairs["logged"] == pairs["due"])
    pairs = pairs[since & (pairs["slip"] <= pairs["most_slip"])].sort_values("slip", kind="stable")
    found, taken = {}, set()
    for number, row, visit in pairs[["list", "row", "visit"]].to_numpy().tolist():
        if (number, row) not in found and (number, visit) not in taken:
            found[number, row] = visit
            taken.add((number, visit))
    keys = zip(calls["list"], calls["row"], strict=True)
    return calls[[*_LIST, "row"]].assign(visit=[found.get(key, np.nan) for key in keys])


def _period(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0)) // SLIP_LIMITS[1]
