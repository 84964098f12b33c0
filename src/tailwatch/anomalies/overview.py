"""Small frames behind the page's tables and pictures."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.alerts import MEMBER_SEPARATOR, WITHIN_A_NAME, carried_names, counted
from tailwatch.anomalies.evaluate import volume_bands
from tailwatch.anomalies.layout import recent, sample
from tailwatch.anomalies.models.episodes import SHARES, with_totals
from tailwatch.anomalies.models.forecast import ExpectedCounts
from tailwatch.anomalies.models.noise import normal_score
from tailwatch.anomalies.models.scan import Scan, as_risk, rarest
from tailwatch.anomalies.params import Alerts
from tailwatch.anomalies.study import AnomalyStudy

PERIODS_BEFORE, PERIODS_AFTER = 35, 14
RISES, FALLS = np.geomspace(1.1, 100, 48), np.linspace(0.9, 0, 10)
LASTING = 5
ROWS_PER_BAND = 41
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
        scan, layout, scores = study.scan_, study.layout_, study.score()
        names = carried_names(study.scores_, study.alerts_)
        latest = study.scores_.groupby(layout.unit)[list(names)].last().rename(columns=names)
        labels = scan.places[layout.nested].astype("str").join(latest, on=layout.unit)
        daily = scores[["date", *layout.nested]]
        for view in layout.totals:
            counts, expected = ([pre + n for n in layout.views[view]] for pre in ("", "expected_"))
            daily[f"total_{view}"] = scores[counts].sum(axis=1, min_count=1)
            daily[f"expected_{view}"] = scores[expected].sum(axis=1, min_count=1)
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


def smallest_changes(scan: Scan, alerts: pd.DataFrame, settings: Alerts) -> pd.DataFrame:
    """Per family and volume: the factor that half of the recent rows would have needed.

    `spike` lasts one period, and `rise` and `drop` five. NaN means that no factor would do.
    """
    layout, dates, units = scan.layout, current(scan, settings), len(scan.places)
    tests = np.isfinite(scan.rarity.value[dates, :units]).sum() * len(layout.families)
    found = (alerts["finding"] & alerts["current"] & (alerts["scope"] == "unit")).sum()
    needed = np.log(max(tests, 1) / SHARES["unit"] / settings.false_discovery_rate / (found + 1))
    table = []
    for view in layout.totals:
        expected = scan.totals(view, (dates, slice(None)))[1]
        day, unit = np.nonzero(expected)
        typical = pd.Series(expected[day, unit]).groupby(unit).transform("mean")
        for volume, band in typical.groupby(volume_bands(typical)):
            some = sample(band.index.to_numpy(), ROWS_PER_BAND, seed=0)
            at = dates.start + day[some], unit[some]
            factors = []
            for tried in (RISES, FALLS):
                rarity, weight = _rarity_if(scan, view, at, tried)
                gain = np.log(np.maximum(weight / np.sqrt(found + 1), 1))
                seen = (rarity - gain >= needed) & (as_risk(rarity) >= settings.monitor)
                enough = seen.mean(axis=2) >= 0.5
                factors.append([next(iter(tried[row]), np.nan) for row in enough[[0, -1]]])
            table.append((view, volume, len(set(unit[band.index])), *factors[0], factors[1][1]))
    columns = ["view", "volume", "units", "spike", "rise", "drop"]
    return pd.DataFrame(table, columns=columns).round(1)


def _rarity_if(scan: Scan, view: str, at: tuple, factors: np.ndarray) -> np.ndarray:
    """Rarities and weights (periods, factors, cells) of counts so many times those expected."""
    measures = scan.layout.views[view]
    counts, forecasts = {}, {}
    for name in measures:
        part = scan.forecasts[name]
        mean, dispersion, history = (
            np.tile(values[at].astype(float), (LASTING, len(factors)))
            for values in (part.mean, part.dispersion, part.history)
        )
        counts[name] = mean * factors.repeat(len(at[0]))
        score = normal_score(counts[name], mean, dispersion, history)
        lagged, silent = np.tile(part.autocorrelation[-1], (LASTING, 1)), np.zeros(mean.shape, bool)
        forecasts[name] = ExpectedCounts(mean, score, silent, mean, dispersion, history, lagged)
    layout = replace(scan.layout, families={view: measures})
    rarity = rarest(layout, counts, forecasts, np.zeros(len(factors) * len(at[0]), int))
    return np.reshape([rarity.value, rarity.weight], (2, LASTING, len(factors), -1))
