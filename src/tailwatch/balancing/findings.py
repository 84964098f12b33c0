"""The imbalanced study's sentences and tables."""

import math
from functools import partial

import numpy as np
import pandas as pd

from tailwatch.balancing.evaluate import ENOUGH_RARE_ROWS, Verdict, beats_shift, estimate
from tailwatch.balancing.figures import change, label, value_text
from tailwatch.balancing.models import Design
from tailwatch.balancing.tracking import COLUMNS, ImbalancedTracker
from tailwatch.cycles import CYCLE_COLUMNS
from tailwatch.evaluation.regression import rmse
from tailwatch.report import Field, Glossary, ResultTable, fmt, say

_AMONG = {"all": "All", "high": "The tenth predicted highest", "low": "The tenth predicted lowest"}
GLOSSARY = Glossary(
    "imbalanced",
    {
        "value_text": value_text,
        "method": label,
        "among": _AMONG.__getitem__,
        "ratio": change,
        "change": lambda share: change(1 + share),
        "lean": lambda lean: fmt.compact(1 + lean),
        "error": lambda value: fmt.compact(value) if value >= 1e6 else fmt.rounded(value),
    },
)
_GAIN = "error on the {rare:# rare test row} is {over_naive} the naive rule's"
_UNBALANCED = "Use the expected value, which favours no row."
_FINDINGS = {
    "helps": (
        "Balancing helps to predict rare values of {target}: " + _GAIN + ".",
        "It is {over_shift} what the best constant gives, and error on all rows is {cost} plain"
        " XGBoost's.",
        "Use the recommended prediction if rare rows matter most, and otherwise the expected"
        " value.",
    ),
    "nothing rare": (
        "No tested row has a rare value of {target}, so balancing has nothing to improve.",
        "To single some out, set rare.points or a smaller rare.coefficient.",
    ),
    "one row": (
        "One value of {target} swamps the test, so it cannot say whether balancing helps.",
        "Row {row}, counting from 0, has {value}, which makes {share:percent} of the variance. If"
        " that is a mistake, correct it.",
        "Until then, do not rely on the predictions.",
    ),
    "no skill": (
        "These columns do not clearly predict {target}, so balancing is no help.",
        "No model clearly beats always guessing the mean. Look for other columns.",
    ),
    "too few": (
        "There are too few rare values of {target} to say whether balancing helps.",
        "The table gives {rare:# rare test row}[, from {groups} dates or groups]; {enough}"
        " independent ones are needed. Add data, or set a smaller rare.coefficient.",
        _UNBALANCED,
    ),
    "no gain": (
        "Balancing brings no clear gain for {target}: " + _GAIN + "[, {doubt}].",
        _UNBALANCED,
    ),
    "only a shift": (
        "Balancing brings no clear gain for {target} beyond what adding a constant would.",
        "The " + _GAIN + ", but not clearly below what the best constant gives at the same cost.",
        _UNBALANCED,
    ),
}


def summary(verdict: Verdict) -> list[str]:
    """Whether balancing helps, and which prediction to use."""
    own, (row, share) = partial(estimate, verdict.scores, "recommended"), verdict.most_extreme
    facts = {
        "target": verdict.target.name,
        "rare": verdict.rows["rare"].sum(),
        "groups": verdict.rare_groups,
        "over_naive": _compared(own("rare_rmse", "over_naive").value),
        "over_shift": _compared(own("rare_rmse", "over_shift").value),
        "cost": _compared(own("rmse").value),
        "doubt": None if own("rare_rmse", "over_naive").low > 1 else "which could be chance",
        "value": value_text(verdict.target[row]),
    }
    sentences = _FINDINGS[verdict.answer]
    return [say(each, **facts, row=row, share=share, enough=ENOUGH_RARE_ROWS) for each in sentences]


def outlook(listed: pd.DataFrame) -> str:
    """How many new rows should turn out rare."""
    if listed.empty:
        return ""
    top = listed[listed["headline"]]
    due, in_top = (_expected(rows["rare_chance"].sum()) for rows in (listed, top))
    sentence = (
        "Of the {new:# new row}, about {due} should turn out rare, {in_top} of them in the"
        " {top:first|first #} listed."
        if len(top)
        else "None of the {new:# new row} is singled out as likely to be rare."
    )
    return say(sentence, new=len(listed), due=due, in_top=in_top, top=len(top))


