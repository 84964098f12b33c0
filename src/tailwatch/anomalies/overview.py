"""Small frames behind the page's tables and pictures."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.alerts import MEMBER_SEPARATOR, WITHIN_A_NAME, carried_names, counted
from tailwatch.anomalies.layout import recent
from tailwatch.anomalies.models.episodes import with_totals
from tailwatch.anomalies.models.scan import Scan
from tailwatch.anomalies.params import Alerts
from tailwatch.anomalies.study import AnomalyStudy

PERIODS_BEFORE, PERIODS_AFTER = 35, 14
_OF_WIDER = "first_date last_date view direction current headline new dismissed review"


@dataclass(frozen=True, repr=False)
class Selection:
    """All units, or some of them, with no name or figure of any other.

    `labels` has a row for each, under its position in the scan, and `daily` its totals by date.
    `alerts` are the episodes that lie wholly among them. `wider` are the findings that reach
    beyond them, with their own figures. Both are indexed like `episodes`.
    """

    scan: Scan
    labels: pd.DataFrame
    carried: list[str]
    daily: pd.DataFrame
    episodes: pd.DataFrame
    alerts: pd.DataFrame
    wider: pd.DataFrame

    @classmethod
    def of(cls, study: AnomalyStudy, alerts: pd.DataFrame) -> Self:
        scan, layout, scores = study.scan_, study.layout_, study.scores_
        names, days = carried_names(scores, study.alerts_), study.dataset_.frame
        latest = days.groupby(layout.unit)[list(names)].last().rename(columns=names)
        labels = scan.places[layout.nested].astype("str").join(latest, on=layout.unit)
        sums = {
            f"{kind}_{view}": scores[[prefix + n for n in measures]].sum(axis=1, min_count=1)
            for view, measures in zip(layout.totals, layout.families.values(), strict=True)
            for kind, prefix in (("total", ""), ("expected", "expected_"))
        }
        daily = scores[["date", *layout.nested]].join(pd.DataFrame(sums))
        return cls(scan, labels, list(names.values()), daily, study.episodes_, alerts, alerts[:0])

    def part(self, labels: pd.DataFrame) -> Self:
        """The selection of the units that have these rows of `labels`."""
        unit, members = self.scan.layout.unit, self.episodes["members"].explode().astype(int)
        share = members.isin(labels.index).groupby(level=0).mean()
        # An earlier carried value may name another part.
        alerts = self.alerts[share == 1].drop(columns=self.carried)
        alerts = alerts.join(labels.set_index(unit)[self.carried], on=unit)
        own = self.episodes[self.episodes["finding"] & (share > 0) & (share < 1)]
        own = own.assign(members=[np.intersect1d(each, labels.index) for each in own["members"]])
        own = with_totals(self.scan, own.reset_index()).set_index("index")
        wider = self.alerts.loc[own.index, _OF_WIDER.split()].join(own[["observed", "expected"]])
        wider = wider.assign(reason=counted(self.scan, own), review_note=None)
        daily = self.daily[self.daily[unit].isin(labels[unit])]
        episodes = pd.concat([self.episodes[share == 1], own])
        return type(self)(self.scan, labels, self.carried, daily, episodes, alerts, wider)

    def totals(self, area: str, since: pd.Timestamp) -> pd.DataFrame:
        """For each unit, group or region: its findings, and its counts since a date."""
        nested, found = self.scan.layout.nested, self.alerts[self.alerts["finding"]]
        counts, now = self.daily.filter(regex="^total_"), found[found["headline"]]
        sums = {
            "n_current": now.groupby(area).size(),
            "n_earlier": found[~found["current"]].groupby(area).size(),
            "excess": now["excess"].abs().groupby(now[area]).sum(),
            **counts[self.daily["date"] >= since].groupby(self.daily[area]).sum(),
        }
        last = self.daily[counts.notna().any(axis=1)].groupby(area)["date"].max()
        rows = self.labels.groupby(nested[nested.index(area) :], dropna=False).size()
        rows = self.labels if area == nested[0] else rows.reset_index(name="units")
        rows = rows.join(pd.DataFrame(sums | {"last_count": last}), on=area).dropna(subset=area)
        rows = rows.fillna(dict.fromkeys(sums, 0)).assign(_owner=rows[area])
        return rows.sort_values(["excess", "n_earlier"], ascending=False, kind="stable")

    def histories(self, area: str) -> pd.DataFrame:
        sums = self.daily.groupby([area, "date"]).sum(min_count=1, numeric_only=True)
        return sums.mask(sums >= 10, sums.round()).reset_index().astype({area: "str"})

    def within(self, area: str) -> pd.DataFrame:
        """The episodes that name each unit; or those of each area, with its units' findings."""
        rows = self.alerts.sort_values("last_date", ascending=False, kind="stable")
        if area != self.scan.layout.unit:
            return rows.assign(_owner=rows[area]).query("finding or scope != 'unit'")
        named = rows["members"].str.split(MEMBER_SEPARATOR).explode().astype("str")
        named = named.str.replace(WITHIN_A_NAME, MEMBER_SEPARATOR).fillna(rows[area])
        return rows.loc[named.index].assign(_owner=named.array)

    def courses(self, index: pd.Index) -> pd.DataFrame:
        """Observed and expected counts by date around these episodes, numbered in `alert`."""
        views, parts = list(self.scan.layout.views), [np.empty((4, 0))]
        for row in self.episodes.loc[index].itertuples():
            dates = slice(max(row.first - PERIODS_BEFORE, 0), row.last + PERIODS_AFTER + 1)
            sums = np.sum(self.scan.totals(views[row.view], (dates, row.members)), axis=2)
            at = np.flatnonzero(sums.sum(axis=0))
            parts.append(np.array([np.full(len(at), row.Index), dates.start + at, *sums[:, at]]))
        alert, date, observed, expected = np.hstack(parts)
        columns = {"alert": alert.astype(int), "date": self.scan.dates[date.astype(int)]}
        return pd.DataFrame({**columns, "observed": observed, "expected": expected})


def current(scan: Scan, settings: Alerts) -> slice:
    """The positions of the current period's dates."""
    return slice(np.argmax(recent(scan.dates, scan.dates[-1], settings.current_days)), None)
