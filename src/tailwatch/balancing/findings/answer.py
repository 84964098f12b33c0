"""Whether balancing helps, the predictions, and how earlier ones turned out."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from tailwatch.balancing.evaluate import tracking
from tailwatch.balancing.evaluate.scoring import figure
from tailwatch.balancing.evaluate.verdict import ENOUGH_RARE_ROWS, Verdict
from tailwatch.balancing.figures import amount, change, label
from tailwatch.common import fmt
from tailwatch.cycles import Cycle
from tailwatch.evaluation.regression import rmse
from tailwatch.report import Field, ResultTable

_COLUMNS_NAMED = 5
_CHANCE = Field("Chance of a rare value", fmt.percent)


def summary(verdict: Verdict, target: str, ranked: pd.DataFrame | None = None) -> list[str]:
    """Whether balancing helps, what to use, and the new rows to look at."""
    return [*_judgement(verdict, target), *([] if ranked is None else [_outlook(ranked)])]


def _judgement(verdict: Verdict, target: str) -> list[str]:
    scores, count = verdict.scores, fmt.plural(verdict.rows["rare"].sum(), "rare test row")
    over_naive = figure(scores, "recommended", "rare_rmse", "over_naive").value
    gain = f"error on the {count} is {_compared(over_naive)} the naive rule's"
    unbalanced = "Use the expected value, which favours no row."
    match verdict.answer:
        case "helps":
            cost = _compared(figure(scores, "recommended", "rmse").value)
            beyond = _compared(figure(scores, "recommended", "rare_rmse", "over_shift").value)
            return [
                f"Balancing helps to predict rare values of {target}: {gain}.",
                f"It is {beyond} what the best constant gives, and error on all rows is {cost}"
                " plain XGBoost's.",
                "Use the recommended prediction if rare rows matter most, and otherwise the"
                " expected value.",
            ]
        case "nothing rare":
            return [
                f"No tested row has a rare value of {target}, so balancing has nothing to improve.",
                "To single some out, set rare.points or a smaller rare.coefficient.",
            ]
        case "one row":
            row, share = verdict.largest
            return [
                f"One value of {target} swamps the test, so it cannot say whether balancing helps.",
                f"Row {row}, counting from 0, has {amount(verdict.target[row])}, which makes"
                f" {fmt.percent(share)} of the variance. If that is a mistake, correct it.",
                "Until then, do not rely on the predictions.",
            ]
        case "no skill":
            return [
                f"These columns do not clearly predict {target}, so balancing is no help.",
                "No model clearly beats always guessing the mean. Look for other columns.",
            ]
        case "too few":
            units = verdict.rare_units
            tied = f", from {units} dates or groups" * bool(units < verdict.rows["rare"].sum())
            return [
                f"There are too few rare values of {target} to say whether balancing helps.",
                f"The table gives {count}{tied}; {ENOUGH_RARE_ROWS} independent ones are needed."
                " Add data, or set a smaller rare.coefficient.",
                unbalanced,
            ]
        case "no gain":
            worse = figure(scores, "recommended", "rare_rmse", "over_naive").low > 1
            doubt = "" if worse else ", which could be chance"
            return [f"Balancing brings no clear gain for {target}: {gain}{doubt}.", unbalanced]
    return [
        f"Balancing brings no clear gain for {target} beyond what adding a constant would.",
        f"The {gain}, but not clearly below what the best constant gives at the same cost.",
        unbalanced,
    ]


def _outlook(ranked: pd.DataFrame) -> str:
    count, due = fmt.plural(len(ranked), "new row"), ranked["rare_chance"].sum()
    top = ranked[ranked["headline"]]
    if top.empty:
        return f"None of the {count} is singled out as likely to be rare."
    first = f"the first {len(top)} listed" if len(top) > 1 else "the first listed"
    return (
        f"Of the {count}, about {_expected(due)} should turn out rare,"
        f" {_expected(top['rare_chance'].sum())} of them in {first}."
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


def comparison(scores: pd.DataFrame) -> ResultTable:
    """Each method on rare rows against the two rules that only shift, and what it costs."""
    overall, rare = (
        scores[scores["metric"] == metric].set_index("method") for metric in ("rmse", "rare_rmse")
    )
    rows = rare.join(overall.filter(like="ratio").add_prefix("all_")).drop(["plain", "mean"])
    rows.loc["naive", rows.columns.str.startswith("over_")] = math.nan
    rows.loc["expected", rows.columns.str.startswith("over_shift")] = math.nan  # it has no cost
    fields = {"method": Field("Method", label)}
    if rows["ratio"].notna().any():
        fields["over_naive"] = changed("Rare rows, against the naive rule", "over_naive")
        fields["over_shift"] = changed("Rare rows, against the best constant", "over_shift")
    fields["all_ratio"] = changed("All rows, against plain XGBoost", "all_ratio")
    # Held as changes, so that the download agrees with what is shown.
    rows = rows.assign(**(rows.filter(regex="ratio|^over_") - 1)).reset_index()
    return ResultTable(rows, fields, caption="Change in error on test rows")


def changed(heading: str, column: str) -> Field:
    return Field(heading, lambda share: change(1 + share), (f"{column}_low", f"{column}_high"))


def predictions(ranked: pd.DataFrame | None, id: str | None) -> ResultTable | None:
    if ranked is None:
        return None
    named = [id] if id and id in ranked and id not in tracking.COLUMNS else []
    fields = {
        "rank": Field("Rank"),
        **{name: Field(name, fmt.as_given) for name in named},
        "rare_chance": _CHANCE,
        "prediction": _prediction(ranked),
        "expected": Field("Expected value", _to_scale(ranked)),
    }
    fields["row"] = Field("Row, from 0", fmt.as_given, detail=bool(named))
    own = [name for name in ranked if name not in (*fields, "low", "high", *tracking.COLUMNS)]
    return ResultTable(
        ranked,
        fields,
        caption="New rows, the likeliest to be rare first",
        limit=int(ranked["headline"].sum()) or 10,
        file="predictions.csv",
        sheet="Predictions",
        carried=own,
    )


def prediction_note(ranked: pd.DataFrame | None, cycle: Cycle, real: bool) -> str:
    if ranked is None:
        return "To predict further rows, name their file as data.new in the parameters."
    note = (
        "The prediction leans towards the rare values that a row may have. To add rows up, or to"
        " be right on average, use the expected value."
    )
    undated = " To keep these and score them later, name a column of dates as 'time'."
    return note + undated * (real and not cycle.remembers)


def columns(verdict: Verdict) -> str:
    names = verdict.mattering["column"]
    if names.empty:
        return "No single column clearly matters: shuffling any one leaves the error as it was."
    named = fmt.listing((f"“{name}”" for name in names), most=_COLUMNS_NAMED)
    return (
        f"Error on test rows clearly grows on shuffling {named}. That shows what the model relies"
        " on, not what causes the target, and columns that carry the same facts share the credit."
    )


def track_sentence(record: pd.DataFrame) -> str | None:
    if record.empty:
        return None
    error, guess = (rmse(record["actual"], record[name]) for name in ("prediction", "usual"))
    top = record[record["headline"]]
    listed = f" Of the {len(top):,} singled out, {top['rare'].sum():,} turned out rare."
    return (
        f"Earlier reports predicted {fmt.plural(len(record), 'row')} whose value is now known."
        f" The 90% ranges held {record['held'].sum():,} ({fmt.percent(record['held'].mean())})."
        f" RMSE was {amount(error)}, against {amount(guess)} for always guessing the mean."
        f" {record['rare'].sum():,} turned out rare, where the chances added up to"
        f" {_expected(record['rare_chance'].sum())}.{listed * bool(len(top))}"
    )


def track_table(record: pd.DataFrame) -> ResultTable | None:
    if record.empty:
        return None
    fields = {
        **({"id": Field("Id")} if "id" in record else {"row": Field("Row, from 0", fmt.as_given)}),
        "issued": Field("Issued"),
        "prediction": _prediction(record),
        "actual": Field("Actual", _to_scale(record)),
        "rare_chance": _CHANCE,
        "rare": Field("Rare"),
    }
    file, caption = "track_record.csv", "Earlier predictions, and what happened"
    return ResultTable(record, fields, caption=caption, limit=5, file=file, sheet="Track record")


def _prediction(rows: pd.DataFrame) -> Field:
    return Field("Prediction (90% range)", _to_scale(rows), span=("low", "high"))


def _to_scale(rows: pd.DataFrame) -> Callable[[float], str]:
    """Decimals enough to show a typical range to two figures, however large the values are."""
    width = (rows["high"] - rows["low"]).mean() or 1
    return partial(fmt.number, digits=max(0, 1 - math.floor(math.log10(width))))


def _expected(rows: float) -> str:
    return fmt.number(rows, 1 if rows < 9.95 else 0)


def _compared(ratio: float) -> str:
    if not abs(ratio - 1) >= 0.005:
        return "the same as"
    return f"{change(ratio)[1:]} {'below' if ratio < 1 else 'above'}"
