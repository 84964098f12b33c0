"""Small frames behind the page's tables and pictures."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.alerts import counted
from tailwatch.anomalies.models.episodes import with_totals
from tailwatch.anomalies.study import AnomalyStudy

PERIODS_BEFORE, PERIODS_AFTER = 35, 14
_OF_WIDER = "first_date last_date view direction current finding headline new dismissed review"
_ON_WIDER = " It was part of a wider move, of which only this page's counts are given."


@dataclass(frozen=True, repr=False)
class Selection:
    """All units, or some of them, with no name or figure of any other.

    `labels` has a row for each, under its position in the scan, and `daily` its totals by date.
    `alerts` and `episodes` are their rows of the list, and share an index.
    """

    study: AnomalyStudy
    labels: pd.DataFrame
    carried: list[str]
    daily: pd.DataFrame
    episodes: pd.DataFrame
    alerts: pd.DataFrame

    @classmethod
    def of(cls, study: AnomalyStudy, alerts: pd.DataFrame) -> Self:
        layout, scores, days = study.layout_, study.scores_, study.dataset_.frame
        latest = days.groupby(layout.unit)[[*study.carried_]].last().rename(columns=study.carried_)
        labels = study.scan_.places[layout.nested].astype("str").join(latest, on=layout.unit)
        sums = {
            f"{kind}_{view}": scores[[prefix + n for n in measures]].sum(axis=1, min_count=1)
            for view, measures in zip(layout.totals, layout.families.values(), strict=True)
            for kind, prefix in (("total", ""), ("expected", "expected_"))
        }
        daily = scores[["date", *layout.nested]].join(pd.DataFrame(sums))
        return cls(study, labels, list(latest), daily, study.episodes_, alerts)

    def part(self, labels: pd.DataFrame) -> Self:
        """The units that have these `labels`, with their own share of any wider finding."""
        scan, layout, unit = self.study.scan_, self.study.layout_, self.study.layout_.unit
        share = self.episodes["members"].explode().isin(labels.index).groupby(level=0).mean()
        # An earlier carried value may name another part.
        alerts = self.alerts[share == 1].drop(columns=self.carried)
        alerts = alerts.join(labels.set_index(unit)[self.carried], on=unit)
        own = self.episodes[self.episodes["finding"] & (share > 0) & (share < 1)]
        own = own.assign(members=[np.intersect1d(each, labels.index) for each in own["members"]])
        own = with_totals(scan, own.reset_index()).set_index("index")
        wider = self.alerts.loc[own.index, _OF_WIDER.split()].join(own[["observed", "expected"]])
        wider[[unit, "scope"]] = f"This page's {layout.word('units')}", "all"
        wider["reason"] = pd.array([sentence + _ON_WIDER for sentence in counted(scan, own)], "str")
        return replace(
            self,
            labels=labels,
            daily=self.daily[self.daily[unit].isin(labels[unit])],
            episodes=pd.concat([self.episodes[share == 1], own]).sort_index(),
            alerts=pd.concat([alerts, wider]).sort_index(),
        )

    def totals(self, area: str, since: pd.Timestamp) -> pd.DataFrame:
        """For each unit, group or region: its findings, and its counts since a date."""
        nested, found = self.study.layout_.nested, self.alerts[self.alerts["finding"]]
        counts, now = self.daily.filter(regex="^total_"), found[found["headline"]]
        sums = {
            "n_current": now.groupby(area).size(),
            "n_earlier": found[~found["current"]].groupby(area).size(),
            "excess": now["excess"].abs().groupby(now[area]).sum(),
            **counts[self.daily["date"] >= since].groupby(self.daily[area]).sum(),
        }
        last = self.daily["date"][counts.notna().any(axis=1)].groupby(self.daily[area]).max()
        rows = self.labels.groupby(nested[nested.index(area) :], dropna=False).size()
        rows = self.labels if area == nested[0] else rows.reset_index(name="units")
        rows = rows.dropna(subset=area).assign(_owner=lambda rows: rows[area])
        rows = rows.join(pd.DataFrame(sums | {"last_count": last}), on=area)
        rows = rows.fillna(dict.fromkeys(sums, 0))
        return rows.sort_values(["excess", "n_earlier"], ascending=False, kind="stable")

    def histories(self, area: str) -> pd.DataFrame:
        sums = self.daily.groupby([area, "date"]).sum(min_count=1, numeric_only=True)
        return sums.mask(sums >= 10, sums.round()).reset_index().astype({area: "str"})

    def within(self, area: str) -> pd.DataFrame:
        """The episodes that name each unit; or those of each area, with its units' findings."""
        rows = self.alerts.sort_values("last_date", ascending=False, kind="stable")
        if area != self.study.layout_.unit:
            return rows.assign(_owner=rows[area]).query("finding or scope != 'unit'")
        named = self.episodes.loc[rows.index, "named"].explode()
        return rows.loc[named.index].assign(_owner=self.labels[area].reindex(named).array)

    def courses(self, index: pd.Index) -> pd.DataFrame:
        """Observed and expected counts by date around these episodes, numbered in `alert`."""
        scan, views, parts = self.study.scan_, list(self.study.layout_.views), [np.empty((4, 0))]
        for row in self.episodes.loc[index].itertuples():
            dates = slice(max(row.first - PERIODS_BEFORE, 0), row.last + PERIODS_AFTER + 1)
            sums = np.sum(scan.totals(views[row.view], (dates, row.members)), axis=2)
            at = np.flatnonzero(sums.sum(axis=0))
            parts.append(np.array([np.full(len(at), row.Index), dates.start + at, *sums[:, at]]))
        alert, date, observed, expected = np.hstack(parts)
        columns = {"alert": alert.astype(int), "date": scan.dates[date.astype(int)]}
        return pd.DataFrame({**columns, "observed": observed, "expected": expected})
