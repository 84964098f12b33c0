"""From rarities to episodes, and which of those are findings.

Here an episode's `first` and `last` are positions among the dates, and `members` among the units.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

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
NEIGHBOUR_CAP, NEIGHBOUR_AUTOCORRELATION = 2.5, 0.1  # the cap is on each unit's score
_GROUP_GAP = 1e9  # keeps groups apart when units are placed on a line by their numbers


def find(scan: Scan, train_until: pd.Timestamp, params: AnomalyParams) -> pd.DataFrame:
    """Each episode once, at the scope that tells it best, with its totals and q-value."""
    settings, crowds = params.alerts, scan.crowds
    reported = ~np.isnan(scan.rarity.value)
    busy = reported.copy()
    busy[:, crowds.units] &= np.any([counts > 0 for counts in scan.counts.values()], axis=0)
    own = _episodes(scan, scan.rarity, busy, crowds.members)
    own["search"] = SCOPES[crowds.tiers[own["series"]]]
    table = pd.concat([own, *_among_neighbours(scan, params.model.neighbours)])
    table = with_totals(scan, table[table["peak_risk"] >= settings.monitor])

    current = scan.recent(settings.current_days)
    bands, q_value = np.where(current, 2, scan.dates > train_until), np.ones(len(table))
    tests = dict(zip(SHARES, (reported @ crowds.in_tier).T[[0, 1, 2, 0]], strict=True))
    weighted, weights = np.exp(-table["rarity"].to_numpy()), table["weight"].to_numpy()
    for (search, band), rows in table.groupby(["search", bands[table["last"]]]).indices.items():
        count = tests[search][bands == band].sum() / SHARES[search]
        q_value[rows] = q_values(weighted[rows], weights[rows], count)
    table = table.assign(q_value=q_value, finding=q_value <= settings.false_discovery_rate)

    table = pd.concat([table, with_totals(scan, _simultaneous(scan, table))], ignore_index=True)
    table = _with_late_reports(scan, _told_once(scan, _narrowed(scan, table)))
    return table.assign(current=current[table["last"]]).reset_index(drop=True)


def q_values(weighted: np.ndarray, weights: np.ndarray, tests: float) -> np.ndarray:
    """Benjamini and Hochberg's adjustment of the smallest p / weight among so many tests.

    The k-th smallest gains at most sqrt(k) from its weight, so size makes no finding of noise.

    >>> q_values(np.array([0.001]), np.array([9]), tests=30).round(2)
    array([0.27])
    """
    order, ranks = np.argsort(weighted, kind="stable"), np.arange(1, len(weighted) + 1)
    ranked = weighted[order] * np.maximum(weights[order] / np.sqrt(ranks), 1) * tests / ranks
    return np.minimum(np.minimum.accumulate(ranked[::-1])[::-1], 1)[np.argsort(order)]


def _episodes(scan: Scan, rarity: Rarities, heard: np.ndarray, members: np.ndarray) -> pd.DataFrame:
    """Rare runs of one series and sign, joined where they touch, with the view of the rarest."""
    is_rare = rarity.value > MEMBER_RARITY
    side, series, last = np.nonzero([(is_rare & (rarity.sign == sign)).T for sign in (-1, 1)])
    value, view = rarity.value[last, series].astype(float), rarity.view[last, series]
    first = np.maximum(last - rarity.length[last, series] + 1, 0)
    before, reports = np.roll(last, 1), heard.cumsum(axis=0, dtype=np.int32)
    between = reports[first, series] - heard[first, series] - reports[before, series]
    is_new = np.diff(2 * series + side, prepend=-1) != 0
    is_new |= (between > 0) | (first - before > LONGEST_GAP + 1)
    # An end at which the rarest view went the other way is another measure's episode.
    starts, episode, peaks = _peaks(is_new, value)
    told, agrees = view[peaks][episode], np.ones_like(is_new)
    other = np.flatnonzero(told != view)
    observed, expected = _sums(scan, told[other], members[series[other]], last[other], last[other])
    agrees[other] = (observed - expected) * rarity.sign[last, series][other] >= 0
    begins = np.minimum.reduceat(np.where(agrees, last, len(heard)), starts)[episode]
    is_own = (last >= begins) & (last <= np.maximum.reduceat(last * agrees, starts)[episode])
    starts, episode, peaks = _peaks(is_new | (is_own != np.roll(is_own, 1)), value)
    is_strong = value >= np.minimum(EDGE_SHARE * value[peaks], EDGE_RARITY)[episode]
    at = last[peaks], series[peaks]
    columns = {"series": at[1], "members": members[at[1]]}
    columns["first"] = np.minimum.reduceat(np.where(is_strong, first, len(heard)), starts)
    columns["last"] = np.maximum.reduceat(last * is_strong, starts)
    columns |= {name: getattr(rarity, name)[at] for name in ("sign", "view", "weight")}
    return pd.DataFrame(columns | {"rarity": value[peaks], "peak_risk": as_risk(value[peaks])})


def _peaks(is_new: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each episode starts, each period's episode, and where each episode is rarest."""
    starts, episode = np.flatnonzero(is_new), is_new.cumsum() - 1
    return starts, episode, np.lexsort((-value, episode))[starts]


