"""From rarities to episodes, and which of those are findings.

Here an episode's `first` and `last` are positions among the dates, and `members` among the units.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from tailwatch.anomalies.layout import recent
from tailwatch.anomalies.models.forecast import tiers_of
from tailwatch.anomalies.models.scan import LONGEST_RUN, Rarities, Scan, as_risk, runs
from tailwatch.anomalies.params import AnomalyParams

SCOPES = np.array(["unit", "group", "all"])
# All are judgements. Each search's share of the false discovery rate:
SHARES = {"unit": 0.7, "group": 0.05, "all": 0.2, "spread": 0.05}
MEMBER_RARITY = 2.5  # -log p from which a period belongs to an episode
EDGE_SHARE, EDGE_RARITY = 0.2, 5.0  # its ends have this share of its peak, or else this much
LONGEST_GAP = 3  # periods without a count, across which an episode goes on
# So many units' findings, and this many times the root of a crowd's size, are the crowd's.
MANY, MANY_ROOTS = 5, 1.3
EXPLAINED = 0.8  # the share of a crowd's excess that makes it a few units' or one group's
# A unit keeps its own finding at this many times the crowd's log ratio or, in a rise, its ratio.
STANDS_OUT = 2.5
# A shortfall is a late report if, within so many periods, one has such a share of it to spare.
LATE_WITHIN, MADE_UP, LONGEST_LATE = 3, (0.6, 1.5), 7
NEIGHBOUR_CAP = 2.5  # the most that one unit's score adds to its neighbourhood's
_GROUP_GAP = 1e9  # keeps groups apart when units are placed on a line by their numbers


def find(scan: Scan, train_until: pd.Timestamp, params: AnomalyParams) -> pd.DataFrame:
    """Each episode once, at the scope that tells it best, with its totals and q-value."""
    settings, groups = params.alerts, scan.groups
    tiers, rarity = tiers_of(groups), scan.rarity
    reported = ~np.isnan(rarity.value)
    busy = reported.copy()
    busy[:, tiers == 0] &= np.any([counts > 0 for counts in scan.counts.values()], axis=0)
    own = _episodes(rarity, busy)
    own["search"] = SCOPES[tiers[own["series"]]]
    everyone = np.arange(len(groups))
    crowds = [*pd.Series(everyone).groupby(groups).indices.values()][: (tiers == 1).sum()]
    members = [*everyone[:, None], *crowds, everyone]
    own["members"] = pd.Series([members[series] for series in own["series"]], dtype=object)
    table = pd.concat([own, _among_neighbours(scan, params.model.neighbours)], ignore_index=True)
    table["peak_risk"] = as_risk(table["rarity"].to_numpy(float))
    table = _with_silences_whole(scan, table[table["peak_risk"] >= settings.monitor])
    table = with_totals(scan, table)

    tests = {name: reported[:, tiers == tier].sum(axis=1) for tier, name in enumerate(SCOPES)}
    current = recent(scan.dates, scan.dates[-1], settings.current_days)
    bands = np.where(current, 2, scan.dates > train_until)
    table["q_value"] = 1.0
    for (search, band), rows in table.groupby([table["search"], bands[table["last"]]]):
        count = tests.get(search, tests["unit"])[bands == band].sum() / SHARES[search]
        weighted = np.exp(-rows["rarity"].to_numpy())
        table.loc[rows.index, "q_value"] = q_values(weighted, rows["weight"].to_numpy(), count)
    table["finding"] = table["q_value"] <= settings.false_discovery_rate

    together = with_totals(scan, _simultaneous(scan, table, members))
    table = _narrowed(scan, pd.concat([table, together], ignore_index=True), crowds)
    table = _with_late_reports(scan, _told_once(scan, table))
    return table.assign(current=current[table["last"]]).reset_index(drop=True)


def q_values(weighted: np.ndarray, weights: np.ndarray, tests: float) -> np.ndarray:
    """Benjamini and Hochberg's adjustment of the smallest p / weight among so many tests.

    The k-th smallest gains at most sqrt(k) from its weight, so size makes no finding of noise.

    >>> q_values(np.array([0.004, 0.001, 0.003]), np.ones(3), tests=30).round(2)
    array([0.04, 0.03, 0.04])
    >>> q_values(np.array([0.001]), np.array([9]), tests=30).round(2)
    array([0.27])
    """
    order, ranks = np.argsort(weighted, kind="stable"), np.arange(1, len(weighted) + 1)
    ranked = weighted[order] * np.maximum(weights[order] / np.sqrt(ranks), 1) * tests / ranks
    return np.minimum(np.minimum.accumulate(ranked[::-1])[::-1], 1)[np.argsort(order)]


def _episodes(rarity: Rarities, reported: np.ndarray) -> pd.DataFrame:
    """Rare runs of one series and sign, joined where they touch, with the view of the rarest."""
    series, last = np.nonzero((rarity.value > MEMBER_RARITY).T)
    at = last, series
    rows = pd.DataFrame({"series": series, "sign": rarity.sign[at], "last": last})
    rows = rows.assign(first=np.maximum(last - rarity.length[at] + 1, 0), view=rarity.view[at])
    rows = rows.assign(rarity=rarity.value[at].astype(float), weight=rarity.weight[at])
    rows = rows.sort_values(["sign", "series", "last"], ignore_index=True)
    series, first, last = (rows[name].to_numpy() for name in ("series", "first", "last"))
    before, reports = np.roll(last, 1), reported.cumsum(axis=0, dtype=np.int32)
    between = reports[first, series] - reported[first, series] - reports[before, series]
    is_new = (rows[["sign", "series"]].diff() != 0).any(axis=1)
    episodes = rows.groupby((is_new | (between > 0) | (first - before > LONGEST_GAP + 1)).cumsum())
    peaks = rows.loc[episodes["rarity"].idxmax()].reset_index(drop=True)
    least = np.minimum(EDGE_SHARE * episodes["rarity"].transform("max"), EDGE_RARITY)
    strong = rows[rows["rarity"] >= least].groupby(episodes.ngroup())
    return peaks.assign(first=strong["first"].min(), last=strong["last"].max())


def _with_silences_whole(scan: Scan, table: pd.DataFrame) -> pd.DataFrame:
    """A silence takes time to become rare, but starts with the first report that was due."""
    table, views = table.reset_index(drop=True), list(scan.layout.views.values())
    first = table["first"].to_numpy(copy=True)
    for row in table[(table["search"] == "unit") & (table["sign"] < 0)].itertuples():
        back = np.s_[row.first :: -1, row.series]
        parts = (scan.forecasts[name] for name in views[row.view])
        due = np.any([part.silent[back] & (part.expected[back] > 0) for part in parts], axis=0)
        first[row.Index] -= max(int(np.argmin(due)) - 1, 0)
    return table.assign(first=first)


def _among_neighbours(scan: Scan, count: int) -> pd.DataFrame | None:
    """Rises in the summed scores of each unit and its nearest, against the spread of such sums."""
    layout, places = scan.layout, scan.places
    north, east = np.radians(places[["latitude", "longitude"]].to_numpy(float)).T
    points = np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )
    circles = _nearest(points, count)
    if layout.numbered:  # those without a position take the nearest numbers in their group
        line = scan.groups * _GROUP_GAP + places[layout.unit].astype(float).to_numpy()
        circles = np.where(circles[:, :1] >= 0, circles, _nearest(line[:, None], count))
    circles = np.unique(np.sort(circles[(circles >= 0).all(axis=1)]), axis=0)
    owner = np.arange(len(circles)).repeat(count + 1)
    shape = len(places), len(circles)
    matrix = sparse.csr_array((np.ones(len(owner), np.float32), (circles.ravel(), owner)), shape)

    found = []
    for view in layout.totals if len(circles) else ():
        scores = np.clip(scan.scores(view)[:, : len(places)], -NEIGHBOUR_CAP, NEIGHBOUR_CAP)
        heard = ~np.isnan(scores) @ matrix
        sums = np.nan_to_num(scores) @ matrix / np.sqrt(np.where(heard > 2, heard, np.nan))
        variance = (np.nansum(sums**2, axis=1).cumsum() + 1) / (
            (heard > 2).sum(axis=1).cumsum() + 1
        )
        value, length = runs(sums / np.sqrt(np.maximum(variance, 1))[:, None], False, 0.1)
        value = np.where(sums > 0, value - np.log(len(layout.totals)), np.nan)
        number = np.full_like(length, list(layout.views).index(view))
        rows = _episodes(
            Rarities(value, np.ones_like(value), np.ones_like(length), length, number), heard > 2
        )
        members = pd.Series(list(circles[rows["series"]]), dtype=object)
        found.append(rows.assign(search="spread", members=members))
    return pd.concat(found) if found else None


def _nearest(points: np.ndarray, count: int) -> np.ndarray:
    """Each point and its nearest others, padded with -1."""
    nearest = np.full((len(points), count + 1), -1)
    placed = np.flatnonzero(~np.isnan(points).any(axis=1))
    if len(placed) > 2 * count:
        tree = KDTree(points[placed])
        found = tree.query(points[placed], count + 1, distance_upper_bound=_GROUP_GAP / 2)[1]
        nearest[placed] = np.append(placed, -1)[found]
    return nearest


def cells(scan: Scan, episode: Any, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
    """Observed and expected counts (dates, members) of an episode's view, between two dates."""
    view = list(scan.layout.views)[episode.view]
    return scan.totals(view, np.s_[max(first, 0) : last + 1, episode.members])


