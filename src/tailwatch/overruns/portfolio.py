"""The portfolio as a whole: what its forecasts add up to, and the outside view of its past.

The outside view is reference-class forecasting: how far like projects had moved, years after their
first report. Slip is the stated completion date less the first one, in months, and growth is the
cost over the first one, less 1. An earlier date or a cut counts against the rest.
"""

from collections.abc import Collection, Iterator
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from tailwatch.overruns.history import Past, Timeline, month_numbers, periods, ratio
from tailwatch.overruns.outcomes import AMOUNTS, CAPS, QUANTILES

LEVEL = 0.8  # of a total's range
# Judgements: until more is seen, a period's total is off by this share of its usual amount, and
# that counts as so many periods.
PRIOR_SPREAD, PRIOR_PERIODS = 0.3, 2
WEIGHTS = {"delay": "size", "growth": "cost"}
RECORD = ["periods", *(f"{name}_{n}" for name in WEIGHTS for n in ("rule", "variance"))]

ALL, COMPLETION = "All", "completion"
YEARS = {"1 year": 1, "2 years": 2, "3 years": 3, "5 years": 5, COMPLETION: np.nan}
FEWEST_PROJECTS, FEWEST_IN_SECTOR = 10, 30  # behind a figure; both are judgements
LEAST_GAIN = 0.02  # in pinball loss, for sectors to be used; a judgement
_KEYS, _FIGURES = ["measure", "after"], [*QUANTILES, "projects"]
_MEASURES, _LEVELS = ("slip", "growth"), np.array([*QUANTILES.values()])


def record(past: Past) -> dict[str, float]:
    """What followed each earlier report, over the whole portfolio, in `periods` of one horizon.

    The `rule` is the mean of those rates, and their `variance` is pooled with its prior. `cuts` are
    what the net change fell short of the rises.
    """
    history = past.history
    rows = history.outcomes.assign(size=history.panel["size"], cost=history.panel["cost"])
    rows = rows[past.known]
    months, projects = np.unique(rows["month"], return_counts=True)
    periods = 1 + float(np.ptp(months)) / history.horizon

    def mean(rates: np.ndarray) -> float:
        return float(ratio(np.nansum(projects * rates), projects @ ~np.isnan(rates)))

    found = {"periods": periods}
    for name, column in AMOUNTS.items():
        net = _rates(rows, name, np.minimum(_actual(rows, name), CAPS[name]))
        rule, rises = mean(net), mean(_rates(rows, name, rows[column].values.clip(0, CAPS[name])))
        # As if one more report had doubled: costs that have never moved still can.
        prior = (PRIOR_SPREAD * rises) ** 2 + 1 / (projects.sum() * projects.mean())
        squares = periods * mean((net - rule) ** 2) + PRIOR_PERIODS * prior
        found |= {f"{name}_rule": rule, f"{name}_cuts": rises - rule}
        found[f"{name}_variance"] = squares / (periods - 1 + PRIOR_PERIODS)
    return found


def _actual(rows: pd.DataFrame, name: str) -> pd.Series:
    return rows["net_growth"] if name == "growth" else np.maximum(rows["delay_months"], 0)


def _rates(rows: pd.DataFrame, name: str, amount: ArrayLike) -> np.ndarray:
    """The weighted mean of an amount in each month, from the first to the last."""
    month, weight = pd.factorize(rows["month"], sort=True)[0], rows[WEIGHTS[name]].to_numpy()
    weighted = weight * np.asarray(amount)
    given = ~np.isnan(weighted)
    return ratio(*(np.bincount(month, np.where(given, each, 0)) for each in (weighted, weight)))


def misses(rows: pd.DataFrame, name: str) -> np.ndarray:
    """By how much each month's total was too high, as a rate."""
    return _rates(rows, name, rows[f"{name}_total"] - np.minimum(_actual(rows, name), CAPS[name]))


