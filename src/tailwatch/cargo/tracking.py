"""From one cycle to the next: what is new or dismissed, and how earlier forecasts turned out.

A list is named for the log's last day, and the expected calls change more often than the log. So
one issued file holds every `edition` of the list that was forecast from that log.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.cargo.calls import labels, tonnes
from tailwatch.cargo.features import LOGGED
from tailwatch.cargo.params import TARGETS
from tailwatch.cycles import Cycle, Tracker
from tailwatch.tables import Dataset

# Judgements. A logged call is the one that was forecast if their ETAs are within half the ship's
# median time between calls, clipped to these limits. After the first, a call is overdue.
SLIP_LIMITS = (pd.Timedelta(days=10), pd.Timedelta(days=30))
LEAST_POSTPONEMENT = pd.Timedelta(days=3)  # the lower limit, from one list to the next
_EPOCH, _DAY, _SECOND = pd.Timestamp(0), pd.Timedelta(days=1), pd.Timedelta(seconds=1)
_FIGURES = ["probability", "prediction", "low", "high", "expected", "naive"]
_LIST = ["issued", "edition"]


class CargoTracker(Tracker):
    """The `forecast`, `listed` with what is new since the last `cycle`, and a `track_record`."""

    kept = {  # noqa: RUF012
        "row": "int",
        **dict.fromkeys(["target", "vessel", "vesselid", "caveat"], "str"),
        **dict.fromkeys(["eta", "arrives_after", "issued_on"], "M8[s]"),
        **dict.fromkeys([*_FIGURES, "vesseldwt"], "float"),
        "dismissed": "bool",
        "edition": "Int64",
    }

    def __init__(self, cycle: Cycle, forecast: pd.DataFrame, log: Dataset) -> None:
        super().__init__(cycle)
        self.forecast, self.visits = forecast.assign(vessel=vessel_keys(forecast)), _visits(log)

    def to_issue(self) -> pd.DataFrame | None:
        """This list, after the earlier editions."""
        if self.listed.empty:
            return None
        # A ship's calls that are in the log by now cannot be the one that is forecast.
        latest = self.listed["vessel"].map(self.visits.groupby("vessel")["logged"].max().to_dict())
        now = self.listed.assign(arrives_after=latest.astype("M8[s]").fillna(_EPOCH))
        now["issued_on"] = _today()
        before = self._editions(dict(now.dtypes) | self.kept).assign(headline=False, new=False)
        edition = max(before["edition"], default=0) + 1
        return pd.concat([before, now.assign(edition=edition)], ignore_index=True)

    def _editions(self, types: Mapping[str, Any]) -> pd.DataFrame:
        """The earlier lists from this same log. A rerun on one day, of the same calls, is none."""
        rows = self.cycle.issued_today(types).fillna({"edition": 1, "issued_on": _today()})
        last = _last(rows, "edition")
        same = _calls(last).symmetric_difference(_calls(self.forecast), sort=False).empty
        return rows.drop(last.index) if same and (last["issued_on"] == _today()).all() else rows

    def _mark(self) -> pd.DataFrame:
        """A call's discharge and load share their marks."""
        rows, cycle = self.forecast, self.cycle
        calls = rows.assign(expected=rows.groupby("row")["expected"].transform("sum"))
        marks = cycle.mark(calls.drop_duplicates("row"), key="vessel", stake="expected")
        lists = [cycle.earlier(self.kept), self._editions(self.kept).assign(issued=cycle.date)]
        last = _last(_last(_dated(pd.concat(lists, ignore_index=True)), "issued"), "edition")
        if len(last):
            marks["new"], cycle.changes.gone = self._compare(marks, last[~last["dismissed"]])
            cycle.previous, cycle.changes.new = last["issued"].iloc[0], int(marks["new"].sum())
        cycle.unseen = list(_calls(marks[marks["new" if len(last) else "headline"]]))
        return rows.join(marks.set_index("row").drop(columns=rows.columns.drop("row")), on="row")

    def _compare(self, now: pd.DataFrame, last: pd.DataFrame) -> tuple[pd.Series, int]:
        """Which calls are new, and how many of the last list's have gone. An ETA may have moved."""
        last = last.drop_duplicates("row")
        waiting = last[_match(last, self.visits, SLIP_LIMITS[0])["visit"].isna()]
        gaps = self.visits.groupby("vessel")["gap"].first()
        waiting = waiting.join(gaps, "vessel").assign(logged=waiting["due"])
        now = _dated(now.assign(issued=self.cycle.date, edition=0, arrives_after=_EPOCH))
        same = _match(now, waiting, LEAST_POSTPONEMENT)["visit"]
        stayed = last.index.isin(same) | _calls(last).isin(_calls(now))
        return now["headline"] & same.isna() & ~_calls(now).isin(_calls(last)), int(sum(~stayed))

    def _outcomes(self, issued: pd.DataFrame) -> pd.DataFrame:
        """Each forecast's `outcome` (arrived, unknown, never came or not yet) and `actual`."""
        rows = _dated(issued[~issued["caveat"].fillna("").str.contains(LOGGED)])
        visit = _match(rows[~rows["dismissed"]], self.visits, SLIP_LIMITS[0])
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
    outcomes = {"arrived": "arrived", "absent": "never came", "unknown": "unknown"}
    sums = {"calls": 1} | {name: record["outcome"] == each for name, each in outcomes.items()}
    sums |= {"cargoes": cargo.notna(), "held": cargo.between(record["low"], record["high"])}
    sums |= {"expected": record["expected"].where(sums["arrived"]), "actual": record["actual"]}
    means = {"miss": abs(cargo - record["prediction"]), "naive_miss": abs(cargo - record["naive"])}
    how = dict.fromkeys(sums, "sum") | dict.fromkeys(means, "mean")
    return record.assign(**sums, **means).groupby(list(by), as_index=False).agg(how)


