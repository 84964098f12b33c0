"""Reference-class forecasting: how far like projects had moved, years after their first report.

Slip is the stated completion date less the first one, in months. Growth is the cost over the first
one, less 1. Both are net: an earlier date or a cut counts against the rest.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailwatch.overruns.history import month_dates, month_numbers

ALL, COMPLETION = "All", "completion"
YEARS = {"1 year": 1, "2 years": 2, "3 years": 3, "5 years": 5, COMPLETION: np.nan}
LEVELS = {"p50": 0.5, "p80": 0.8}
FEWEST_PROJECTS, FEWEST_IN_SECTOR = 10, 30  # behind a figure; both are judgements
LEAST_GAIN = 0.02  # in pinball loss, for sectors to be used; a judgement
_KEYS, _FIGURES = ["measure", "after"], [*LEVELS, "projects"]
_COLUMNS = [f"{measure}_{figure}" for measure in ("slip", "growth") for figure in _FIGURES]


def build(panel: pd.DataFrame) -> pd.DataFrame:
    """A row per class and horizon. A measure has sectors only if they won in the replay."""
    tested = replay(panel)
    loss = (tested["pinball"] * tested["projects"]).groupby([tested["measure"], tested["classes"]])
    loss = loss.sum().unstack().reindex(columns=["all", "sector"])
    found = _classes(outcomes(panel))
    by_sector = found["measure"].isin(loss.index[loss["sector"] < (1 - LEAST_GAIN) * loss["all"]])
    found = found[(found["reference_class"] == ALL) | by_sector]
    view = found.pivot(index=["reference_class", "after"], columns="measure", values=_FIGURES)
    view.columns = [f"{measure}_{figure}" for figure, measure in view.columns]
    view = view.reindex(columns=_COLUMNS).astype(float).reset_index()
    view.insert(2, "years", view["after"].map(YEARS).astype(float))
    view = view.sort_values(["reference_class", "years"])
    view = view.sort_values("reference_class", key=lambda names: names != ALL, kind="stable")
    counts = {"slip_projects": "Int64", "growth_projects": "Int64"}
    return view.astype(counts).reset_index(drop=True)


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
    for measure in ("slip", "growth"):
        figures = view.filter(like=measure).dropna(how="all")
        has_own = pd.MultiIndex.from_frame(rows[["sector", "after"]]).isin(figures.index)
        rows[f"{measure}_class"] = rows["sector"].where(has_own, ALL)
        rows = rows.join(figures, [f"{measure}_class", "after"])
    for level in LEVELS:
        due = month_dates(month_numbers(rows["completion"]) + rows[f"slip_{level}"].round())
        rows[f"cost_{level}"] = rows["cost"] * (1 + rows[f"growth_{level}"])
        rows[f"completion_{level}"] = pd.PeriodIndex(due, freq="M")
    return rows.astype({"completion": "period[M]"})


def replay(panel: pd.DataFrame) -> pd.DataFrame:
    """The figures known halfway through the history, against the projects that came after.

    `classes` is "all" for one class, and "sector" for each project's sector where it had figures.
    """
    cut = (panel["month"].min() + (panel["month"].max() - panel["month"].min()) / 2).to_period("M")
    known = _classes(outcomes(panel[panel["month"] <= cut.start_time]))
    known = known.set_index([*_KEYS, "reference_class"])[list(LEVELS)]
    later, results = outcomes(panel).loc[lambda rows: rows["entered"] > cut.ordinal], []
    for (measure, after), rows in later.groupby(_KEYS, sort=False):
        whole = rows.assign(sector=ALL).join(known, [*_KEYS, "sector"])[list(LEVELS)]
        if whole.isna().any(axis=None) or _figures(rows, FEWEST_PROJECTS).isna().any():
            continue
        own, weights = rows.join(known, [*_KEYS, "sector"])[list(LEVELS)], _weights(rows)
        for classes, stated in {"all": whole, "sector": own.fillna(whole)}.items():
            miss, levels = stated.rsub(rows["value"], axis=0), np.array([*LEVELS.values()])
            held = np.average(miss <= 0, axis=0, weights=weights)
            pinball = np.average((miss * (levels - (miss < 0))).mean(axis=1), weights=weights)
            results.append([measure, after, classes, cut, (weights > 0).sum(), *held, pinball])
    columns = [*_KEYS, "classes", "cut", "projects", "p50_held", "p80_held", "pinball"]
    return pd.DataFrame(results, columns=columns)


def outcomes(panel: pd.DataFrame) -> pd.DataFrame:
    """A row per project, measure and horizon, from the first report in which the project ran."""
    begun = (panel["state"] == "running").groupby(panel["project_id"]).cummax()
    rows = panel.loc[begun & (panel["state"] != "blank"), ["project_id", "sector", "cost"]]
    done, month = panel["state"] == "completed", month_numbers(panel["month"])
    due = pd.Series(month_numbers(panel["completion"]), panel.index, float)
    due = due.mask(done, due.groupby(panel["project_id"]).ffill())
    rows = rows.join(pd.DataFrame({"done": done, "month": month.astype(int), "due": due}))
    rows = rows[~(rows["done"] & rows.groupby("project_id")["done"].shift(fill_value=False))]
    parts = (part for name in ("slip", "growth") for part in _followed(rows, name, month.max()))
    return pd.concat(parts, ignore_index=True).astype({"sector": "str"})


def _followed(reports: pd.DataFrame, measure: str, end: float) -> Iterator[pd.DataFrame]:
    """Each horizon's projects: those first seen so long ago. Between reports, values interpolate.

    One is `settled` if it finished or was watched to the horizon. Otherwise its value is so far.
    """
    column = "due" if measure == "slip" else "cost"
    rows = reports[reports[column].notna()]
    rows = rows.assign(earlier=rows.groupby("project_id")["month"].shift())
    first, last = (rows.drop_duplicates("project_id", keep=at) for at in ("first", "last"))
    start, entered = first[column].to_numpy(), first["month"].to_numpy()
    watched = last["month"] - entered
    projects = last[["project_id", "sector"]].assign(measure=measure, entered=entered)
    # One rising axis holds every project's months, so that one call interpolates them all.
    axis = (rows["project_id"].cat.codes.astype(np.int64) * 2**20 + rows["month"]).astype(float)
    for after, years in YEARS.items():
        if after == COMPLETION:
            # Whatever date it states, a project ends after it was last seen running.
            finish = last["due"].clip(last["earlier"], last["month"])
            value = finish.where(last["done"], last[["due", "month"]].max(axis=1))
            value = value if measure == "slip" else last["cost"]
            part = projects.assign(watched=watched, settled=last["done"])
        else:
            seen = np.minimum(watched, 12 * years)
            at = axis[first.index].to_numpy() + seen
            value = pd.Series(np.interp(at, axis, rows[column]) if len(rows) else [], last.index)
            part = projects.assign(watched=seen, settled=last["done"] | (seen == 12 * years))
            part = part[end - entered >= 12 * years]
        change = value - start if measure == "slip" else value / start - 1
        yield part.assign(after=after, value=change[part.index].astype(float).round(4))


def _classes(rows: pd.DataFrame) -> pd.DataFrame:
    """The figures of all projects and of each sector, by measure and horizon."""
    both = pd.concat([rows.assign(sector=ALL), rows[rows["sector"] != ALL]])
    found = [
        [*key, *_figures(part, FEWEST_PROJECTS if key[0] == ALL else FEWEST_IN_SECTOR)]
        for key, part in both.groupby(["sector", *_KEYS])
    ]
    return pd.DataFrame(found, columns=["reference_class", *_KEYS, *_FIGURES]).dropna(subset="p50")


def _figures(rows: pd.DataFrame, fewest: int) -> pd.Series:
    """P50, P80 and the projects behind them. P80 needs 80% of the weight settled, and P50 50%."""
    weights, levels = _weights(rows), np.array([*LEVELS.values()])
    values = np.quantile(rows["value"], levels, weights=weights, method="inverted_cdf")
    count = (weights > 0).sum()
    reached = (np.average(rows["settled"], weights=weights) >= levels) & (count >= fewest)
    return pd.Series([*np.where(reached, values, np.nan), count], _FIGURES)


def _weights(rows: pd.DataFrame) -> np.ndarray:
    """Kaplan-Meier weights: an unsettled project passes its own to those watched for longer.

    The last `FEWEST_PROJECTS` keep theirs, settled or not, so that no one project stands for all.
    """
    longest = rows["watched"].nlargest(FEWEST_PROJECTS).min()
    months = np.minimum(rows["watched"].to_numpy(), longest)
    kept = rows["settled"].to_numpy() | (months == longest)
    passed, later = np.bincount(months, ~kept), len(rows) - np.cumsum(np.bincount(months))
    return kept * np.cumprod([1, *(1 + passed[:-1] / later[:-1])])[months]
