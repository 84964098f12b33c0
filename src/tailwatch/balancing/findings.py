"""The imbalanced study's page."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from tailwatch.balancing.evaluate import most_extreme
from tailwatch.balancing.models import TREATMENTS
from tailwatch.balancing.study import Imbalanced, ImbalancedEvidence
from tailwatch.balancing.tracking import COLUMNS
from tailwatch.cycles import CYCLE_COLUMNS
from tailwatch.errors import InputError
from tailwatch.imbalanced.tradeoff import ENOUGH_RARE_ROWS, Gain
from tailwatch.report import Chart, Field, Glossary, Html, Report, ResultTable, draw, fmt, say, show

METHOD_NAMES = {
    "recommended": "Recommended: blend, leaning where that helped",
    "leaned": "Blend, always leaning",
    "expected": "Blend, never leaning",
    "smogn": "XGBoost with SMOGN",
    "lds": "XGBoost with LDS",
    "smogn_lds": "XGBoost with SMOGN and LDS",
    "naive": "XGBoost plus a constant",
    "plain": "XGBoost alone",
    "mean": "Always the average",
}
_TENTHS = {"high": "predicted highest", "low": "predicted lowest", "likely": "likeliest to be rare"}
_HEADLINES = {
    "helps": "Balancing helps for {target}",
    "no gain": "Balancing brings no clear gain for {target}",
    "no skill": "These columns do not clearly predict {target}, so balancing is no help",
    "one row": "One value of {target} swamps the test of balancing",
    "too few": "There are too few rare values of {target} to test balancing",
}
_ADVICE = {
    "no skill": "Expect little more from it than from the average, and look for other columns.",
    "one row": "Row {row}, counting from 0, has {value:,.10g}. If that is a mistake, correct it.",
    "too few": "It takes {enough}, and there are {rare:count}. Try a lower rare.coefficient.",
}
_CHANGE = {"change": lambda share: f"{share:+z.0%}".replace("-", "−").replace("+0%", "0%")}
_GLOSSARY = Glossary("imbalanced", _CHANGE)
_SHOWN = 10  # rows of a list in which none is singled out
_MIN_IMPORTANCE = 1.01  # a judgement: the least ratio of errors with and without a column shuffled


class StudyReport(Report[Imbalanced]):
    """The answer and the list come from the fit alone, and the rest from the nested test."""

    tracker: Any

    def predictions(self) -> Html:
        """The answer, a picture and the list: of the new rows, or else of the table's own."""
        study, model, rows = self.study, self.study.model_, self.own(self.tracker.ranked, "row")
        rows = rows.assign(new=False) if self.part else rows  # a part singles out no rows
        table = self._list(rows.assign(rank=range(1, len(rows) + 1)))
        totals = rows[["expected", "prediction"]].sum().map(table.fields["expected"].write)
        due = rows["rare_chance"].sum()
        facts = dict(totals, rows=len(rows), target=study.target_, due=round(due, int(due < 10)))
        total = "Of {rows:# new row}, expect {due:,g} to be rare; {target} should total {expected}."
        warning = "Do not add up the predictions: they lean, and come to {prediction}."
        hint = "To predict further rows, name their file as data.new in the parameters."
        answer = () if self.part else self._answer()  # a part's headline is its own total
        self._summary["balancing_helps"] = model.gain_.helps  # at the top of metrics.json
        return show.together(
            self.finding(*answer, say(total, **facts) if self.tracker.new else None),
            None if self.part else show.charts(_choice_chart(model.validated_, model.gain_)),
            self.table(table),
            show.note(say(warning, **facts) if model.gain_.helps else None),
            self.since_last_list() if self.tracker.new else show.note(hint),
        )

    def model(self) -> Html | None:
        """What is rare, and what the model is."""
        study = self.study
        shares = study.recipe_.query("share > 0").set_index("model")["share"]
        parts = fmt.listing(f"{name} ({fmt.percent(share)})" for name, share in shares.items())
        return show.points(
            f"{fmt.percent(study.model_.rare_share_, 1)} of the rows are rare: {self._rare()}.",
            f"The blended model is a weighted average of {parts}. It gives the expected value.",
        )

    def track_record(self) -> Html | None:
        """Earlier predictions whose target is now known."""
        if (record := self.tracker.track_record).empty:
            hint = "To keep these and score them later, name a column of dates as 'time'."
            kept = self.tracker.cycle.remembers or self.study.dataset_.simulated
            return show.note(hint if self.tracker.new and not kept else None)
        top, misses = record["rare"][record["headline"]], record[["prediction", "usual"]]
        misses = (misses.sub(record["actual"], axis="index") ** 2).mean() ** 0.5
        facts = dict(misses.map(fmt.compact), rows=len(record), held=record["held"].sum())
        sentence = say(
            "Earlier reports predicted {rows:# row} whose value is now known. The 90% ranges held"
            " {held:count}. The typical miss was {prediction}, against {usual} for guessing the"
            " average.[ Of the {top:count} singled out, {rare:count} turned out rare.]",
            **facts | {"top": len(top) or None, "rare": top.sum()},
        )
        rows = record.sort_values("issued", ascending=False, kind="stable")
        fields = self._fields(rows, "id row issued prediction actual rare_chance rare")
        file, caption = "track_record.csv", "Earlier predictions, and what happened"
        table = ResultTable(rows, fields, caption=caption, limit=5, file=file, sheet="Track record")
        return show.together(show.text(sentence), self.table(table))

    def methods(self, evidence: ImbalancedEvidence) -> Html:
        """Every method's errors in the nested test."""
        tested, by_metric = evidence.backtest, evidence.scores.set_index(["metric", "method"])
        rows = by_metric.loc["rare_rmse"].assign(rmse=by_metric["value"]["rmse"])
        shifts = rows.filter(like="over_shift").drop(["expected", "naive", "plain", "mean"])
        rows[shifts.columns] = shifts - 1  # as changes, so that the download agrees with the page
        if tested["actual"].min() >= 0:  # or else a share of the total would mean nothing
            rows["total"] = tested[rows.index].sum() / tested["actual"].sum() - 1
        folds, source = evidence.leaned, "earlier rows" if self.study.params.time else "the others"
        rows = rows.rename(index=METHOD_NAMES).reset_index()
        among = ("The tenth " + evidence.coverage["among"].map(_TENTHS)).fillna("All")
        errors = "method rmse value over_shift total"
        ranges = "among rows held rare_due coverage/rare rare_any"
        return show.together(
            show.text(
                f"Each fold of rows was predicted from {source}, with every choice made again. The"
                f" recommended method chose to lean in {folds.sum()} of the {len(folds)}."
            ),
            _GLOSSARY.table(rows, errors, "Errors", file="scores.csv"),
            _GLOSSARY.table(evidence.coverage.assign(among=among), ranges, "Ranges and chances"),
        )

    def columns(self, evidence: ImbalancedEvidence) -> Html | None:
        """The columns without which the error is clearly larger."""
        clear = evidence.importance.query(f"ratio_low > 1 and ratio >= {_MIN_IMPORTANCE}")
        if clear.empty or not evidence.gain.skilful:
            return show.text("No single column clearly matters.")
        rows = clear.assign(growth=clear["ratio"] - 1)
        return _GLOSSARY.table(rows, "column growth", "What the predictions rely on", limit=5)

    def _answer(self) -> Iterator[str]:
        study, (row, _) = self.study, most_extreme(self.study.examples_.target)
        headline = say(_HEADLINES[study.answer_], target=study.target_)
        leans = "does it by leaning towards rare values and " if study.answer_ == "helps" else ""
        yield f"{headline}: use the blended model, which {leans}uses neither SMOGN nor LDS."
        facts = {"row": row, "value": study.examples_.target[row], "enough": ENOUGH_RARE_ROWS}
        yield say(_ADVICE.get(study.answer_, ""), **facts, rare=study.model_.gain_.rare_units)

    def _list(self, rows: pd.DataFrame) -> ResultTable:
        new, id = bool(self.tracker.new), self.tracker.id
        named = {id: Field(id, fmt.as_given)} if id in rows else {}
        entries = f"rank rare_chance prediction expected {'' if new else 'actual'} row"
        fields = self._fields(rows, entries, "row" if named else "")
        top = 0 if self.part or not new else int(rows["headline"].sum())
        return ResultTable(
            rows,
            {"rank": fields["rank"]} | named | fields,
            caption=f"{'New' if new else 'Cross-validated'} rows, likeliest to be rare first",
            limit=top or _SHOWN,
            file="predictions.csv" if new else None,
            sheet="Predictions" if new else "Cross-validated rows",
            carried=[name for name in rows if name not in (*COLUMNS, *CYCLE_COLUMNS)],
            totals=("expected",) if new else ("expected", "actual"),
        )

    def _fields(self, rows: pd.DataFrame, entries: str, detail: str = "") -> dict[str, Field]:
        """With decimals enough to show a typical range to two figures, at any size of value."""
        width = (rows["high"] - rows["low"]).mean() or 1
        scaled = partial(fmt.number, digits=max(0, 1 - math.floor(math.log10(width))))
        leaning = "leaning" if self.study.answer_ == "helps" else None
        glossary = Glossary("imbalanced", {"scaled": scaled}, rare=self._rare(), leaning=leaning)
        return glossary.fields(rows, entries, detail=detail)

    def _rare(self) -> str:
        rarity, target = self.study.model_.rarity_, self.study.examples_.target
        low, high = (float(f"{end:.5g}") for end in rarity.fences(target))
        ends = {"under": low if low > target.min() else -math.inf, "over": high}
        limits = [f"{side} {end:,.10g}" for side, end in ends.items() if math.isfinite(end)]
        words = None if rarity.points else fmt.listing(limits, "or")
        return f"{target.name} {words or 'in the range that the parameters call rare'}"

    def _trust(self, evidence: ImbalancedEvidence) -> Iterator[str]:
        among = evidence.coverage.set_index("among")
        likely, held = among.loc["likely"], 100 * among["held"]["all"]
        if among["rare"]["all"]:
            yield say(
                "In tests, {rare:count} of the {rows:count} rows rated likeliest to be rare were"
                " rare, against {rare_any:count} of any {rows:count}[, {doubt}].",
                **likely,
                doubt=None if likely["more_rare"] else "which is not clearly better",
            )
        yield f"{held:.0f} of every 100 tested values fell in their range, where 90 should."

        # SMOGN and LDS face the test that leaning does.
        rare = evidence.scores.query("metric == 'rare_rmse'").set_index("method")
        gains = rare.loc[list(TREATMENTS)].query("over_shift_high < 1")["value"]
        if not evidence.gain.skilful or evidence.gain.rare_units < ENOUGH_RARE_ROWS:
            yield "These rows cannot show whether SMOGN or LDS helps."
        elif gains.empty:
            yield "On rare rows, neither SMOGN nor LDS clearly beats adding a constant to XGBoost."
        else:
            yield (
                f"{METHOD_NAMES[gains.idxmin()]} does beat adding a constant. Its typical miss on"
                f" rare rows is {fmt.compact(gains.min())}, against"
                f" {fmt.compact(rare['value']['recommended'])} for the recommended method."
            )

    def _files(self) -> dict[str, pd.DataFrame | None]:
        tested = self._tested("backtest", "scores", "importance")
        return {"predictions": self.tracker.to_issue(), "recipe": self.study.recipe_, **tested}

    def _metrics(self) -> dict[str, Any]:
        tested = self._tested("scores", "coverage")
        return {"target": self.study.target_, "recipe": self.study.recipe_, **tested}

    def _labels(self) -> pd.DataFrame:
        if not (new := self.study.dataset_.tables.get("new")):
            remedy = "Name their file as data.new, or remove split_by."
            raise InputError(f"split_by divides the rows to predict, and there are none. {remedy}")
        return new.frame.assign(**new.carried)

    def _part_sections(self) -> dict[str, Html | None]:
        return {"Predictions": self.predictions()}


def _choice_chart(rows: pd.DataFrame, gain: Gain) -> Chart:
    """The errors, in the model's own cross-validation, on which it chose to lean or not."""
    names = {"mean": "The average", "expected": "Blend", "leaned": "Blend, leaning"}
    names["leaned" if gain.helps else "expected"] += " (used)"
    squared = rows[list(names)].sub(rows["actual"], axis="index") ** 2
    parts = {"All rows": squared, "Rare rows": squared[rows["rare"]]}
    errors = pd.DataFrame({name: part.mean() ** 0.5 for name, part in parts.items()})
    errors.loc["Best constant added"] = errors.loc["leaned"] / [1, gain.over_shift.value]
    errors = errors.dropna(subset="Rare rows") if gain.rare_units else errors[["All rows"]][:2]
    beats = "clearly beats" if gain.helps else "is not shown to beat"
    title = f"On rare rows, leaning {beats} adding one constant to all rows"
    if not (gain.skilful and gain.rare_units):
        title = f"The blend {'clearly beats' if gain.skilful else beats} guessing the average"
    return draw.bars(errors.rename(index=names).rename_axis("Model"), f"{title} (typical miss)")
