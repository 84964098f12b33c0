"""The user's own features, and how much of the future each one holds."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from tailwatch.base.additions import Feature, feature_values
from tailwatch.overruns.history import History
from tailwatch.overruns.history.timeline import month_numbers, ratio
from tailwatch.tables import OWN

# Rank correlations with what happened later. No honest sign of trouble reaches the second.
SUSPECT, HINDSIGHT = 0.6, 0.85
FEWEST_PROJECTS = 15
_KNOWN_THEN = ["months_to_deadline", "months_late", "cost_growth_so_far", "size"]


def build(panel: pd.DataFrame, added: Mapping[str, Feature]) -> pd.DataFrame:
    """Each as a number or a category. A date becomes the months from the report to it."""
    columns = {name: panel[name] for name in panel if name.startswith(OWN)}
    columns |= {OWN + name: feature_values(name, f, panel) for name, f in added.items()}
    return pd.DataFrame(
        {name: _typed(values, panel) for name, values in columns.items()}, panel.index
    )


def _typed(values: pd.Series, panel: pd.DataFrame) -> pd.Series:
    values = values.infer_objects()
    if values.dtype.kind == "M":
        return (values.dt.tz_localize(None) - panel["month"]) / pd.Timedelta(days=365.25 / 12)
    if values.dtype.kind == "m":
        return values.dt.total_seconds()
    if values.dtype.kind in "biuf":
        return values.astype(float).replace([np.inf, -np.inf], np.nan)
    return values.astype("category")


def hindsight(history: History) -> pd.Series:
    """For each own feature, how closely a project's first value foretells what came after.

    A column such as "total delay" or "final cost", filled in later and copied to every report,
    passes any test that deletes later rows. This is the strongest rank correlation with a later
    fact, beyond what the first report's own date and cost explain.
    """
    names = [name for name in history.features if name.startswith(OWN)]
    timeline, strengths = history.timeline, {}
    later = _later_facts(history) if names else pd.DataFrame()
    followed = history.outcomes["at_risk"].to_numpy() & ~np.isnan(
        timeline.following(timeline.month)
    )
    for name in names:
        values = history.features[name]
        given = np.flatnonzero(followed & (values.notna() | (values.dtype == "category")))
        rows = given[np.unique(timeline.group[given], return_index=True)[1]]
        then = history.features.iloc[rows][_KNOWN_THEN]
        strengths[name] = max(
            _partial_correlation(form, fact, then)
            for _, fact in later.iloc[rows].items()
            for form in _forms(values.iloc[rows], fact, then)
        )
    return pd.Series(strengths, dtype=float)


def _later_facts(history: History) -> pd.DataFrame:
    timeline, panel = history.timeline, history.panel
    last = np.repeat(timeline.starts + timeline.lengths - 1, timeline.lengths)
    due, cost = timeline.latest(month_numbers(panel["completion"])), panel["cost"].to_numpy()
    facts = {
        "completed": history.completed[last],
        "months_on": timeline.month[last] - timeline.month,
    }
    for when, rows in (("next", np.minimum(timeline.rows + 1, last)), ("last", last)):
        facts[f"{when}_delay"] = due[rows] - due
        facts[f"{when}_rise"], facts[f"{when}_growth"] = cost[rows] - cost, cost[rows] / cost
    facts["ever_late"], facts["ever_dearer"] = due[last] > due, cost[last] > cost
    window = history.outcomes[["outcome", "delay_months", "cost_growth"]]
    return window.assign(**facts).astype(float)


def _forms(values: pd.Series, fact: pd.Series, then: pd.DataFrame) -> Iterator[pd.Series]:
    """A final date or cost shows its hindsight only beside the date or cost of the time."""
    if values.dtype == "category":
        codes = values.cat.codes
        common = codes.groupby(codes).transform("size") >= 5  # a rare level would fit anything
        yield fact.rank().groupby(codes.where(common, -2)).transform("mean")
    else:
        yield values
        yield (values - then["months_to_deadline"]).round()
        yield ratio(values, then["size"].to_numpy(float)).round(3)


def _partial_correlation(one: pd.Series, other: pd.Series, known: pd.DataFrame) -> float:
    both = one.notna() & other.notna()
    pair = np.column_stack([one[both].rank(), other[both].rank()])
    # With few projects off the commonest value, a perfect match can be chance.
    if (
        min(len(pair) - np.unique(side, return_counts=True)[1].max(initial=0) for side in pair.T)
        < 5
    ):
        return 0.0
    basis = known[both].rank(pct=True).fillna(0.5).assign(level=1).to_numpy()
    rest = pair - basis @ np.linalg.lstsq(basis, pair)[0]
    if len(pair) < FEWEST_PROJECTS or rest.std(axis=0).min() < 1e-6:
        return 0.0
    return float(abs(np.corrcoef(rest.T)[0, 1]))
