"""The check on names that every fit makes. Leaks in values are caught in `checks`."""

from collections.abc import Collection, Iterable

from tailwatch.errors import InputError
from tailwatch.overruns import outcomes
from tailwatch.overruns.params import named_like_an_outcome


def refuse_leaks(names: Iterable[str], whitelist: Collection[str]) -> None:
    """Stop at a feature that is an outcome, is named like one, or is off the whitelist."""
    for name in names:
        if name in outcomes.COLUMNS or named_like_an_outcome(name):
            raise InputError(f"'{name}' is an outcome, or is named like one. Remove the feature.")
        if name not in whitelist:
            raise InputError(f"'{name}' is not on the whitelist of features. Remove it.")
