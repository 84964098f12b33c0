"""The errors that are reported as a message, and how a message suggests a remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A problem with the data or parameters. Its message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        # IPython prints this in place of a stack trace.
        return [str(self)]


class BuildError(RuntimeError):
    """A notebook did not finish, for a reason other than its input."""


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    """A sentence naming the nearest candidate, with a leading space; empty when none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    nearest = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.6)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""