def rare_sentence(values: pd.Series, rare: np.ndarray) -> str:
    ordered = pd.DataFrame({"actual": values, "rare": rare}).sort_values("actual")
    runs = ordered[ordered["rare"]].groupby((~ordered["rare"]).cumsum())["actual"]
    spans = [f"{fmt.plural(len(run), 'row')} {_from_to(run)}" for _, run in runs]
    sentence = "{name} runs {whole}, with a median of {median}.[ Rare: {spans:listing}.]"
    median = value_text(values.median())
    return say(
        sentence, name=values.name, whole=_from_to(values), median=median, spans=spans or None
    )


def comparison(scores: pd.DataFrame, caption: str = "Change in error on test rows") -> ResultTable:
    """Each method on rare rows against the two rules that only shift, and what it costs."""
    overall, rare = (
        scores[scores["metric"] == metric].set_index("method") for metric in ("rmse", "rare_rmse")
    )
    rows = rare.join(overall.filter(like="ratio").add_prefix("all_")).drop(["plain", "mean"])
    rows.loc["naive", rows.columns.str.startswith("over_")] = math.nan
    rows.loc["expected", rows.columns.str.startswith("over_shift")] = math.nan  # it has no cost
    # Held as changes, so that the download agrees with what is shown.
    rows = rows.assign(**(rows.filter(regex="ratio|^over_") - 1)).reset_index()
    fields = GLOSSARY.fields(rows, "method over_naive over_shift all_ratio")
    return ResultTable(rows, fields, caption=caption)


def predictions(tracker: ImbalancedTracker) -> ResultTable | None:
    if (rows := tracker.listed).empty:
        return None
    named = (
        {tracker.id: Field(tracker.id, fmt.as_given)} if tracker.id and tracker.id in rows else {}
    )
    entries = "rank rare_chance prediction expected"
    fields = _list_fields(rows, entries, "row") if named else _list_fields(rows, f"{entries} row")
    return ResultTable(
        rows,
        {"rank": fields["rank"]} | named | fields,
        caption="New rows, the likeliest to be rare first",
        limit=int(rows["headline"].sum()) or 10,
        file="predictions.csv",
        sheet="Predictions",
        carried=[name for name in rows if name not in (*named, *COLUMNS, *CYCLE_COLUMNS)],
    )


def prediction_note(tracker: ImbalancedTracker, simulated: bool) -> str:
    if tracker.listed.empty:
        return "To predict further rows, name their file as data.new in the parameters."
    note = (
        "The prediction leans towards the rare values that a row may have. To add rows up, or to"
        " be right on average, use the expected value."
    )
    if simulated or tracker.cycle.remembers:
        return note
    return f"{note} To keep these and score them later, name a column of dates as 'time'."


def columns(verdict: Verdict) -> str:
    names = verdict.important["column"]
    if names.empty:
        return "No single column clearly matters: shuffling any one leaves the error as it was."
    named = fmt.listing((f"“{name}”" for name in names), most=5)
    return (
        f"Error on test rows clearly grows on shuffling {named}. That shows what the model relies"
        " on, not what causes the target, and columns that carry the same facts share the credit."
    )


def track_sentence(record: pd.DataFrame) -> str | None:
    if record.empty:
        return None
    error, guess = (value_text(rmse(record["actual"], record[n])) for n in ("prediction", "usual"))
    held, top = record["held"], record["rare"][record["headline"]]
    listed = "Of the {top:count} singled out, {rare:count} turned out rare."
    return (
        f"Earlier reports predicted {fmt.plural(len(record), 'row')} whose value is now known."
        f" The 90% ranges held {held.sum():,} ({fmt.percent(held.mean())}). RMSE was {error},"
        f" against {guess} for always guessing the mean. {record['rare'].sum():,} turned out rare,"
        f" where the chances added up to {_expected(record['rare_chance'].sum())}."
        f" {say(listed, top=len(top) or None, rare=top.sum())}"
    ).strip()


