"""What the audit shows under the chosen weights and thresholds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.aadhaar.evaluate import fusion
from tailwatch.aadhaar.params import Params, Weights
from tailwatch.evaluation.intervals import Estimate, bootstrap

METHODS = ["recommended", "reference", "naive"]
FEWEST_PLANTS = 20
DRAWS = 200
TOP = 100


@dataclass(frozen=True)
class Grades:
    """The audit's results. `plants` has a row per plant, saying which methods caught it."""

    plants: pd.DataFrame
    methods: pd.DataFrame
    engines: pd.DataFrame
    chance: float


def grade(trials: pd.DataFrame, params: Params) -> Grades | None:
    """Compare the methods and the engines; None when too little could be planted."""
    planted = trials["plant"] >= 0
    if trials.loc[planted, "plant"].nunique() < FEWEST_PLANTS:
        return None
    weights = dict(params.weights)
    theirs = {f"reference_{name}": weight for name, weight in params.reference_weights}
    risks = pd.DataFrame(
        {
            "recommended": fusion.risk(trials, weights),
            "reference": fusion.risk(trials, theirs),
            "naive": trials["naive"],
        }
    ).dropna(axis=1, how="all")
    if "recommended" not in risks:
        return None
    without = {f"without {name}": fusion.risk(trials, weights | {name: 0}) for name in weights}
    rankings = pd.concat([risks, trials[list(weights)], pd.DataFrame(without)], axis=1)
    precision, gain = _precisions(rankings, planted, trials["pincode"], params.seed)

    # Every method may name as many days as ours does, so that catching more is not just noise.
    alerts = risks.drop(columns="naive") >= params.alerts.monitor
    listed = risks.rank(ascending=False, method="first") <= alerts["recommended"].sum()
    caught = listed[planted].groupby(trials["plant"]).any()
    methods = pd.DataFrame(
        {
            "precision": precision,
            "gain": gain,
            "caught": caught.mean(),
            "caught_at_monitor": alerts[planted].groupby(trials["plant"]).any().mean(),
            "other_alerts": alerts[~planted].mean(),
        }
    ).loc[risks.columns]
    engines = pd.DataFrame(
        {"alone": precision[list(weights)], "adds": gain[list(without)].set_axis(list(weights))}
    )
    designs = trials[planted].groupby("plant")[["kind", "size", "volume"]].first()
    return Grades(designs.join(caught), methods.rename_axis("method"), engines, planted.mean())


def caught_by(grades: Grades | None, *traits: str) -> pd.DataFrame | None:
    """The share of plants that each method caught, by `kind`, `size` or `volume`."""
    if grades is None:
        return None
    groups = grades.plants.groupby(list(traits))
    return groups[list(grades.methods.index)].mean().assign(plants=groups.size()).reset_index()


def engines(scores: pd.DataFrame, grades: Grades | None, weights: Weights) -> pd.DataFrame:
    """Per engine: what it adds in the audit, and how much of the top 100 survives reweighting."""
    given = dict(weights)
    top = scores["risk"].nlargest(TOP)
    rows = {
        name: {
            "weight": weight / sum(given.values()),
            "scored": scores[name].notna().mean(),
            "kept_without": _kept(top, scores, given | {name: 0}),
            "kept_doubled": _kept(top, scores, given | {name: 2 * weight}),
        }
        for name, weight in given.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("engine")
    return (table if grades is None else table.join(grades.engines)).reset_index()


def average_precision(scores: pd.Series, planted: pd.Series) -> Callable[[np.ndarray], float]:
    """Average precision as a quick function of row weights. Unscored rows rank last."""
    values, hits = scores.fillna(-1).to_numpy(), np.flatnonzero(planted)
    steps = np.unique(-values[hits])
    step = np.searchsorted(steps, -values)

    def weighted(weights: np.ndarray) -> float:
        listed = np.bincount(step, weights)[: len(steps)].cumsum()
        found = np.bincount(step[hits], weights[hits])
        if not found.any():
            return np.nan
        return found @ (found.cumsum() / np.where(listed > 0, listed, 1)) / found.sum()

    return weighted


def _precisions(
    rankings: pd.DataFrame, planted: pd.Series, pincodes: pd.Series, seed: int
) -> tuple[pd.Series, pd.Series]:
    """Each ranking's average precision, and how far the first ranking's is above it."""
    measures = [average_precision(rankings[name], planted) for name in rankings]

    def figures(weights: np.ndarray) -> np.ndarray:
        each = np.array([measure(weights) for measure in measures])
        return np.concatenate([each, each[0] - each])

    estimates: list[Estimate] = bootstrap(figures, pincodes, seed=seed, draws=DRAWS)
    half = len(measures)
    return pd.Series(estimates[:half], rankings.columns), pd.Series(
        estimates[half:], rankings.columns
    )


def _kept(top: pd.Series, scores: pd.DataFrame, weights: dict[str, float]) -> float:
    reweighted = fusion.risk(scores, weights).dropna().nlargest(TOP)
    return len(top.dropna().index.intersection(reweighted.index)) / max(top.count(), 1)
