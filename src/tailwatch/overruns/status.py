"""What each status means. A word that is not plain has to be explained, and is never guessed."""

import json
import re

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.errors import InputError, did_you_mean
from tailwatch.overruns.params import Status

_PLAIN_WORDS = {
    "running": ("running", "ongoing", "on-going", "active", "in progress", "under construction"),
    "completed": ("completed", "complete", "finished", "commissioned", "done"),
    "other": ("cancelled", "canceled", "abandoned", "suspended", "on hold", "planned", "stopped"),
}
# Only ever proposed, for the user to confirm.
_LIKELY = {
    "running": r"under ?way|on ?going|delayed|ahead( of schedule)?"
    r"|(on|behind) (schedule|track|time)|(under|in) (construction|implementation|execution)",
    "completed": r"delivered",
    "other": r"dropped|terminated|withdrawn|not (yet )?started",
}
_PLACEHOLDER = r"(?i)[\s\-–—_.?*/]*|#?n[./ ]?a\.?|nan|nil|null|none"
_MOST_NAMED = 40


def without_placeholders(values: pd.Series, status: Status | None) -> pd.Series:
    """A dash or N/A is a blank, unless the parameter file gives it a meaning."""
    found, explained = values.cat.categories.astype("str"), _meanings(status)
    blanks = found[found.str.fullmatch(_PLACEHOLDER)]
    return values.cat.remove_categories([text for text in blanks if _folded(text) not in explained])


def states(found: list[str], status: Status | None) -> list[str]:
    """Running, completed or other, for each value found."""
    meaning = _meanings(status)
    if unclear := [value for value in found if _folded(value) not in meaning]:
        raise InputError(_request(unclear, found, status or Status()))
    return [meaning[_folded(value)] for value in found]


def per_report(values: pd.Series, status: Status | None, empty: pd.Series) -> pd.Series:
    """Each report's state. Without a status it is running, or blank if the report is `empty`."""
    names = [*_PLAIN_WORDS, "blank"]
    meant = [*states(list(values.cat.categories), status), "running"]  # a blank's code is -1
    codes = np.array([names.index(state) for state in meant])[values.cat.codes]
    state = pd.Series(pd.Categorical.from_codes(codes, names), values.index)
    return state.mask(empty & (state == "running"), "blank")


def likely(value: str) -> str | None:
    """What a status probably means, if its words say."""
    text = _folded(value)
    matching = (state for state, words in _LIKELY.items() if re.fullmatch(words, text))
    return _meanings(None).get(text) or next(matching, None)


def account(values: pd.Series, status: Status | None) -> str:
    """Each status, with its meaning and how many reports give it."""
    counts = values.value_counts().loc[lambda counts: counts > 0]
    meaning = _meanings(status)
    parts = [f"{value} ({meaning[_folded(value)]}) {count:,}" for value, count in counts.items()]
    if values.hasnans:
        parts.append(f"blank (the last one stands) {values.isna().sum():,}")
    return f"Reports by status: {'; '.join(parts)}."


def _meanings(status: Status | None) -> dict[str, str]:
    lists = [*_PLAIN_WORDS.items(), *(status or ())]
    return {_folded(word): state for state, words in lists for word in words}


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _request(unclear: list[str], found: list[str], status: Status) -> str:
    named, present = unclear[:_MOST_NAMED], set(map(_folded, found))
    absent = [word for _, words in status for word in words if _folded(word) not in present]
    misspelt = [
        f" data.status lists '{word}', which no report has.{hint}"
        for word in absent
        if (hint := did_you_mean(word, unclear))
    ]
    lists = {state: list(words) for state, words in status}
    for value in named:
        lists[likely(value) or "running"].append(value)  # where a doubtful project stays in view
    lines = [f"    {key}: {json.dumps(words, ensure_ascii=False)}" for key, words in lists.items()]
    return (
        f"The status column holds {fmt.listing(map(repr, unclear), most=_MOST_NAMED)}, "
        f"which could mean running, completed or neither.{''.join(misspelt)} Paste these lines "
        "under 'data:', and move any value that is in the wrong list. Only running projects "
        "are ranked; 'other' is for those stopped or not yet started.\n  status:\n"
        + "\n".join(lines)
    )
