"""From typed rows to the panel: sorted, with each project's standing facts carried forward."""

from difflib import get_close_matches

import numpy as np
import pandas as pd

from tailwatch.errors import InputError, did_you_mean
from tailwatch.overruns.params import Status
from tailwatch.overruns.timeline import Timeline, month_dates, month_numbers

LABELS = ("name", "sector", "agency", "region", "status")
NUMBERS = ("cost", "original_cost", "expenditure", "physical_progress")
DATES = ("completion", "original_completion", "start")
STATES = ("running", "completed", "other")

# Understood without `data.status`. Any other word has to be explained, never guessed.
_PLAIN_WORDS = {
    "running": ("running", "ongoing", "on-going", "active", "in progress", "under construction"),
    "completed": ("completed", "complete", "finished", "commissioned", "done"),
    "other": ("cancelled", "canceled", "abandoned", "suspended", "on hold", "planned", "stopped"),
}


def assemble(reports: pd.DataFrame, status: Status | None = None) -> pd.DataFrame:
    """Every column of the study, blank where the input lacks it, and `state` from the status.

    Only earlier reports fill a gap, and only in what stands until revised: labels, cost, start and
    the originals. Spending, progress and the completion date stay blank.
    """
    given = reports.sort_values(["project_id", "month"])
    given = given.reindex(columns=["project_id", "month", *LABELS, *NUMBERS, *DATES])
    given = given.astype(dict.fromkeys(DATES, "datetime64[s]"))
    given["project_id"] = given["project_id"].cat.remove_unused_categories()
    timeline = Timeline.of(given)
    labels = {name: _carried(timeline, given[name].astype("category")) for name in LABELS}
    cost, original_cost = (
        timeline.latest(given[name].to_numpy(), (given[name] > 0).to_numpy())
        for name in ("cost", "original_cost")
    )

    def stated_or_first(name: str, months: np.ndarray) -> np.ndarray:
        stated = timeline.latest(month_numbers(given[name]))
        return month_dates(np.where(np.isnan(stated), timeline.earliest(months), stated))

    return given.assign(
        **labels,
        state=_states(labels["status"], status),
        cost=cost,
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


def _states(values: pd.Categorical, status: Status | None) -> pd.Categorical:
    found = [str(value) for value in values.categories]
    if status and (status.running or status.completed):
        states = _listed_states(found, status)
    else:
        states = _plain_states(found)
    # A project that has never had a status is running: its code, -1, picks the last entry.
    codes = np.array([STATES.index(state) for state in [*states, "running"]])
    return pd.Categorical.from_codes(codes[values.codes], STATES)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _listed_states(found: list[str], status: Status) -> list[str]:
    meaning = {_folded(value): state for state, values in status for value in values}
    states = [meaning.get(_folded(v), "other" if status.running else "running") for v in found]
    if status.running and found and "running" not in states:
        raise _absent(status.running[0], "running", found)
    # No project need have finished yet, so only a near miss among the other values is a mistake.
    unlisted = [value for value in map(_folded, found) if value not in meaning]
    for value in status.completed if "completed" not in states else ():
        if get_close_matches(_folded(value), unlisted, cutoff=0.85):
            raise _absent(value, "completed", found)
    return states


def _absent(value: str, key: str, found: list[str]) -> InputError:
    return InputError(
        f"No report has the status '{value}', which data.status.{key} names."
        f"{did_you_mean(value, found)} The column holds: {_some(found)}."
    )


def _plain_states(found: list[str]) -> list[str]:
    meaning = {word: state for state, words in _PLAIN_WORDS.items() for word in words}
    unclear = [value for value in found if _folded(value) not in meaning]
    if unclear:
        raise InputError(
            f"The status column holds {_some(unclear)}. Say which values mean running and which "
            "completed, under 'data:', as in: status: {running: [Open], completed: [Closed]}"
        )
    return [meaning[_folded(value)] for value in found]


def _some(values: list[str], limit: int = 12) -> str:
    return ", ".join(f"'{value}'" for value in values[:limit]) + ", ..." * (len(values) > limit)
