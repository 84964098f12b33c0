"""The imbalanced study's sentences, table layouts and method checks."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tailwatch.balancing.evaluate import METHODS
from tailwatch.balancing.figures import amount, change
from tailwatch.evaluation.checks import Check
from tailwatch.report import Field, fmt, theme

ENOUGH_RARE_ROWS = 30
_GIVES_AWAY = 0.99
_VERDICTS = {"better": "Lower", "worse": "Higher", "unclear": "No clear change"}

TRADE_FIELDS = {
    "method": Field("Treatment", theme.label),
    "rare_rmse": Field("Change on rare rows"),
    "rmse": Field("Change on all rows"),
    "mae": Field("Change in MAE"),
    "verdict": Field("Error on rare rows", _VERDICTS.__getitem__),
}
ERROR_FIELDS = {
    "method": Field("Treatment", theme.label),
    "mae": Field("MAE"),
    "rmse": Field("RMSE"),
    "rare_rmse": Field("Rare-row RMSE"),
    "sera": Field("SERA"),
}
FOLD_FIELDS = {
    "fold": Field("Fold"),
    "chosen": Field("Chosen without its rows", theme.label),
    "stretch": Field("Stretch", fmt.percent),
    "rows": Field("Test rows"),
    "rare_rows": Field("Rare"),
    "rare_ratio": Field("Change on rare rows", change),
    "overall_ratio": Field("Change on all rows", change),
}
RECIPE_FIELDS = {
    "share": Field("Share", fmt.percent),
    "strength": Field("Balancing"),
    "max_depth": Field("Tree depth"),
    "learning_rate": Field("Learning rate", fmt.compact),
    "min_child_weight": Field("Least leaf weight", fmt.compact),
    "subsample": Field("Rows per tree", fmt.percent),
    "colsample_bynode": Field("Columns per split", fmt.percent),
    "reg_lambda": Field("L2 penalty", fmt.compact),
}


def summary(
    scores: pd.DataFrame, rows: pd.DataFrame, recipe: pd.DataFrame, target: str
) -> list[str]:
    """Whether balancing helps, what to use, and how far to trust that."""
    count = int(rows["rare"].sum())
    if not count:
        return [
            f"{target} has no rare values, so there is nothing for balancing to improve.",
            "To single some out, set rare.points or a smaller rare.coefficient.",
        ]
    rare, overall = (_recommended(scores, metric) for metric in ("rare_rmse", "rmse"))
    opening = {
        "better": "works" if count >= ENOUGH_RARE_ROWS else "seems to work",
        "worse": "does harm",
        "unclear": "brings no clear gain",
    }[rare["verdict"]]
    return [
        f"Favouring rare values of {target} {opening}: error is {_movement(rare['ratio'])} on the"
        f" {fmt.plural(count, 'rare row')}, and {_movement(overall['ratio'])} on all rows.",
        f"Every row was predicted by models tuned and chosen without it, {_range(rare, count)}.",
        _balancing_alone(scores),
        f"If the rare rows matter most, use {_method(recipe)}."
        if rare["verdict"] == "better"
        else "On this evidence, keep to a tuned model without balancing.",
    ]


def _range(rare: pd.Series, count: int) -> str:
    if pd.isna(rare["ratio_low"]):
        return "but the rare rows are too few to judge by"
    low, high = change(rare["ratio_low"]), change(rare["ratio_high"])
    caveat = "" if count >= ENOUGH_RARE_ROWS else ", a rough range with so few of them"
    return f"and the change on rare rows is likely between {low} and {high}{caveat}"


def _balancing_alone(scores: pd.DataFrame) -> str:
    rare = scores[scores["metric"] == "rare_rmse"].set_index("method").drop("recommended")
    helping = rare[rare["verdict"] == "better"]
    if helping.empty:
        return "Neither SMOGN nor LDS clearly lowers that error by itself."
    names = {"smogn": "SMOGN", "lds": "LDS", "smogn_lds": "the two together"}
    gains = (f"{names[method]} ({change(ratio)})" for method, ratio in helping["ratio"].items())
    return f"Balancing by itself lowers that error with {fmt.listing(gains)}."


def _method(recipe: pd.DataFrame) -> str:
    treatment, stretch = recipe[["treatment", "stretch"]].iloc[0]
    name = "no balancing" if treatment == "plain" else theme.label(treatment)
    stretched = f", with predictions stretched {fmt.percent(stretch)} away from the median"
    return name + (stretched if stretch else "")


def trade_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Each treatment's change in each error against plain, the recommended one first."""
    table = _written(scores, ["ratio", "ratio_low", "ratio_high"], change)
    table["verdict"] = scores[scores["metric"] == "rare_rmse"].set_index("method")["verdict"]
    return table.loc[["recommended", *METHODS[1:-1]]].reset_index()


