"""The result frames: every unit-day's verdict, and the list of episodes with their reasons."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.anomalies.load import PERIOD_DAYS, UNGROUPED, Layout, codes
from tailwatch.anomalies.models.episodes import by_member
from tailwatch.anomalies.models.reporting import BUSY
from tailwatch.anomalies.models.scan import Scan, as_risk
from tailwatch.anomalies.params import Alerts
from tailwatch.common import fmt

UNSCORED = "Not checked: there are too few earlier counts, or none that can be used."
MISSING = "A report was due, but none came."
MEMBER_SEPARATOR, WITHIN_A_NAME = "; ", ";\N{NO-BREAK SPACE}"
MOST_NAMED, MOST_LISTED = 3, 20  # of the units that moved most: in the reason, and in `members`
OFTEN = 4  # findings in a year
MOST_TIMES = 100  # a larger ratio says only that next to nothing was expected
YEAR, LEEWAY = 365, 7  # days
MOVERS = "The largest moves were in"


def level(risks: pd.Series, settings: Alerts) -> pd.Series:
    """Normal, Monitor or High Risk; each level includes its lower threshold."""
    edges = [-np.inf, settings.monitor, settings.high_risk, np.inf]
    return pd.cut(risks, edges, right=False, labels=["Normal", "Monitor", "High Risk"])


def verdicts(layout: Layout, days: pd.DataFrame, risks: Any, settings: Alerts) -> pd.DataFrame:
    """`risk`, `level` and `early_warning`: a rise in risk over some days, short of High Risk."""
    risks = pd.Series(risks, days.index)
    keys = layout.numbers(days["date"]) * len(days) + codes(days[layout.unit])
    periods_back = -(-settings.warning_days // PERIOD_DAYS[layout.period])  # rounded up
    earlier = pd.Index(keys).get_indexer(keys - periods_back * len(days))
    rise = (risks - np.append(risks, np.nan)[earlier]).round(6)
    warning = (rise > settings.warning_rise) & (risks < settings.high_risk)
    return pd.DataFrame({"risk": risks, "level": level(risks, settings), "early_warning": warning})


def scored(scan: Scan, days: pd.DataFrame, settings: Alerts) -> pd.DataFrame:
    """The days with their verdicts, their expected counts, and a reason where one is due.

    A report that was due but is missing gets a row too, whose index is past those of the days.
    """
    lacking = np.any([part.silent for part in scan.forecasts.values()], axis=0)
    lacking[scan.cells] = False
    layout, missing = scan.layout, np.nonzero(lacking)
    added = scan.places.loc[missing[1]].assign(date=scan.dates[missing[0]])
    rows, at = pd.concat([days, added], ignore_index=True), tuple(np.hstack([scan.cells, missing]))
    judged = verdicts(layout, rows, as_risk(scan.rarity.value[at].astype(float)), settings)
    is_due = (judged["level"] > "Normal") | judged["early_warning"]
    reasons = np.where(judged["risk"].isna(), UNSCORED, np.array(None))
    views = np.array(list(layout.views))[scan.rarity.view[at][is_due]]
    for view, due in judged[is_due].groupby(views):
        heading, totals = layout.heading(view), scan.totals(view, tuple(a[due.index] for a in at))
        reasons[due.index] = [against(heading, *pair) for pair in np.transpose(totals).tolist()]
    reasons[len(days) :] = MISSING
    judged = judged.assign(reason=pd.Categorical(reasons), surprise=judged["risk"])
    expected = {n: _rounded(f.expected[at], scan.scales[n]) for n, f in scan.forecasts.items()}
    rows = pd.concat([rows, judged, pd.DataFrame(expected).add_prefix("expected_")], axis=1)
    return rows.sort_values(layout.key, kind="stable") if len(added) else rows


def steps(scan: Scan, episodes: pd.DataFrame, unit: int) -> pd.DataFrame:
    """The frame of `AnomalyStudy.follow`."""
    at, rarity, place = np.s_[:, unit], scan.rarity, np.full(len(scan.dates), np.nan)
    for row in episodes.query("search == 'unit' and series == @unit")[::-1].itertuples():
        place[row.first : row.last + 1] = row.Index + 1
    dated = pd.DataFrame({"date": scan.dates, **scan.places.loc[unit, [scan.layout.unit]]})
    measures = pd.concat(
        dated.assign(
            measure=name,
            count=np.nan_to_num(scan.counts[name][at]) * scan.scales[name],
            expected=part.expected[at].astype(float) * scan.scales[name],
            adjusted=part.mean[at].astype(float),
            dispersion=part.dispersion[at].astype(float),
            score=part.score[at].astype(float),
            view=np.array(list(scan.layout.views))[rarity.view[at]],
            run=rarity.length[at],
            weight=rarity.weight[at].astype(float),
            rarity=rarity.value[at].astype(float),
            risk=lambda rows: as_risk(rows["rarity"]),
            place=place,
        )
        for name, part in scan.forecasts.items()
    )
    return measures.dropna(subset="score").sort_values("date", kind="stable", ignore_index=True)


def _rounded(values: Any, scale: float) -> Any:
    """To two decimals, or more for small amounts."""
    return np.round(values.astype(float), max(2, int(np.log10(scale)) + 1))


def listed(
    scan: Scan, episodes: pd.DataFrame, days: pd.DataFrame, settings: Alerts
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The episodes in the list's order, with the units that they have `named`; and the list.

    Current findings come first: the whole log's, then the others by excess times (1 - q),
    divided by a unit's number of like findings in the year before where those are frequent.
    """
    layout, search, scale = scan.layout, episodes["search"], max(scan.scales.values())
    is_fall, is_late = episodes["sign"] < 0, episodes["made_up"] >= 0
    kinds = [search == "spread", is_late, is_fall & (episodes["observed"] == 0), is_fall]
    expected = _rounded(episodes["expected"], scale)
    precedents = _precedents(scan, episodes, YEAR, 1)
    movers = pd.DataFrame(_movers(scan, episodes), columns=["named", "members", "sentence"])
    episodes = episodes.assign(expected=expected, precedents=precedents, named=movers["named"])
    table = _where(scan, episodes).assign(
        members=movers["members"].astype("str"),
        scope=search.replace("spread", "group"),
        kind=np.select(kinds, ["spread", "late", "silence", "drop"], "surge"),
        first_date=scan.dates[episodes["first"]],
        last_date=scan.dates[episodes["last"]],
        days=episodes["last"] - episodes["first"] + 1,
        peak_risk=episodes["peak_risk"],
        level=level(episodes["peak_risk"], settings),
        view=np.array(list(layout.views))[episodes["view"]],
        observed=episodes["observed"].round(10),
        expected=expected,
        excess=_rounded(episodes["observed"] - expected, scale),
        direction=np.where(is_fall, "drop", "surge"),
        units=episodes["members"].map(len).astype(int),
        **episodes[["current", "q_value", "finding"]],
        doubt=_doubts(scan, episodes, days),
    )
    told = counted(scan, episodes), table["doubt"].fillna(""), _remarks(scan, episodes)
    sentences = zip(*told, movers["sentence"], strict=True)
    table["reason"] = pd.array([" ".join(filter(None, each)) for each in sentences], "str")
    stake = table["excess"].abs() * (1 - table["q_value"]) * (table["finding"] & ~is_late)
    stake /= np.where((precedents >= OFTEN) & (search == "unit"), precedents, 1)
    leads = table["finding"] & (search == "all") & ~is_late
    order = np.lexsort((-episodes["rarity"], -stake, ~leads, ~table["finding"], ~table["current"]))
    return episodes.iloc[order].reset_index(drop=True), table.iloc[order].reset_index(drop=True)


