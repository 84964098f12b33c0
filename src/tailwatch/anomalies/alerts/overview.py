"""Small frames that summarise the scores, for the page's tables and pictures."""

from itertools import pairwise

import numpy as np
import pandas as pd

from tailwatch.anomalies.alerts import reasons
from tailwatch.anomalies.alerts.listing import MEMBER_SEPARATOR, WITHIN_A_NAME
from tailwatch.anomalies.layout import PERIOD_DAYS, Layout, recent
from tailwatch.anomalies.models.fusion import is_alert
from tailwatch.anomalies.params import Alerts

VOLUMES = (3, 10, 30, 100, 1000)
PERIODS_BEFORE, PERIODS_AFTER = 35, 14


def volume_bands(typical: pd.Series) -> pd.Series:
    between = (f"{low:,} to {high:,}" for low, high in pairwise(VOLUMES))
    labels = [f"Under {VOLUMES[0]}", *between, f"{VOLUMES[-1]:,} or more"]
    return pd.cut(typical, [0, *VOLUMES, np.inf], right=False, labels=labels)


def current_rows(scores: pd.DataFrame, settings: Alerts) -> pd.DataFrame:
    return scores[recent(scores["date"], scores["date"].iloc[-1], settings.current_days)]


def members(layout: Layout, alerts: pd.DataFrame) -> pd.Series:
    """Each unit that an episode covers, under the episode's index."""
    listed = alerts["members"].astype(object).str.split(MEMBER_SEPARATOR, regex=False).explode()
    named = listed.astype("str").str.replace(WITHIN_A_NAME, MEMBER_SEPARATOR)
    return named.fillna(alerts[layout.unit].astype("str"))


def totals(
    layout: Layout, scores: pd.DataFrame, findings: pd.DataFrame, settings: Alerts, by: list[str]
) -> pd.DataFrame:
    """Per area: its units, those that reported lately, their counts, and its current findings."""
    rows = current_rows(scores, settings)
    counts = layout.summed(rows[layout.measures].to_numpy(float), layout.families.values())
    sums = pd.DataFrame(counts, rows.index, [f"total_{name}" for name in layout.totals])
    places = pd.DataFrame(index=layout.places(scores).set_index(by).index)
    table = pd.concat(
        [
            places.groupby(by, dropna=False).size().rename("units"),
            rows.groupby(by, dropna=False)[layout.unit].nunique().rename("reporting"),
            findings.groupby(by, dropna=False).size().rename("findings"),
            findings["excess"].abs().groupby([findings[n] for n in by], dropna=False).sum().round(),
            sums.groupby([rows[name] for name in by], dropna=False).sum(min_count=1),
        ],
        axis=1,
    ).fillna(dict.fromkeys(["reporting", "findings", "excess"], 0))
    return table.sort_values(["excess", "units"], ascending=False, kind="stable").reset_index()


def courses(layout: Layout, scores: pd.DataFrame, alerts: pd.DataFrame) -> pd.DataFrame:
    """Observed and expected counts by date around each episode, whose index is in `alert`."""
    covered, step = members(layout, alerts), np.timedelta64(PERIOD_DAYS[layout.period], "D")
    columns = ["date", layout.unit, *layout.measures, *(f"expected_{m}" for m in layout.measures)]
    rows = scores.loc[scores[layout.unit].isin(covered.unique()), columns]
    positions = rows.groupby(rows[layout.unit].astype(str)).indices
    calendar = pd.Index(scores["date"].unique())
    day, dates = calendar.get_indexer(rows["date"]), calendar.to_numpy()
    counts, views = np.array(reasons.in_views(layout, rows)), list(layout.views)
    parts = [(np.empty(0, int), dates[:0], np.empty(0), np.empty(0))]
    for alert, units in zip(alerts.itertuples(), _lists(covered, alerts.index), strict=True):
        at = np.concatenate([positions[unit] for unit in units])
        at = at[~np.isnan(counts[1, at, views.index(alert.view)])]
        observed, expected = (
            np.bincount(day[at], values[at, views.index(alert.view)], len(dates))
            for values in counts
        )
        first, last = alert.first_date.to_datetime64(), alert.last_date.to_datetime64()
        during = (dates >= first) & (dates <= last)
        if alert.kind == "silence":
            expected[during] = 1
        if alert.kind in ("silence", "spread"):  # these are set against another expectation
            expected[during] *= alert.expected / expected[during].sum()
        around = (dates >= first - PERIODS_BEFORE * step) & (dates <= last + PERIODS_AFTER * step)
        shown = around & (expected > 0)
        parts.append(
            (np.full(shown.sum(), alert.Index), dates[shown], observed[shown], expected[shown])
        )
    names = ["alert", "date", "observed", "expected"]
    return pd.DataFrame(
        dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))
    )


def early_warnings(
    layout: Layout, scores: pd.DataFrame, alerts: pd.DataFrame, settings: Alerts
) -> pd.DataFrame:
    """The highest recent early warning of each unit that has no current episode."""
    lately = recent(scores["date"], scores["date"].iloc[-1], settings.warning_days)
    rows = scores.loc[
        lately & scores["early_warning"], [*layout.key, layout.group, "risk", "rise", "reason"]
    ]
    rows = rows[~rows[layout.unit].isin(members(layout, alerts[alerts["current"]]))]
    ranked = rows.sort_values("risk", ascending=False, kind="stable")
    return ranked.drop_duplicates(layout.unit, ignore_index=True)


def alerts_after(layout: Layout, scores: pd.DataFrame) -> pd.Series:
    """By `early_warning`: how often a Normal row is followed by one at Monitor or above."""
    before = layout.previous_rows(scores)
    calm = (before >= 0) & (scores["level"] == "Normal").to_numpy()[before]
    return is_alert(scores)[calm].groupby(scores["early_warning"].to_numpy()[before][calm]).mean()


def _lists(values: pd.Series, index: pd.Index) -> list[np.ndarray]:
    sizes = values.groupby(level=0).size()[index].to_numpy()
    return np.split(values.to_numpy(), sizes.cumsum())[:-1]