def with_totals(scan: Scan, table: pd.DataFrame) -> pd.DataFrame:
    """With the sums over each episode's own periods, if those go its way."""
    table = table.reset_index(drop=True)
    totals, is_unit = np.zeros((2, len(table))), table["search"] == "unit"
    for view, rows in table[is_unit].groupby("view"):
        lengths = (rows["last"] - rows["first"] + 1).to_numpy()
        owner = np.arange(len(rows)).repeat(lengths)
        dates = (
            np.arange(len(owner)) + (rows["first"].to_numpy() - lengths.cumsum() + lengths)[owner]
        )
        each = scan.totals(list(scan.layout.views)[view], (dates, rows["series"].to_numpy()[owner]))
        totals[:, rows.index] = [np.bincount(owner, values) for values in each]
    for row in table[~is_unit].itertuples():
        totals[:, row.Index] = np.sum(cells(scan, row, row.first, row.last), axis=(1, 2))
    table = table.assign(observed=totals[0], expected=totals[1])
    return table[np.sign(totals[0] - totals[1]) == table["sign"]]


def _is_many(count: Any, among: Any) -> Any:
    return count >= np.maximum(MANY, MANY_ROOTS * np.sqrt(among))


def _simultaneous(scan: Scan, table: pd.DataFrame, members: list[np.ndarray]) -> pd.DataFrame:
    """A finding for each crowd in which many units' findings begin together."""
    units = table[(table["search"] == "unit") & table["finding"]].sort_values("rarity")
    rows = [units.assign(search="all", series=len(members) - 1)]
    if scan.groups.any():
        groups = len(scan.places) + scan.groups[units["series"]]
        rows.append(units.assign(search="group", series=groups))
    crowds = pd.concat(rows).groupby(["series", "sign", "first"])
    found = crowds.last().assign(last=crowds["last"].quantile(interpolation="higher"))
    found = found.assign(count=crowds.size()).reset_index()
    found["members"] = pd.Series([members[series] for series in found["series"]], dtype=object)
    return found.loc[_is_many(found["count"], found["members"].map(len)), table.columns]


