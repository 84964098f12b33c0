"""How well delay, cost growth and finish were forecast, beside the rule for each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.intervals import Estimate, Verdict
from tailwatch.overruns.evaluate.scores import DRAWS
from tailwatch.overruns.models import portfolio, rules
from tailwatch.overruns.models.severity import AMOUNTS

FEWEST_REPORTS = 20


@dataclass(frozen=True)
class Accuracy:
    """The forecast's miss over its rule's, and how often P50 and P80 were not exceeded."""

    reports: int
    ratio: Estimate
    verdict: Verdict
    p50_held: float
    p80_held: float


def accuracy(tested: pd.DataFrame, seed: int) -> dict[str, Accuracy]:
    """Delay and growth by pinball loss, against the reference class.

    The finish is against the project's stated date. Its quantiles are judged only where the
    project could be watched for that long.
    """
    found = {}
    for name, column in AMOUNTS.items():
        misses = rules.pinball(tested, name, name), rules.pinball(tested, name, f"class_{name}")
        rows = tested[misses[0].notna()]
        held = [(rows[column] <= rows[f"{name}_{label}"] + 1e-9).mean() for label in ("p50", "p80")]
        found[name] = _accuracy(*misses, tested["project_id"], held, seed)
    waits = (tested[f"months_to_finish_{label}"] for label in ("p50", "p80"))
    judged = [
        (tested["months_to_finish"] <= wait)[wait <= tested["months_watched"]] for wait in waits
    ]
    held = [each.mean() if len(each) >= FEWEST_REPORTS else np.nan for each in judged]
    found["finish"] = _accuracy(*rules.finish_misses(tested), tested["project_id"], held, seed)
    return {name: each for name, each in found.items() if each}


def _accuracy(
    ours: pd.Series, rule: pd.Series, project: pd.Series, held: list[float], seed: int
) -> Accuracy | None:
    both = ours.notna() & rule.notna()
    if both.sum() < FEWEST_REPORTS or not rule[both].any():
        return None
    totals = pd.DataFrame({"ours": ours, "rule": rule})[both].groupby(project[both]).sum()
    sums = totals.to_numpy(float)
    paired = Comparison.of(
        lambda weights: [weights @ sums],
        totals.index,
        ["miss"],
        list(totals),
        seed=seed,
        draws=DRAWS,
    )
    sides = ("miss", "ours", "rule")
    return Accuracy(int(both.sum()), paired.ratio(*sides), paired.verdict(*sides), *held)


def portfolio_ranges(replayed: pd.DataFrame) -> pd.DataFrame:
    """Each test month's forecast totals beside what happened, for projects with a known outcome."""
    rows = replayed[replayed["outcome"].notna()]
    month = rows["month"]
    totals = portfolio.totals(rows, month)
    growth, delay = rows["cost_growth"].clip(0, 1), rows["delay_months"].clip(0)
    totals["growth_actual"] = (rows["cost"] * growth).groupby(month).sum(min_count=1)
    totals["delay_actual"] = (rows["size"] * delay).groupby(month).sum(min_count=1) / totals["size"]
    return totals.reset_index()
