"""From typed rows to the panel: sorted, with each project's standing facts carried forward."""

import numpy as np
import pandas as pd

from tailwatch.overruns.history import Timeline, month_dates, month_numbers
from tailwatch.overruns.load import status as statuses
from tailwatch.overruns.params import Status

LABELS = ("name", "sector", "agency", "region", "status")
NUMBERS = ("cost", "original_cost", "expenditure", "physical_progress", "size")
DATES = ("completion", "original_completion", "start")
CARRIED = "carried_"  # before the header of a column of `data.carry`
STATES = ("running", "completed", "other", "blank")
# A report that gives none of these says nothing about the project, not even that it is running.
_SUBSTANCE = ["cost", "completion", "expenditure", "physical_progress", "size", "status"]


def assemble(reports: pd.DataFrame, status: Status | None = None) -> pd.DataFrame:
    """Every column of the study, blank where the input lacks it, and `state` from the status.

    Only earlier reports fill a gap, and only in what stands until revised: labels, cost, start and
    the originals. Spending, progress and the completion date stay blank. `size` is the cost
    unless it is given; with neither, every project counts as 1.
    """
    given = reports.sort_values(["project_id", "month"])
    given = given.reindex(columns=["project_id", "month", *LABELS, *NUMBERS, *DATES])
    given = given.astype(dict.fromkeys(DATES, "datetime64[s]"))
    given["project_id"] = given["project_id"].cat.remove_unused_categories()
    timeline = Timeline.of(given)
    labels = {name: _carried(timeline, given[name].astype("category")) for name in LABELS}
    cost, original_cost, size = (
        timeline.latest(given[name].to_numpy(), (given[name] > 0).to_numpy())
        for name in ("cost", "original_cost", "size")
    )

    def stated_or_first(name: str, months: np.ndarray) -> np.ndarray:
        stated = timeline.latest(month_numbers(given[name]))
        return month_dates(np.where(np.isnan(stated), timeline.earliest(months), stated))

    return given.assign(
        **labels,
        state=_states(labels["status"], status, given[_SUBSTANCE].isna().all(axis=1).to_numpy()),
        cost=cost,
        size=next((values for values in (size, cost) if not np.isnan(values).all()), 1.0),
        original_cost=np.where(np.isnan(original_cost), timeline.earliest(cost), original_cost),
        original_completion=stated_or_first(
            "original_completion", month_numbers(given["completion"])
        ),
        start=stated_or_first("start", timeline.month),
    )


def _carried(timeline: Timeline, labels: pd.Series) -> pd.Categorical:
    codes = labels.cat.codes.to_numpy()
    latest = np.nan_to_num(timeline.latest(codes, codes >= 0), nan=-1).astype(int)
    return pd.Categorical.from_codes(latest, dtype=labels.dtype).remove_unused_categories()


def _states(values: pd.Categorical, status: Status | None, empty: np.ndarray) -> pd.Categorical:
    meant = statuses.states([str(value) for value in values.categories], status)
    # A project that has never had a status is running: its code, -1, picks the last entry.
    codes = np.array([STATES.index(state) for state in [*meant, "running"]])[values.codes]
    codes[empty & (codes == STATES.index("running"))] = STATES.index("blank")
    return pd.Categorical.from_codes(codes, STATES)
