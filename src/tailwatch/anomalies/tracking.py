"""Findings from one cycle to the next: what is new or dismissed, and how earlier ones went on."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.anomalies.alerts import MEMBER_SEPARATOR, crowd_name, member_names
from tailwatch.anomalies.load import UNGROUPED
from tailwatch.anomalies.models.scan import Scan
from tailwatch.anomalies.params import AnomalyParams
from tailwatch.cycles import Cycle, Tracker

SPAN = ("first_date", "last_date")
STILL_THERE = 0.5  # the share of its excess that a finding must keep on today's data; a judgement


class AlertTracker(Tracker):
    """The `alerts`, `listed` with marks; the headline is current findings not dismissed."""

    def __init__(
        self, params: AnomalyParams, scan: Scan, alerts: pd.DataFrame, folder: Path | None
    ) -> None:
        layout = scan.layout
        known = scan.places[layout.nested].astype("str")
        groups = [group for group in known[layout.group].unique() if group != UNGROUPED]
        crowds = [crowd_name(layout, group) for group in (None, *groups)]
        known = known if groups else known.drop(columns=layout.group)
        known = pd.concat([known, pd.DataFrame({layout.unit: crowds, "scope": "all"})])
        super().__init__(Cycle(params, scan.dates[-1], known, folder))
        self.scan, self.alerts, self.unit = scan, alerts, layout.unit
        texts = dict.fromkeys([*layout.nested[:2], "scope", "kind", "view", "members"], "str")
        self.kept = texts | dict.fromkeys(SPAN, "M8[s]") | {"excess": "float", "headline": bool}

    def to_issue(self) -> pd.DataFrame:
        return self.listed[self.listed["current"] & self.listed["finding"]]

    def _mark(self) -> pd.DataFrame:
        cycle, alerts = self.cycle, self.alerts
        named, stake = alerts[[*self.scan.layout.nested, "scope", *SPAN]], alerts["excess"].abs()
        eligible, named = alerts["current"] & alerts["finding"], named.assign(stake=stake)
        marked = cycle.mark(named, self.unit, stake="stake", eligible=eligible, span=SPAN)
        rows = alerts.assign(**marked.drop(columns="stake"))
        if cycle.previous is not None:  # a unit that was listed before can have a new episode too
            rows["new"] |= rows["headline"] & (rows["first_date"] > cycle.previous)
            cycle.changes.new = int(rows["new"].sum())
        cycle.unseen = list(rows.loc[rows["new" if cycle.previous else "headline"], self.unit])
        return rows

    def _outcomes(self, issued: pd.DataFrame) -> pd.DataFrame:
        """Each finding as first issued. `others_again`: the share of other units with one since."""
        scan, unit = self.scan, self.unit
        issued = issued[issued["headline"]].drop_duplicates([unit, "first_date"], ignore_index=True)
        names = pd.Index(scan.places[unit].astype("str"))
        latest = self.alerts[self.alerts["finding"]].groupby(unit)["last_date"].max()
        heard = pd.Series(scan.dates[scan.cells[0]]).groupby(scan.cells[1]).max().to_numpy()
        rows = issued.rename(columns={unit: "unit", scan.layout.group: "group"}).itertuples()
        issued["outcome"] = pd.array([self._outcome(row, latest, heard) for row in rows], "str")
        others = {
            when: (latest.reindex(names.difference(rows[unit])) > when).mean()
            for when, rows in issued.groupby("issued")
        }
        scope = issued["members"].isna().map({True: "unit", False: "group"})
        issued["scope"] = issued["scope"].fillna(scope)  # lists from 0.2.0 have none
        issued["others_again"] = issued["issued"].map(others).astype(float)
        return issued.drop(columns=["headline", "members", "view"])

    def _outcome(self, row: Any, latest: pd.Series, heard: np.ndarray) -> str:
        """`latest` is the end of each unit's last finding, and `heard` its last count's date."""
        scan, places = self.scan, self.scan.places
        if row.scope in ("all", "group") and row.kind != "spread":
            inside = (places[scan.layout.group] == row.group) | (row.scope == "all")
        else:
            listed = [] if pd.isna(row.members) else row.members.split(MEMBER_SEPARATOR)
            inside = member_names(scan).isin(listed) | (places[self.unit] == row.unit)
        at = scan.dates.slice_indexer(row.first_date, row.last_date), np.flatnonzero(inside)
        known = row.view in scan.layout.views and row.first_date >= scan.dates[0]
        observed, expected = np.sum(scan.totals(row.view, at), axis=(1, 2)) if known else (0, 0)
        if latest.get(row.unit, pd.NaT) > row.issued:
            return "again"
        if not expected:
            return "unchecked"
        if (observed - expected) * np.sign(row.excess) < STILL_THERE * abs(row.excess):
            return "withdrawn"
        return "ended" if (heard[inside] > row.issued).any() else "unheard"