def totals(rows: pd.DataFrame, by: pd.Series) -> pd.DataFrame:
    """For each group of one report: `growth` in money and `delay` in months, with their ranges.

    A net rise is shared by expected rises, so that a troubled group bears more; a net cut, evenly.
    Each project varies by itself. What that leaves of the past variance of the whole portfolio is
    common to all. The range is Student's, so it is wider after few periods.
    """
    sums = rows[["size", "cost"]].assign(projects=1).groupby(by).sum()
    reach = stdtrit(rows["periods"].max() - 1 + PRIOR_PERIODS, (1 + LEVEL) / 2)
    group = sums.index.get_indexer(by) + 1  # 0 takes the projects of no group
    found: dict[str, np.ndarray] = {}
    for name, column in WEIGHTS.items():
        weight = ratio(rows[column].fillna(0).to_numpy(), rows[column].sum())
        rises, sd, total = (weight * rows[f"{name}_{n}"].values for n in ("mean", "sd", "total"))
        parts = rises * max(total.sum(), 0) / (rises.sum() or 1)
        share, part, alone = (np.bincount(group, each)[1:] for each in (weight, parts, sd**2))
        mean = ratio(part, share) + total.sum() - parts.sum()
        common = max(rows[f"{name}_variance"].max() - sd @ sd, 0)
        margin = reach * np.sqrt(ratio(alone, share**2) + common)
        unit, least = (sums["cost"].to_numpy(), -1) if name == "growth" else (1, 0)
        ends = {"": mean, "_low": (mean - margin).clip(least), "_high": mean + margin}
        found |= {name + end: unit * rate for end, rate in ends.items()}
    return sums.join(pd.DataFrame(found, sums.index))


def by_group(projects: pd.DataFrame, only: Collection[str] | None = None) -> pd.DataFrame:
    """The whole portfolio, then each agency and each sector, with most at stake first.

    With `only`, these projects' part of it. Parts add up to the whole.
    """
    inside = projects["project_id"].isin(projects["project_id"] if only is None else only)
    labels = projects[["agency", "sector"]].dropna(axis=1, how="all").astype("str")
    parts = {}
    for name, by in {"portfolio": pd.Series("All", projects.index), **labels}.items():
        sums = totals(projects, by := by.fillna("Not given").where(inside))
        sums["expected_loss"] = projects["expected_loss"].groupby(by).sum(min_count=1)
        parts[name] = sums.sort_values(["expected_loss", "size"], ascending=False)
    return pd.concat(parts, names=["by", "group"]).reset_index()


def by_month(replayed: pd.DataFrame) -> pd.DataFrame:
    """Each month's totals beside the `_rule`'s and the `_actual` ones, for known outcomes."""
    rows = replayed[replayed["outcome"].notna()]
    parts = [totals(part, part["month"]) for _, part in rows.groupby("month")]
    sums = pd.concat(parts or [totals(rows, rows["month"])])
    for name in WEIGHTS:
        unit = sums["cost"] if name == "growth" else 1
        sums[f"{name}_rule"] = unit * rows.groupby("month")[f"{name}_rule"].max()
        sums[f"{name}_actual"] = unit * _rates(rows, name, _actual(rows, name))
    return sums.reset_index()


def outside_view(panel: pd.DataFrame) -> pd.DataFrame:
    """A row per class and horizon. A measure has sectors only if they won in the replay."""
    found = _classes(followed(panel))
    whole = found["reference_class"] == ALL
    if not whole.all():
        tested = replay(panel)
        sign = np.where(tested["classes"] == "all", 1 - LEAST_GAIN, -1)
        gain = (sign * tested["pinball"] * tested["projects"]).groupby(tested["measure"]).sum()
        found = found[whole | found["measure"].isin(gain.index[gain > 0])]
    view = found.pivot(index=["reference_class", "after"], columns="measure", values=_FIGURES)
    view.columns = [f"{measure}_{figure}" for figure, measure in view.columns]
    columns = [f"{measure}_{figure}" for measure in _MEASURES for figure in _FIGURES]
    view = view.reindex(columns=columns).astype(float).reset_index()
    view.insert(2, "years", view["after"].map(YEARS).astype(float))
    view = view.sort_values(["reference_class", "years"])
    view = view.sort_values("reference_class", key=lambda names: names != ALL, kind="stable")
    return view.astype({f"{name}_projects": "Int64" for name in _MEASURES}).reset_index(drop=True)