def _narrowed(scan: Scan, table: pd.DataFrame, crowds: list[np.ndarray]) -> pd.DataFrame:
    """A move of the whole log that is nearly all in one of its groups is that group's."""
    for row in table[table["search"] == "all"].itertuples() if crowds else ():
        observed, expected = (
            np.bincount(scan.groups, each.sum(axis=0))
            for each in cells(scan, row, row.first, row.last)
        )
        shares = (observed - expected) / (row.observed - row.expected)
        if (
            shares[group := shares.argmax()] > EXPLAINED
            and expected[group] < EXPLAINED * row.expected
        ):
            table.loc[row.Index, ["observed", "expected"]] = observed[group], expected[group]
            table.loc[row.Index, ["search", "series"]] = "group", len(scan.places) + group
            table.at[row.Index, "members"] = crowds[group]
    return table


def _told_once(scan: Scan, table: pd.DataFrame) -> pd.DataFrame:
    """Without the episodes that a wider finding tells of, and wide ones that a few units explain.

    Wider findings come first. Of two as wide, the longer does.
    """
    first, last, sign, series, finding = (
        table[name].to_numpy() for name in ("first", "last", "sign", "series", "finding")
    )
    width = table["search"].map({"unit": 0, "spread": 1, "group": 2, "all": 3}).to_numpy(int)
    steepness = abs(np.log((table["observed"] + 0.5) / (table["expected"] + 0.5))).to_numpy()
    members, kept = table["members"].to_numpy(), np.ones(len(table), bool)
    by_date = np.argsort(first, kind="stable")
    starts, reach = first[by_date], (last - first).max(initial=0)
    order = np.lexsort((-table["rarity"], (first - last) * (width > 1), -width, ~finding))
    for row in table.iloc[order[width[order] > 0]].itertuples():
        if not kept[row.Index]:
            continue
        near = by_date[slice(*np.searchsorted(starts, [row.first - reach, row.last + 1]))]
        near = near[kept[near] & (sign[near] == row.sign) & (last[near] >= row.first)]
        near = near[(width[near] <= width[row.Index]) & (near != row.Index)]
        is_member = np.zeros(len(scan.places), bool)
        is_member[row.members] = True
        units = near[width[near] == 0]
        units = units[is_member[series[units]]]
        found = np.unique(series[units[finding[units] & (first[units] > row.first - LONGEST_RUN)]])
        wide = [at for at in near[width[near] > 0] if is_member[members[at]].any()]
        groups = [members[at] for at in wide if finding[at] and width[at] < width[row.Index]]
        if _is_explained(scan, row, found, groups):
            kept[row.Index] = False
            continue
        inside = np.array([*wide, *units] if row.finding else wide, int)
        shared = np.minimum(last[inside], row.last) - np.maximum(first[inside], row.first) + 1
        told = (2 * shared > last[inside] - first[inside]) | (width[inside] == width[row.Index])
        narrower = finding[inside] & (width[inside] < width[row.Index])
        stands_out = _stands_out(scan, row, steepness[inside] * narrower)
        kept[inside[told & ~stands_out & (row.finding | ~finding[inside])]] = False
    return table[kept]