def crowd_name(layout: Layout, group: Any = None) -> str:
    """What stands in the column of units for a group, or for the whole log."""
    return f"All {layout.word('units')}" if group is None else f"All of {group}"


def _where(scan: Scan, episodes: pd.DataFrame) -> pd.DataFrame:
    """Each episode's unit and areas."""
    layout, leaders = scan.layout, [named[0] for named in episodes["named"]]
    where = scan.places.loc[leaders, layout.nested].astype("str").reset_index(drop=True)
    of_group, of_all = episodes["search"] == "group", episodes["search"] == "all"
    where.loc[of_group, layout.unit] = crowd_name(layout, "") + where[layout.group]
    where.loc[of_all, layout.unit] = crowd_name(layout)
    where.loc[of_all & (where[layout.group] != UNGROUPED), layout.nested[1:]] = None
    return where


def _movers(scan: Scan, episodes: pd.DataFrame) -> Iterator[tuple[np.ndarray, str | None, str]]:
    """Each episode's units that moved most: by position, by name, and in a sentence."""
    layout, names = scan.layout, member_names(scan).to_numpy()
    for row in episodes.itertuples():
        if row.search == "unit":
            yield row.members, None, ""
            continue
        observed, expected = by_member(scan, row)
        moved = (observed - expected) * row.sign
        order = np.argsort(-moved, kind="stable")
        order = order if row.search == "spread" else order[moved[order] > 0][:MOST_LISTED]
        most = (
            f"{names[row.members[at]]} ({amount(observed[at])} against {amount(expected[at])})"
            for at in order[:MOST_NAMED]
        )
        units = ("neighbouring " if row.search == "spread" else "") + layout.word("units")
        way, silent = "more" if row.sign > 0 else "fewer", (expected[observed == 0] > BUSY).sum()
        checked, with_it = (expected > 0).sum(), (moved > 0).sum()
        sentence = f"Of {checked:,} {units} checked then, {with_it:,} counted {way} than expected"
        sentence += f"; {silent:,} reported nothing" if silent else ""
        named, sentence = row.members[order], f"{sentence}. {MOVERS} {fmt.listing(most)}."
        yield named, MEMBER_SEPARATOR.join(names[named]), sentence


