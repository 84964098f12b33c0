"""The one vocabulary for verdicts and methods."""

from tailwatch.evaluation.comparison import Verdict

_VERDICTS = {
    "better": "clearly better than",
    "worse": "clearly worse than",
    "unclear": "not clearly different from",
}
METHODS = {
    "recommended": "Recommended",
    "reference": "Reference",
    "naive": "Naive rule",
    "deadline": "Deadline rule",
    "baseline_state": "Current-state rule",
    "baseline_kinetic": "Slowdown rule",
    "plain": "No balancing",
    "smogn": "SMOGN",
    "lds": "LDS",
    "smogn_lds": "SMOGN and LDS",
}


def than(verdict: Verdict, rival: str) -> str:
    """
    >>> than("unclear", "the naive rule")
    'not clearly different from the naive rule'
    """
    return f"{_VERDICTS[verdict]} {rival}"


def label(verdict: Verdict) -> str:
    """For a table's cell or a chart's title.

    >>> label("better")
    'Clearly better'
    """
    return _VERDICTS[verdict].rpartition(" ")[0].capitalize()