def for_proposals(view: pd.DataFrame, proposals: pd.DataFrame) -> pd.DataFrame:
    """A row per proposal and horizon, from its sector if that has figures, or else from all."""
    types = dict.fromkeys(["project_id", "name", "sector", "agency"], "str")
    types |= {"cost": "float", "completion": "M8[s]"}
    rows = proposals.reindex(columns=list(types)).astype(types)
    numbered = pd.Series([f"Proposal {row + 1}" for row in rows.index], rows.index, "str")
    rows["name"] = rows["name"].fillna(rows["project_id"]).fillna(numbered)
    rows["cost"] = rows["cost"].where(rows["cost"] > 0)
    horizons = pd.DataFrame(YEARS.items(), columns=["after", "years"])
    rows = rows.merge(horizons[horizons["after"].isin(["1 year", *view["after"]])], "cross")
    view = view.set_index(["reference_class", "after"])
    for measure in _MEASURES:
        figures = view.filter(like=measure).dropna(how="all")
        has_own = pd.MultiIndex.from_frame(rows[["sector", "after"]]).isin(figures.index)
        rows[f"{measure}_class"] = rows["sector"].where(has_own, ALL)
        rows = rows.join(figures, [f"{measure}_class", "after"])
    for level in QUANTILES:
        due = month_numbers(rows["completion"]) + rows[f"slip_{level}"].round()
        rows[f"cost_{level}"] = rows["cost"] * (1 + rows[f"growth_{level}"])
        rows[f"completion_{level}"] = periods(due)
    return rows.astype({"completion": "period[M]"})


def replay(panel: pd.DataFrame) -> pd.DataFrame:
    """The figures known halfway through the history, against the projects that came after.

    `classes` is "all" for one class, and "sector" for each project's sector where it had figures.
    """
    cut = (panel["month"].min() + (panel["month"].max() - panel["month"].min()) / 2).to_period("M")
    then = _classes(followed(panel[panel["month"] <= cut.start_time])).to_numpy()
    known: dict = {(measure, after, name): (p50, p80) for name, measure, after, p50, p80, _ in then}
    later, results = followed(panel).loc[lambda rows: rows["entered"] > cut.ordinal], []
    for key, rows in later.groupby(_KEYS, sort=False):
        whole, weights = known.get((*key, ALL), np.nan), _weights(rows)
        if np.isnan(whole).any() or np.isnan(_figures(rows, FEWEST_PROJECTS)).any():
            continue
        own = np.array([known.get((*key, sector), whole) for sector in rows["sector"]])
        own = np.where(np.isnan(own), whole, own)
        for classes, stated in (("all", whole), ("sector", own)):
            miss = rows[["value"]].to_numpy() - stated
            held = np.average(miss <= 0, axis=0, weights=weights)
            pinball = np.average((miss * (_LEVELS - (miss < 0))).mean(axis=1), weights=weights)
            results.append([*key, classes, cut, (weights > 0).sum(), *held, pinball])
    columns = [*_KEYS, "classes", "cut", "projects", "p50_held", "p80_held", "pinball"]
    return pd.DataFrame(results, columns=columns)


