"""How far to trust the answer, what SMOGN and LDS do, and the model that was fitted."""

from dataclasses import replace

import pandas as pd

from tailwatch.balancing.evaluate.scoring import beats_shift, figure
from tailwatch.balancing.evaluate.verdict import ENOUGH_RARE_ROWS, Verdict
from tailwatch.balancing.figures import amount, change, label
from tailwatch.balancing.findings import answer
from tailwatch.balancing.models import TREATMENTS, Design
from tailwatch.common import fmt
from tailwatch.report import Field, ResultTable

_AMONG = {"all": "All", "high": "The tenth predicted highest", "low": "The tenth predicted lowest"}
_TREATMENTS = {"smogn": "SMOGN", "lds": "LDS", "smogn_lds": "the two together"}
_ERRORS = {"mae": "MAE", "rmse": "RMSE", "rare_rmse": "Rare-row RMSE", "sera": "SERA"}

FOLD_FIELDS = {
    "fold": Field("Fold"),
    "rows": Field("Test rows"),
    "rare_rows": Field("Rare"),
    "lean": Field("Weight of a rare outcome", lambda lean: fmt.compact(1 + lean)),
    "stretch": Field("Stretch", fmt.percent),
    "shift": Field("Naive rule's constant", amount),
    "rare_ratio": Field("Rare rows, against the naive rule", change),
    "overall_ratio": Field("All rows, against the naive rule", change),
}
COVERAGE_FIELDS = {
    "among": Field("Test rows", _AMONG.__getitem__),
    "rows": Field("Rows"),
    "held": Field("Inside the 90% range", fmt.percent, ("held_low", "held_high")),
    "width": Field("Median width", amount),
    "rare_due": Field("Rare, by the chances", lambda rows: fmt.number(rows, 1)),
    "rare": Field("Rare in fact"),
}
RECIPE_FIELDS = {
    "model": Field("Model"),
    "share": Field("Share", fmt.percent),
    "n_estimators": Field("Trees"),
    "max_depth": Field("Tree depth"),
    "learning_rate": Field("Learning rate", fmt.compact),
    "min_child_weight": Field("Least leaf weight", fmt.compact),
    "subsample": Field("Rows per tree", fmt.percent),
    "colsample_bynode": Field("Columns per split", fmt.percent),
    "reg_lambda": Field("L2 penalty", fmt.compact),
}


def trust(verdict: Verdict, scores: pd.DataFrame, coverage: pd.DataFrame) -> list[str]:
    held = coverage.set_index("among")["held"].map(fmt.percent)
    error, guess = (figure(scores, m, "rmse", "value").value for m in ("recommended", "mean"))
    return [
        f"On {fmt.plural(len(verdict.rows), 'row')} kept from the model, its 90% ranges held"
        f" {held['all']}, and {held['high']} of those predicted highest.",
        f"RMSE was {amount(error)}, against {amount(guess)} for always guessing the mean.",
        treatments(verdict, scores),
    ]


def treatments(verdict: Verdict, scores: pd.DataFrame) -> str:
    """SMOGN and LDS face the test that the recommended method does."""
    if not verdict.skilful or verdict.rare_units < ENOUGH_RARE_ROWS:
        return "These rows cannot show whether SMOGN or LDS helps."
    gains = [
        f"{_TREATMENTS[name]} ({change(figure(scores, name, 'rare_rmse', 'over_shift').value)})"
        for name in TREATMENTS
        if beats_shift(scores, name)
    ]
    rival = "the best constant at the same cost"
    if not gains:
        return f"On rare rows, neither SMOGN nor LDS clearly beats {rival}."
    return f"Error on rare rows is clearly lower with {fmt.listing(gains)} than with {rival}."


def against_shift(scores: pd.DataFrame) -> ResultTable:
    return replace(answer.comparison(scores), caption="Every method's change in error")


def errors(scores: pd.DataFrame) -> ResultTable:
    wide = scores.pivot(index="method", columns="metric", values=["value", "low", "high"])
    wide.columns = wide.columns.map("_".join)
    fields = {
        f"value_{metric}": Field(name, _error, (f"low_{metric}", f"high_{metric}"))
        for metric, name in _ERRORS.items()
    }
    rows = wide.loc[scores["method"].unique()].reset_index()
    fields = {"method": Field("Method", label)} | fields
    return ResultTable(rows, fields, caption="Errors on test rows", file="scores.csv")


def folds_sentence(design: Design) -> str:
    if design.forward:
        return "The latest 60% of the rows are cut into folds, each predicted from earlier rows."
    return "The rows are dealt into folds at random, and each fold is predicted from the others."


def recipe_sentence(recipe: pd.DataFrame) -> str:
    lean, stretch = recipe[["lean", "stretch"]].iloc[0]
    steps = [
        *[f"counts each rare outcome {fmt.compact(1 + lean)} times"] * bool(lean),
        *[f"is moved {fmt.percent(stretch)} further from the median"] * bool(stretch),
    ]
    return (
        "The expected value is the weighted average of these models, fitted on all the rows."
        f" The prediction {fmt.listing(steps) or 'is the same'}."
    )


def _error(value: float) -> str:
    return fmt.compact(value) if value >= 1e6 else fmt.rounded(value)