def _stands_out(scan: Scan, crowd: Any, steepness: np.ndarray) -> np.ndarray:
    """Which log ratios are far steeper than the median member's or, if many are, the total's."""
    observed, expected = np.sum(cells(scan, crowd, crowd.first, crowd.last), axis=1)
    typical = np.median(((observed + 0.5) / (expected + 0.5))[expected > 0])
    for ratio in (typical, (crowd.observed + 0.5) / (crowd.expected + 0.5)):
        bar = STANDS_OUT * abs(np.log(ratio))
        steeper = steepness > (min(bar, np.log(STANDS_OUT * ratio)) if ratio > 1 else bar)
        if not _is_many(steeper.sum(), len(crowd.members)):
            return steeper
    return np.zeros(len(steepness), bool)


def _is_explained(scan: Scan, crowd: Any, units: np.ndarray, groups: list[np.ndarray]) -> bool:
    """Whether a few units' or groups' own findings hold most of a crowd's excess."""
    parts = [units if len(units) < MANY else units[:0]]
    if len(groups) < MANY and sum(map(len, groups)) < EXPLAINED * len(crowd.members):
        parts += groups
    excess = np.subtract(*cells(scan, crowd, crowd.first, crowd.last)).sum(axis=0)
    return excess[np.isin(crowd.members, np.concatenate(parts))].sum() / excess.sum() >= EXPLAINED


def _with_late_reports(scan: Scan, table: pd.DataFrame) -> pd.DataFrame:
    """`made_up` is the period that made up a shortfall. Its surge is then no episode of its own."""
    table = table.assign(made_up=-1)
    falls = table[(table["sign"] < 0) & (table["last"] - table["first"] < LONGEST_LATE)]
    for row in falls.itertuples():
        observed, expected = (
            each.sum(axis=1) for each in cells(scan, row, row.last + 1, row.last + LATE_WITHIN)
        )
        # Where late reports are the rule, the expected count has the backlog in it already.
        usual = np.minimum(expected, row.expected / (row.last - row.first + 1))
        spare = np.array([observed - expected, (observed - usual) * (row.observed == 0)])
        shares = spare / (row.expected - row.observed)
        if (matches := ((shares >= MADE_UP[0]) & (shares <= MADE_UP[1])).any(axis=0)).any():
            table.loc[row.Index, "made_up"] = row.last + 1 + matches.argmax()
    keys = ["search", "series"]
    made_up = pd.MultiIndex.from_frame(table[[*keys, "made_up"]])
    is_late = pd.MultiIndex.from_frame(table[[*keys, "first"]]).isin(made_up)
    return table[~(is_late & (table["sign"] > 0) & (table["first"] == table["last"]))]