def _among_neighbours(scan: Scan, count: int) -> Iterator[pd.DataFrame]:
    """Rises in the summed scores of each unit and its nearest, against the spread of such sums."""
    layout, places = scan.layout, scan.places
    north, east = np.radians(places[["latitude", "longitude"]].to_numpy(float)).T
    points = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    circles = _nearest(np.column_stack(points), count)
    if layout.numbered:  # those without a position take the nearest numbers in their group
        line = scan.crowds.groups * _GROUP_GAP + places[layout.unit].astype(float).to_numpy()
        circles = np.where(circles[:, :1] >= 0, circles, _nearest(line[:, None], count))
    circles = np.unique(np.sort(circles[(circles >= 0).all(axis=1)]), axis=0)
    members = np.fromiter(circles, object)
    for view in layout.totals if len(circles) else ():
        scores = scan.scores(view).clip(-NEIGHBOUR_CAP, NEIGHBOUR_CAP)
        terms = np.array([np.isfinite(scores), np.nan_to_num(scores)])
        heard, sums = reduce(np.add, (terms.take(units, axis=2) for units in circles.T))
        sums /= np.sqrt(np.where(heard > 2, heard, np.nan))
        squares, tested = np.nansum(sums**2, 1, float).cumsum(), (heard > 2).sum(axis=1).cumsum()
        spread = np.sqrt(np.maximum((squares + 1) / (tested + 1), 1), dtype=np.float32)
        value, length = runs(sums / spread[:, None], False, NEIGHBOUR_AUTOCORRELATION)
        value = np.where(sums > 0, value - np.log(len(layout.totals)), np.nan)
        ones, number = np.ones_like(length), list(scan.layout.views).index(view)
        rarity = Rarities(value, ones, ones, length, number * ones)
        yield _episodes(scan, rarity, heard > 2, members).assign(search="spread")


def _nearest(points: np.ndarray, count: int) -> np.ndarray:
    """Each point and its nearest others, padded with -1."""
    nearest = np.full((len(points), count + 1), -1)
    placed = np.flatnonzero(~np.isnan(points).any(axis=1))
    if len(placed) > 2 * count:
        from scipy.spatial import KDTree

        tree = KDTree(points[placed])
        found = tree.query(tree.data, count + 1, distance_upper_bound=_GROUP_GAP / 2)[1]
        nearest[placed] = np.append(placed, -1)[found]
    return nearest


def by_member(scan: Scan, episode: Any) -> np.ndarray:
    """Each member's observed and expected counts over an episode, in its view."""
    view, dates = list(scan.layout.views)[episode.view], slice(episode.first, episode.last + 1)
    return np.sum(scan.totals(view, (dates, episode.members)), axis=1)


def _sums(
    scan: Scan, views: np.ndarray, members: np.ndarray, first: np.ndarray, last: np.ndarray
) -> np.ndarray:
    """The observed and expected totals of many episodes at once."""
    owner = np.arange(len(first)).repeat(np.fromiter(map(len, members), int))
    lengths = (np.minimum(last + 1, len(scan.dates)) - first)[owner].clip(0)
    dates = np.arange(lengths.sum()) + (first[owner] - lengths.cumsum() + lengths).repeat(lengths)
    owner, units = owner.repeat(lengths), np.concatenate([owner[:0], *members]).repeat(lengths)
    totals, names, views = np.zeros((2, len(owner))), list(scan.layout.views), views[owner]
    for view in np.unique(views):
        at = np.flatnonzero(views == view)
        totals[:, at] = scan.totals(names[view], (dates[at], units[at]))
    return np.array([np.bincount(owner, each, len(first)) for each in totals], float)


def with_totals(scan: Scan, table: pd.DataFrame) -> pd.DataFrame:
    """With the sums over each episode's own periods, if those go its way."""
    spans = (table[name].to_numpy() for name in ("view", "members", "first", "last"))
    observed, expected = _sums(scan, *spans)
    table = table.reset_index(drop=True).assign(observed=observed, expected=expected)
    return table[np.sign(observed - expected) == table["sign"]]


def _is_many(count: Any, among: Any) -> Any:
    return count >= np.maximum(MANY, MANY_ROOTS * np.sqrt(among))


def _simultaneous(scan: Scan, table: pd.DataFrame) -> pd.DataFrame:
    """A finding for each crowd in which many units' findings begin together."""
    crowds, keys = scan.crowds, ["series", "sign", "first"]
    units = table[(table["search"] == "unit") & table["finding"]].sort_values("rarity")
    rows = pd.concat(units.assign(series=above[units["series"]]) for above in crowds.parents)
    ends = rows.groupby(keys)["last"]
    found = rows.assign(last=ends.transform("quantile", interpolation="higher"))
    found = found.assign(search=SCOPES[crowds.tiers[rows["series"]]])
    found["members"] = crowds.members[rows["series"]]
    is_many = _is_many(ends.transform("size"), [*map(len, found["members"])])
    return found[is_many].drop_duplicates(keys, keep="last")