def track_table(record: pd.DataFrame) -> ResultTable | None:
    if record.empty:
        return None
    rows = record.sort_values("issued", ascending=False, kind="stable")
    name = "id" if "id" in rows else "row"
    fields = _list_fields(rows, f"{name} issued prediction actual rare_chance rare")
    file, caption = "track_record.csv", "Earlier predictions, and what happened"
    return ResultTable(rows, fields, caption=caption, limit=5, file=file, sheet="Track record")


def trust(verdict: Verdict, scores: pd.DataFrame, coverage: pd.DataFrame) -> list[str]:
    held = coverage.set_index("among")["held"].map(fmt.percent)
    error, guess = (estimate(scores, m, "rmse", "value").value for m in ("recommended", "mean"))
    return [
        f"On {fmt.plural(len(verdict.rows), 'row')} kept from the model, its 90% ranges held"
        f" {held['all']}, and {held['high']} of those predicted highest.",
        f"RMSE was {value_text(error)}, against {value_text(guess)} for always guessing the mean.",
        treatments(verdict, scores),
    ]


def treatments(verdict: Verdict, scores: pd.DataFrame) -> str:
    """SMOGN and LDS face the test that the recommended method does."""
    if not verdict.skilful or verdict.rare_units < ENOUGH_RARE_ROWS:
        return "These rows cannot show whether SMOGN or LDS helps."
    names = {"smogn": "SMOGN", "lds": "LDS", "smogn_lds": "the two together"}
    gains = [
        f"{names[name]} ({change(estimate(scores, name, 'rare_rmse', 'over_shift').value)})"
        for name in names
        if beats_shift(scores, name)
    ]
    rival = "the best constant at the same cost"
    if not gains:
        return f"On rare rows, neither SMOGN nor LDS clearly beats {rival}."
    return f"Error on rare rows is clearly lower with {fmt.listing(gains)} than with {rival}."


def errors(scores: pd.DataFrame) -> ResultTable:
    wide = scores.pivot(index="method", columns="metric", values=["value", "low", "high"])
    wide.columns = wide.columns.map("_".join)
    rows = wide.loc[scores["method"].unique()].reset_index()
    entries = "method value_mae value_rmse value_rare_rmse value_sera"
    fields = GLOSSARY.fields(rows, entries, always=list(rows))
    return ResultTable(rows, fields, caption="Errors on test rows", file="scores.csv")


def folds_sentence(design: Design) -> str:
    if design.forward:
        return "The latest 60% of the rows are cut into folds, each predicted from earlier rows."
    return "The rows are dealt into folds at random, and each fold is predicted from the others."


def recipe_sentence(recipe: pd.DataFrame) -> str:
    lean, stretch = recipe[["lean", "stretch"]].iloc[0]
    leaned = say("counts each rare outcome {times:compact} times", times=1 + lean if lean else None)
    stretched = say("is moved {share:percent} further from the median", share=stretch or None)
    return (
        "The expected value is the weighted average of these models, fitted on all the rows."
        f" The prediction {fmt.listing(filter(None, [leaned, stretched])) or 'is the same'}."
    )


def _list_fields(rows: pd.DataFrame, entries: str, detail: str = "") -> dict[str, Field]:
    """With decimals enough to show a typical range to two figures, however large the values are."""
    width = (rows["high"] - rows["low"]).mean() or 1
    scaled = partial(fmt.number, digits=max(0, 1 - math.floor(math.log10(width))))
    return Glossary("imbalanced", {"scaled": scaled}).fields(rows, entries, detail=detail)


def _from_to(values: pd.Series) -> str:
    return f"from {value_text(values.min())} to {value_text(values.max())}"


def _expected(rows: float) -> str:
    return fmt.number(rows, 1 if rows < 9.95 else 0)


def _compared(ratio: float) -> str:
    if not abs(ratio - 1) >= 0.005:
        return "the same as"
    return f"{change(ratio)[1:]} {'below' if ratio < 1 else 'above'}"