def error_table(scores: pd.DataFrame) -> pd.DataFrame:
    return _written(scores, ["value", "low", "high"], _error).reset_index()


def recipe_sentence(recipe: pd.DataFrame, trees: int) -> str:
    models = "one XGBoost model"
    if len(recipe) > 1:
        models = f"a weighted average of {len(recipe)} XGBoost models"
    return (
        f"Run on all the rows, the search picks {_method(recipe)}."
        f" It is {models} of {fmt.count(trees)} trees."
    )


def rare_sentence(values: pd.Series, rare: np.ndarray) -> str:
    sentence = (
        f"{values.name} runs from {amount(values.min())} to {amount(values.max())}, with"
        f" a median of {amount(values.median())}."
    )
    ordered = pd.DataFrame({"actual": values, "rare": rare}).sort_values("actual")
    runs = ordered[ordered["rare"]].groupby((~ordered["rare"]).cumsum())["actual"]
    spans = [
        f"{fmt.plural(len(run), 'row')} from {amount(run.min())} to {amount(run.max())}"
        for _, run in runs
    ]
    return f"{sentence} Rare: {fmt.listing(spans)}." if spans else sentence


def checks(
    scores: pd.DataFrame,
    folds: pd.DataFrame,
    guess_rmse: float,
    correlations: pd.Series,
    tolerance: float,
) -> list[Check]:
    rare_rows = folds["rare_rows"].sum()
    plain = scores.set_index(["method", "metric"]).loc["plain", "rmse"]
    overall = _recommended(scores, "rmse")
    cost = fmt.interval(overall["ratio"], overall["ratio_low"], overall["ratio_high"], change)
    return [
        Check.that(
            "Enough rare rows",
            rare_rows >= ENOUGH_RARE_ROWS,
            f"Rare rows: {fmt.count(rare_rows)}. With fewer than {ENOUGH_RARE_ROWS}, one or two can"
            " decide the result.",
        ),
        Check.that(
            "The columns predict the target",
            plain["value"] < 0.95 * guess_rmse,
            f"RMSE without balancing is {fmt.compact(plain['value'])}; always guessing the mean"
            f" gives {fmt.compact(guess_rmse)}.",
        ),
        Check.that(
            "The overall cost is as planned",
            not overall["ratio_low"] > 1 + tolerance,
            f"Error on all rows changed by {cost} in the test;"
            f" the search allowed itself {change(1 + tolerance, 1)}.",
        ),
        _steadiness(folds),
        _giveaway(correlations),
    ]


def _steadiness(folds: pd.DataFrame) -> Check:
    name = "The gain holds across folds"
    ratios = folds.loc[(folds["chosen"] != "plain") | (folds["stretch"] > 0), "rare_ratio"].dropna()
    if ratios.empty:
        return Check(name, "not applicable", "No fold with rare rows changed the plain model.")
    return Check.that(
        name,
        (ratios < 1).mean() > 0.5,
        f"Error on rare rows fell in {(ratios < 1).sum()} of {fmt.plural(len(ratios), 'fold')}.",
    )


def _giveaway(correlations: pd.Series) -> Check:
    name = "No column gives the target away"
    if correlations.empty:
        return Check(name, "not applicable", "There is no numeric feature to compare.")
    passed = correlations.iloc[0] < _GIVES_AWAY
    return Check.that(
        name,
        passed,
        f"The closest is {correlations.index[0]}, with a rank correlation of"
        f" {fmt.number(correlations.iloc[0])}."
        + ("" if passed else " If it is known only after the target, list it under 'ignore'."),
    )


def _recommended(scores: pd.DataFrame, metric: str) -> pd.Series:
    return scores.set_index(["method", "metric"]).loc["recommended", metric]


def _error(value: float) -> str:
    return fmt.compact(value) if value >= 1e6 else fmt.rounded(value)


def _movement(ratio: float) -> str:
    if not abs(ratio - 1) >= 0.005:
        return "unchanged"
    return f"{fmt.percent(abs(ratio - 1))} {'lower' if ratio < 1 else 'higher'}"


def _written(
    scores: pd.DataFrame, columns: list[str], write: Callable[[float], str]
) -> pd.DataFrame:
    """Methods by metrics, each cell a figure with its interval."""
    cells = [fmt.interval(v, low, high, write) for v, low, high in scores[columns].to_numpy()]
    table = scores.assign(cell=cells).pivot(index="method", columns="metric", values="cell")
    return table.loc[list(METHODS)]
