"""The one vocabulary for verdicts and methods."""

from tailwatch.evaluation.comparison import Verdict

VERDICTS = {
    "better": "Clearly better",
    "worse": "Clearly worse",
    "unclear": "Not clearly different",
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
    return f"{VERDICTS[verdict].lower()} {'from' if verdict == 'unclear' else 'than'} {rival}"