def vessel_keys(calls: pd.DataFrame) -> pd.Series:
    """What tells a ship from one list to the next: its id, or else its deadweight."""
    ids, size = labels(calls, "vesselid"), labels(calls, "vesseldwt").str.removesuffix(".0")
    return ids.mask(ids == "", size + " dwt")


def _today() -> pd.Timestamp:
    return pd.Timestamp.today().normalize()


def _last(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    return rows[rows[by] == rows[by].max()]


def _calls(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[["vessel", "eta"]])


def _dated(issued: pd.DataFrame) -> pd.DataFrame:
    """Issued rows with the time that each is `due`, and with what lists from 0.2.0 lack."""
    due = issued["eta"].fillna(issued["issued"])
    guess = np.minimum(issued["issued"] + _DAY - _SECOND, due - _DAY)
    return issued.fillna({"edition": 1, "arrives_after": guess}).assign(due=due)


def _visits(log: Dataset) -> pd.DataFrame:
    """Every call that the log shows, with its tonnes. Those of a call set aside are unknown."""
    used = log.frame.assign(**{target: tonnes(log.frame, target) for target in TARGETS})
    aside = [rows.filter(["eta", "vesselid", "vesseldwt"]) for _, rows in log.tables["calls"].aside]
    calls = pd.concat([used, *aside], ignore_index=True).dropna(subset="eta")
    visits = calls.reindex(columns=[*TARGETS, "vesselid", "vesseldwt"])
    visits = visits.assign(vessel=vessel_keys(calls), logged=calls["eta"].astype("M8[s]"))
    copies = visits.duplicated(["vessel", "logged"]) & (visits.index >= len(used))
    visits = visits[~copies].sort_values("logged", kind="stable")
    gap = visits.groupby("vessel")["logged"].diff().groupby(visits["vessel"]).transform("median")
    return visits.assign(gap=gap)


def _match(forecasts: pd.DataFrame, visits: pd.DataFrame, least: pd.Timedelta) -> pd.DataFrame:
    """Within each list, its calls paired one to one with a `visit`, the nearest ETAs first."""
    calls = forecasts.drop_duplicates([*_LIST, "row"])
    calls = calls.assign(list=calls.groupby(_LIST).ngroup())
    # Only neighbouring periods are paired, or a ferry's pairs would grow with the square of time.
    own = calls[["list", "row", "vessel", "vesselid", "vesseldwt", "due", "arrives_after"]]
    due, logged = ((t - _EPOCH) // SLIP_LIMITS[1] for t in (own["due"], visits["logged"]))
    own = pd.concat(own.assign(period=due + step) for step in (-1, 0, 1))
    most_slip = (visits["gap"] / 2).fillna(SLIP_LIMITS[1]).clip(least, SLIP_LIMITS[1])
    visits = visits.assign(period=logged, visit=visits.index, most=most_slip)
    named, by_size = own["vesselid"].notna(), own["vesseldwt"].notna()
    searches = [
        (own[named], visits, "vessel"),
        (own[by_size & ~named], visits, "vesseldwt"),
        (own[by_size & named], visits[visits["vesselid"].isna()], "vesseldwt"),
    ]
    wanted = ["period", "visit", "logged", "most"]
    pairs = pd.concat(left.merge(right[[key, *wanted]]) for left, right, key in searches)
    pairs["slip"] = (pairs["logged"] - pairs["due"]).abs()
    since = (pairs["logged"] > pairs["arrives_after"]) | (pairs["logged"] == pairs["due"])
    pairs = pairs[since & (pairs["slip"] <= pairs["most"])].sort_values("slip", kind="stable")
    found, taken = {}, set()
    for number, row, visit in pairs[["list", "row", "visit"]].to_numpy().tolist():
        if (number, row) not in found and (number, visit) not in taken:
            found[number, row] = visit
            taken.add((number, visit))
    keys = zip(calls["list"], calls["row"], strict=True)
    return calls[[*_LIST, "row"]].assign(visit=[found.get(key, np.nan) for key in keys])