def _narrowed(scan: Scan, table: pd.DataFrame) -> pd.DataFrame:
    """A move of the whole log that is nearly all in one of its groups is that group's."""
    for row in table[table["search"] == "all"].itertuples() if scan.crowds.groups.any() else ():
        observed, expected = (np.bincount(scan.crowds.parents[-1], n) for n in by_member(scan, row))
        shares = (observed - expected) / (row.observed - row.expected)
        group = shares.argmax()
        if shares[group] > EXPLAINED and expected[group] < EXPLAINED * row.expected:
            names = ["search", "series", "observed", "expected"]
            table.loc[row.Index, names] = "group", group, observed[group], expected[group]
            table.at[row.Index, "members"] = scan.crowds.members[group]
    return table


def _told_once(scan: Scan, table: pd.DataFrame) -> pd.DataFrame:
    """Without the episodes that a wider finding tells of, and wide ones that a few units explain.

    Wider findings come first. Of two as wide, the longer does.
    """
    names = "first", "last", "sign", "series", "finding", "view", "members"
    first, last, sign, series, finding, view, members = (table[name].to_numpy() for name in names)
    width = table["search"].map({"unit": 0, "spread": 1, "group": 2, "all": 3}).to_numpy(int)
    steepness = abs(np.log((table["observed"] + 0.5) / (table["expected"] + 0.5))).to_numpy()
    excess, kept = (table["observed"] - table["expected"]).to_numpy(), np.ones(len(table), bool)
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
        totals = by_member(scan, row)
        if _is_explained(row, np.subtract(*totals), found, groups):
            kept[row.Index] = False
            continue
        inside = np.array([*wide, *units] if row.finding else wide, int)
        shared = np.maximum(first[inside], row.first), np.minimum(last[inside], row.last)
        shares = np.subtract(*_sums(scan, view[inside], members[inside], *shared)) / excess[inside]
        told = (shares > 0.5) | (width[inside] == width[row.Index])
        narrower = finding[inside] & (width[inside] < width[row.Index])
        stands_out = _stands_out(row, totals, steepness[inside] * narrower)
        kept[inside[told & ~stands_out & (row.finding | ~finding[inside])]] = False
    return table[kept]


def _stands_out(crowd: Any, totals: np.ndarray, steepness: np.ndarray) -> np.ndarray:
    """Which log ratios are far steeper than the median member's or, if many are, the total's."""
    typical = np.median(np.divide(*(totals + 0.5))[totals[1] > 0])
    for ratio in (typical, (crowd.observed + 0.5) / (crowd.expected + 0.5)):
        bar = STANDS_OUT * abs(np.log(ratio))
        steeper = steepness > (min(bar, np.log(STANDS_OUT * ratio)) if ratio > 1 else bar)
        if not _is_many(steeper.sum(), len(crowd.members)):
            return steeper
    return np.zeros(len(steepness), bool)


def _is_explained(crowd: Any, excess: np.ndarray, units: np.ndarray, groups: list) -> bool:
    """Whether a few units' or groups' own findings hold most of a crowd's excess."""
    parts = [units if len(units) < MANY else units[:0]]
    if len(groups) < MANY and sum(map(len, groups)) < EXPLAINED * len(crowd.members):
        parts += groups
    return excess[np.isin(crowd.members, np.concatenate(parts))].sum() / excess.sum() >= EXPLAINED


def _with_late_reports(scan: Scan, table: pd.DataFrame) -> pd.DataFrame:
    """`made_up` is the period that made up a shortfall. Its surge is then no episode of its own."""
    names = "view", "members", "first", "last", "observed", "expected"
    at = np.flatnonzero((table["sign"] < 0) & (table["last"] - table["first"] < LONGEST_LATE))
    view, members, first, last, counted, due = (table[name].to_numpy()[at] for name in names)
    made_up = np.full(len(table), -1)
    for later in last + np.c_[LATE_WITHIN:0:-1]:
        observed, expected = _sums(scan, view, members, later, later)
        # Where late reports are the rule, the expected count has the backlog in it already.
        usual = np.minimum(expected, due / (last - first + 1))
        shares = [observed - expected, (observed - usual) * (counted == 0)] / (due - counted)
        matches = ((shares >= MADE_UP[0]) & (shares <= MADE_UP[1])).any(axis=0)
        made_up[at[matches]] = later[matches]
    keys = (table["series"] * 2 + (table["search"] == "spread")) * len(scan.dates)
    is_late = (keys + table["first"]).isin((keys + made_up)[made_up >= 0])
    is_late &= (table["sign"] > 0) & (table["first"] == table["last"])
    return table.assign(made_up=made_up)[~is_late]