def followed(panel: pd.DataFrame) -> pd.DataFrame:
    """A row per project, measure and horizon, from the first report in which the project ran."""
    timeline, done = Timeline.of(panel), (panel["state"] == "completed").to_numpy()
    due = month_numbers(panel["completion"]).astype(float)
    reports = panel[["project_id", "month", "sector"]].assign(done=done, growth=panel["cost"])
    reports["slip"] = np.where(done, timeline.latest(due), due)
    begun = timeline.total(panel["state"] == "running") > 0
    reports = reports[begun & (panel["state"] != "blank")]
    reports = reports[~(reports["done"] & reports["done"].shift(fill_value=False))]
    end = timeline.month.max()
    parts = (_by_horizon(reports.dropna(subset=name), name, end) for name in _MEASURES)
    return pd.concat(chain(*parts), ignore_index=True)


def _by_horizon(reports: pd.DataFrame, measure: str, end: float) -> Iterator[pd.DataFrame]:
    """Each horizon's projects: those first seen so long ago. Between reports, values interpolate.

    One is `settled` if it finished or was watched to the horizon. Otherwise its value is so far.
    """
    timeline, values = Timeline.of(reports), reports[measure].to_numpy()
    first, month = timeline.starts, timeline.month.astype(int)
    last = timeline.last_row[first]
    watched, done = month[last] - month[first], reports["done"].to_numpy()[last]
    projects = reports[["project_id", "sector"]].iloc[last].astype("str").assign(measure=measure)
    for after, years in YEARS.items():
        seen, key = np.fmin(watched, 12 * years).astype(int), timeline.key
        value = np.interp(key[first] + seen, key, values) if len(first) else values
        if after == COMPLETION and measure == "slip":
            # Whatever date it states, a project ends after it was last seen running.
            finish = np.fmax(np.minimum(value, month[last]), timeline.previous(month)[last])
            value = np.where(done, finish, np.maximum(value, month[last]))
        change = value - values[first] if measure == "slip" else value / values[first] - 1
        found = projects.assign(after=after, entered=month[first], watched=seen)
        found = found.assign(settled=done | (seen == 12 * years), value=change.round(4))
        yield found[~(end - month[first] < 12 * years)]


def _classes(rows: pd.DataFrame) -> pd.DataFrame:
    """The figures of all projects and of each sector, by measure and horizon."""
    sizes = rows.groupby(["sector", *_KEYS])["value"].transform("size")
    sectors = rows[(sizes >= FEWEST_IN_SECTOR) & (rows["sector"] != ALL)]
    found = [
        [*key, *_figures(part, FEWEST_PROJECTS if key[0] == ALL else FEWEST_IN_SECTOR)]
        for key, part in pd.concat([rows.assign(sector=ALL), sectors]).groupby(["sector", *_KEYS])
    ]
    return pd.DataFrame(found, columns=["reference_class", *_KEYS, *_FIGURES]).dropna(subset="p50")


def _figures(rows: pd.DataFrame, fewest: int) -> list[float]:
    """P50, P80 and the projects behind them. P80 needs 80% of the weight settled, and P50 50%."""
    weights = _weights(rows)
    values = np.quantile(rows["value"].to_numpy(), _LEVELS, weights=weights, method="inverted_cdf")
    count, settled = (weights > 0).sum(), np.average(rows["settled"], weights=weights)
    return [*np.where((settled >= _LEVELS) & (count >= fewest), values, np.nan), count]


def _weights(rows: pd.DataFrame) -> np.ndarray:
    """Kaplan-Meier weights: an unsettled project passes its own to those watched for longer.

    The last `FEWEST_PROJECTS` keep theirs, settled or not, so that no one project stands for all.
    """
    watched = rows["watched"].to_numpy()
    longest = np.sort(watched)[-FEWEST_PROJECTS:].min()
    months = np.minimum(watched, longest)
    kept = rows["settled"].to_numpy() | (months == longest)
    passed, later = np.bincount(months, ~kept), len(rows) - np.cumsum(np.bincount(months))
    return kept * np.cumprod([1, *(1 + passed[:-1] / later[:-1])])[months]