def member_names(scan: Scan) -> pd.Series:
    """The units' names as `members` lists them, where none holds the separator."""
    return scan.places[scan.layout.unit].astype("str").str.replace(MEMBER_SEPARATOR, WITHIN_A_NAME)


def counted(scan: Scan, episodes: pd.DataFrame) -> list[str]:
    """Each episode's totals in words. Its length includes any periods that the log lacks."""
    layout, numbers = scan.layout, scan.layout.numbers(scan.dates)
    names = [layout.heading(view) for view in layout.views]
    lengths = numbers[episodes["last"]] - numbers[episodes["first"]] + 1
    spans = (f" over {length:,} {layout.period}s" if length > 1 else "" for length in lengths)
    rows = zip(episodes.itertuples(), spans, strict=True)
    return [against(names[row.view], row.observed, row.expected, span) for row, span in rows]


def against(name: str, observed: float, expected: float, span: str = "") -> str:
    """
    >>> against("Calls", 30, 7.5, " over 2 days")
    'Calls: 30 over 2 days against 7.5 expected (4.0 times as many).'
    """
    count = amount(observed) if observed else "none reported"
    counts = f"{name}: {count}{span} against {amount(expected)} expected"
    if not 0 < observed <= MOST_TIMES * expected:
        return f"{counts}."
    if round(ratio := observed / expected, 2) >= 2:
        return f"{counts} ({ratio:,.1f} times as many)."
    return f"{counts} ({fmt.percent(abs(ratio - 1))} {'more' if ratio >= 1 else 'fewer'})."


def amount(value: float) -> str:
    """
    >>> amount(1234.5), amount(7.0), amount(7.46), amount(0.0512)
    ('1,234', '7', '7.5', '0.051')
    """
    return f"{value:,.0f}" if value >= 10 or value % 1 == 0 else fmt.rounded(value, 2)


def _precedents(scan: Scan, episodes: pd.DataFrame, most: int, least: int) -> np.ndarray:
    """How many findings of each episode's series and sign began between so many days before it."""
    starts = (scan.dates[episodes["first"]] - scan.dates[0]).days.to_numpy()
    series = episodes.groupby(["search", "series", "sign"]).ngroup().to_numpy(int)
    keys = series * (most + 1 + np.max(starts, initial=0)) + starts
    found = np.sort(keys[episodes["finding"]])
    return np.searchsorted(found, keys - least, "right") - np.searchsorted(found, keys - most)


def _remarks(scan: Scan, episodes: pd.DataFrame) -> Iterator[str]:
    """Whether it was made up later, or has happened before."""
    last_year = _precedents(scan, episodes, YEAR + LEEWAY, YEAR - LEEWAY)
    for row, recurs in zip(episodes.itertuples(), last_year, strict=True):
        remarks = []
        if row.made_up >= 0:
            when = scan.layout.date(scan.dates[row.made_up])
            remarks.append(f"The shortfall was made up by {when}, so it may be a late report.")
        if row.precedents >= OFTEN:
            remarks.append(f"This happens often: {row.precedents} similar findings within a year.")
        elif recurs:
            remarks.append("There was a similar finding at the same time the year before.")
        yield " ".join(remarks)


def _doubts(scan: Scan, episodes: pd.DataFrame, days: pd.DataFrame) -> pd.Series:
    """The doubts that cleaning left on each episode's rows."""
    found = pd.Series(None, episodes.index, "str")
    if "doubt" not in days:
        return found
    numbers, doubts = pd.factorize(days["doubt"])
    grid = np.full((len(scan.dates), len(scan.places)), -1, np.int32)
    grid[scan.cells] = numbers
    for row in episodes.itertuples():
        inside = grid[row.first : row.last + 1, row.members]
        if inside.max() >= 0:
            found[row.Index] = " ".join(doubts[np.unique(inside[inside >= 0])[:MOST_NAMED]])
    return found


def with_carried(alerts: pd.DataFrame, days: pd.DataFrame, unit: str, names: dict) -> pd.DataFrame:
    """Each episode with the carried values that its unit last had by the episode's end."""
    ends = alerts[[unit, "last_date"]].sort_values("last_date")
    rows = days[["date", unit, *names]].astype({unit: "str"})
    found = pd.merge_asof(ends, rows, left_on="last_date", right_on="date", by=unit)
    return alerts.join(found[list(names)].set_axis(ends.index).rename(columns=names))
