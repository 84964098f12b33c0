"""Result frames as sentences and tables: the answer first, then the evidence and the method."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from tailwatch.cargo import tracking
from tailwatch.cargo.calls import ALL_CARGO, vessel_types
from tailwatch.cargo.checks import beats_rules, lacking
from tailwatch.cargo.evaluate import (
    ALL_CALLS,
    LARGEST_TENTH,
    SIZE_CLASSES,
    on_later_calls,
    row,
    where,
)
from tailwatch.cargo.features import own_columns, reference_features
from tailwatch.cargo.figures import TESTS, method_name
from tailwatch.cargo.schedule import Schedule
from tailwatch.cargo.study import Cargo, CargoEvidence
from tailwatch.report import Field, Glossary, Panel, ResultTable, Traces, fmt, say, show, words
from tailwatch.report.markup import Html

_FORMATS = {"test": TESTS.__getitem__, "method": method_name}
_GLOSSARY = Glossary("cargo", _FORMATS)
_RIVALS = {
    "naive": "the naive rule",
    "typical": "the median cargo",
    "by_cargo": "a naive rule for each cargo",
}


@dataclass(frozen=True)
class Answer:
    """What a planner acts on. `forecast` is the tracker's list."""

    study: Cargo
    forecast: pd.DataFrame
    schedule: Schedule

    @property
    def level(self) -> float:
        return self.study.params.model.coverage

    def headline(self) -> list[str]:
        """What is coming, and the busiest day."""
        if self.forecast.empty:
            return ["No expected calls were given, so the method is only tested."]
        calls = self.forecast[~self.forecast["dismissed"]].drop_duplicates("row")
        if calls.empty:
            return ["Every expected call has been dismissed."]
        totals = where(self.schedule.totals, cargo=ALL_CARGO).itertuples()
        span = calls["eta"].dropna().agg(["min", "max"]).dropna().map(fmt.day).unique()
        coming = say(
            "The {calls:# call} expected[ on {day}][ from {days}] should {moves:listing}.",
            calls=len(calls),
            day=span[0] if len(span) == 1 else None,
            days=" to ".join(span) if len(span) == 2 else None,
            moves=[say("{t.target} about {t.expected:tonnes}", t=total) for total in totals],
        )
        days = where(self.schedule.days, cargo=ALL_CARGO)
        if days["day"].nunique() < 2:
            return [coming]
        days = days.assign(both=days["expected"] + days["alongside"])
        peak, busiest = (days.loc[days[column].idxmax()] for column in ("expected", "both"))
        own = (
            "Their {p.target} peaks on {p.day:day}, at about {p.expected:tonnes} ({level:percent}"
            " range: {p.low:amount} to {p.high:tonnes})."
        )
        sentences = [coming, say(own, p=peak, level=self.level)]
        if busiest["day"] != peak["day"]:
            both = (
                "With the ships already in the log, {p.target} peaks on {p.day:day}, at about"
                " {p.both:tonnes}."
            )
            sentences.append(say(both, p=busiest))
        return sentences

    def tiles(self) -> dict[str, str]:
        label = "To {t.target} ({level:percent} range: {t.low:tonnes} to {t.high:tonnes})"
        totals = where(self.schedule.totals, cargo=ALL_CARGO).itertuples()
        figures = {say(label, t=t, level=self.level): fmt.tonnes(t.expected) for t in totals}
        for target, calls in self.forecast[~self.forecast["dismissed"]].groupby("target"):
            label = f"Calls expected to {target}, of {len(calls):,}"
            figures[label] = f"about {fmt.count(calls['probability'].sum())}"
        return figures

    def guide(self) -> str:
        if self.forecast.empty:
            return (
                "To forecast, name a file of coming calls under data.expected in the parameter"
                " file. It needs the same columns as the log, without the tonnes."
            )
        when = "on the day of its ETA, since the log has no actual arrivals or departures"
        if self.study.log_.filter(["ata", "atd"]).notna().any(axis=None):
            when = "and are spread over the days on which like ships in the log arrived and worked"
        return (
            f"Expected tonnes count each call by its chance of moving cargo, {when}. Search for a"
            " day to get the ships that add up to its tonnes. A range is meant to hold the true"
            f" figure {self.level:.0%} of the time, and leaves out calls that are not yet listed."
        )

    def ships(self) -> ResultTable | None:
        """A row for each ship, target and day of work: day by day, the most tonnes first."""
        if self.schedule.ships.empty:
            return None
        calls = self.forecast.drop(columns="expected")
        rows = self.schedule.ships.merge(calls, on=["row", "target"], validate="m:1")
        rows = rows.sort_values(["day", "expected"], ascending=[True, False])
        # In words, so that a search for a date finds the day of work alone.
        rows["due"] = (rows["day"] - rows["eta"].dt.normalize()).dt.days.map(_due)
        entries = "day target ships/expected"
        return self._list(rows, entries, "Ships by working day", "forecast_ships.csv")

    def calls(self) -> ResultTable | None:
        """A row for each call and target, by expected tonnes so that no unlikely cargo leads."""
        rows = self.forecast.sort_values("expected", ascending=False, kind="stable")
        entries = "eta target calls/expected"
        return self._list(rows, entries, "Calls, the largest first", "forecast.csv")

    def days(self) -> ResultTable | None:
        rows = where(self.schedule.days, cargo=ALL_CARGO).sort_values(["day", "target"])
        idle = {
            "alongside": not rows["alongside"].any(),
            "listed": rows["listed"].all(),
            "by_eta": rows["by_eta"].equals(rows["expected"]),
        }
        rows = rows.drop(columns=[name for name, is_idle in idle.items() if is_idle])
        entries = "day target days/expected days/calls alongside listed"
        return self._by_day(rows, entries, "Tonnes by day", "Days", limit=14)

    def cargo_types(self) -> ResultTable | None:
        rows = self.schedule.days.drop(columns="by_eta")
        rows = rows[(rows["cargo"] != ALL_CARGO) & (rows["expected"] > 0)]
        rows = rows.sort_values(["day", "target", "expected"], ascending=[True, True, False])
        entries = "days/cargo day target days/expected"
        return self._by_day(rows, entries, "Tonnes by day and cargo type", "Cargo types", limit=8)

    def _list(self, rows: pd.DataFrame, entries: str, title: str, file: str) -> ResultTable | None:
        if rows.empty:
            return None
        name = "vesselid" if rows["vesselid"].notna().any() else "row"
        entries = f"{name} {entries} probability prediction cargo"
        fields = _GLOSSARY.fields(rows, entries, detail="vesseldwt caveat due")
        panel = Panel("The vessel's earlier cargoes (t)", {"tonnes": "Tonnes"}, "bars")
        named, carried = self.study.cargoes_.dropna(subset="vesselid"), list(self.study.carried_)
        traces = Traces(named, ("vesselid", "target"), "eta", [panel]) if len(named) else None
        layout = {"file": file, "limit": 10, "carried": carried, "traces": traces}
        return ResultTable(rows, fields, caption=title, sheet=title, **layout)  # type: ignore[arg-type]

    def _by_day(
        self, rows: pd.DataFrame, entries: str, caption: str, sheet: str, limit: int
    ) -> ResultTable | None:
        if rows.empty:
            return None
        fields = Glossary("cargo", level=self.level).fields(rows, entries, detail="by_eta")
        file = "forecast_days.csv"
        return ResultTable(rows, fields, caption=caption, sheet=sheet, file=file, limit=limit)


def track_record(record: pd.DataFrame, level: float) -> list[str]:
    """How the calls forecast in earlier cycles turned out."""
    sentence = (
        "Of {s.calls:# earlier forecast} of {s.target}, {s.arrived:count} can now be checked:"
        " {s.expected:tonnes} were expected and {s.actual:tonnes} moved.[ A cargo was missed by"
        " {s.miss:tonnes} on average, against {s.naive_miss:tonnes} for the naive rule, and the"
        " {level:percent} range held for {s.held:count} of {s.cargoes:count}.]"
        "[ The log does not give the tonnes for {unknown:count} more.]"
    )
    scores = tracking.summary(record, ["target"]).query("arrived > 0").itertuples()
    sentences = [say(sentence, s=s, level=level, unknown=s.unknown or None) for s in scores]
    waiting = "The log does not yet give the tonnes of any call forecast earlier."
    return sentences or [waiting if len(record) else "There is no earlier forecast to check."]


def record_by_issue(record: pd.DataFrame) -> ResultTable | None:
    if record.empty:
        return None
    rows = tracking.summary(record).sort_values(["issued", "target"], ascending=[False, True])
    entries = "issued target record/calls arrived record/expected actual miss naive_miss"
    fields = _GLOSSARY.fields(rows, entries, detail="absent unknown cargoes held")
    caption = "Earlier forecasts against the log"
    return ResultTable(rows, fields, caption=caption, sheet="Track record", limit=6)


def trust(evidence: CargoEvidence) -> Iterator[str]:
    """The plain verdict on the test that is closest to real use, then its figures."""
    targets, level = evidence.targets, evidence.params.model.coverage
    won = [target for target in targets if beats_rules(evidence.scores, target)]
    yield say(
        "On the log's latest calls, the forecast of a ship's tonnes was {verdict} better than the"
        " rules of thumb[ for {won:listing}][, but not for {lost}].",
        verdict="clearly" if won else "not clearly",
        won=won or None,
        lost=next((target for target in targets if won and target not in won), None),
    )
    in_full = evidence.params.reference.in_full and "vesseldwt" in evidence.calls
    reference = "the published reference method" if in_full else "a cut-down reference"
    for target in targets:
        rows = on_later_calls(evidence.scores, target).rename(_RIVALS | {"reference": reference})
        # The median cargo is named only where the forecast does not beat it.
        rows = rows[(rows.index != _RIVALS["typical"]) | (rows["verdict"] != "better")]
        rivals = rows.index + " (" + rows["theirs"].map(fmt.tonnes) + ")"
        alike = rivals.groupby(rows["verdict"], sort=False)
        verdicts = "; ".join(words.than(verdict, fmt.listing(names)) for verdict, names in alike)
        yield f"It missed a {target} by {fmt.tonnes(rows['value'].iloc[0])} on average: {verdicts}."
    later = where(evidence.coverage, split="chronological", group=ALL_CALLS).itertuples()
    yield say(
        "The {level:percent} ranges held for {calls:listing}, and for {days.held:count} of"
        " {days.days:count} daily totals.",
        level=level,
        calls=[say("{r.value:percent} of {r.target}s", r=r) for r in later],
        days=where(evidence.daily, cargo=ALL_CARGO)[["held", "days"]].sum(),
    )
    if absent := lacking(evidence.calls, evidence.study.expected_):
        yield f"The expected calls lack {_columns(absent)}, so they will miss by more."


def rules(log: pd.DataFrame) -> str:
    """What the rules of thumb are for this log."""
    kind = "cargo" if "cargo" in log else "vessel type"
    naive = f"The log has no deadweight, so the naive rule takes the median tonnes of each {kind}."
    if "vesseldwt" in log:
        naive = "The naive rule takes the share of deadweight that is usual for the vessel's type."
        if "cargo" in log:
            naive += " The naive rule by cargo takes the share that is usual for the cargo."
    among = "the vessel's type" if "vesseltype" in log else "all calls, whatever they carry"
    return f"Rules of thumb set the bar. {naive} “Median cargo” is the median tonnes of {among}."


def accuracy(scores: pd.DataFrame) -> Html:
    """For each target, every method's errors in every test."""
    tables = []
    for target, rows in where(scores, baseline="naive").groupby("target"):
        table = _side_by_side(rows, ["split", "method"], "metric")
        entries = "split method mae median_error top_decile_mae"
        tables.append(_GLOSSARY.table(table, entries, f"Errors in {target}, with 95% intervals"))
    return Html("".join(filter(None, tables)))


def special_cases(scores: pd.DataFrame) -> Iterator[str]:
    """The largest cargoes, and what ports and stevedores are worth."""
    shuffled, rule = where(scores, split="nested", baseline="naive"), _RIVALS["naive"]
    top = where(shuffled, metric="top_decile_mae", method="recommended")
    verdicts = [f"{_against(paired, rule)} for {paired.target}" for _, paired in top.iterrows()]
    yield f"On the largest tenth of shuffled calls, the forecast is {fmt.listing(verdicts)}."
    changes = []
    for blind in where(shuffled, metric="mae", method="without_route").itertuples():
        full = row(shuffled, metric="mae", method="recommended", target=blind.target)
        clause = "from {full.value:tonnes} to {blind.value:tonnes} for {blind.target} ({verdict})"
        changes.append(say(clause, full=full, blind=blind, verdict=words.than(blind.verdict, rule)))
    sentence = "Without ports and stevedores, the average miss on shuffled calls goes {by:listing}."
    yield say(sentence, by=changes or None)


def ranges(coverage: pd.DataFrame) -> Iterator[str]:
    for target, rows in where(coverage, split="nested").groupby("target"):
        groups = rows.set_index("group")
        widths = groups["width"].reindex(SIZE_CLASSES).dropna()
        yield say(
            "On shuffled calls the range for {target} held for {every:percent} of all cargoes and"
            " {top:percent} of the largest tenth[, and is typically {small:tonnes} wide for the"
            " smaller ships and {large:tonnes} for the larger].",
            target=target,
            every=groups["value"][ALL_CALLS],
            top=groups["value"][LARGEST_TENTH],
            small=widths.iloc[0] if len(widths) > 1 else None,
            large=widths.iloc[-1] if len(widths) > 1 else None,
        )


def coverage(shares: pd.DataFrame) -> Html:
    """For each target, how often the range held in each group of calls and each test."""
    tables, entries = [], "group coverage/calls width nested chronological grouped"
    for target, rows in shares.groupby("target"):
        table = where(rows, split="nested").merge(_side_by_side(rows, ["group"], "split"))
        caption = f"How often the range for {target} held, with 95% intervals"
        tables.append(_GLOSSARY.table(table, entries, caption))
    return Html("".join(filter(None, tables)))


def later_days(daily: pd.DataFrame, chance: pd.DataFrame) -> Iterator[str]:
    for day in where(daily, cargo=ALL_CARGO).itertuples():
        sentence = (
            "A day's {d.target} averaged {d.mean:tonnes}, and was missed by {d.miss:tonnes} on"
            " average.[ Counting each ship on its ETA missed by {by_eta:tonnes}.]"
        )
        differs = abs(day.miss - day.miss_by_eta) > 1
        yield say(sentence, d=day, by_eta=day.miss_by_eta if differs else None)
    for score in chance.itertuples():
        sentence = (
            "Of {s.calls:# later call}, {s.moved:count} had cargo to {s.target} and the forecast"
            " expected {s.foreseen:count}[; ROC-AUC {s.auc:number.3} ({s.auc_low:number.3} to"
            " {s.auc_high:number.3})].[ It named the right cargo type for {s.cargo_right:percent}"
            " of those cargoes.]"
        )
        yield say(sentence, s=score)


def balancing(scores: pd.DataFrame) -> Iterator[str]:
    """Whether the reference's balancing helps, overall and on rare calls."""
    for target, rows in where(scores, baseline="plain", method="smogn_lds").groupby("target"):
        overall, rare = (_against(row(rows, metric=m), "no balancing") for m in ("mae", "rare_mae"))
        on_rare = "no call is rare, so SMOGN changes nothing"
        if count := rows["rare_calls"].iloc[0]:
            on_rare = f"on the {fmt.plural(count, 'rare call')} it is {rare}"
        yield f"For {target}, balancing with SMOGN and LDS is {overall} overall; {on_rare}."


def treatments(scores: pd.DataFrame) -> Html | None:
    """Each treatment's errors, and their paired differences from no balancing."""
    rows = where(scores, baseline="plain").set_index(["target", "method"])
    rows.loc[rows.index.isin(["plain"], "method"), "difference"] = None
    table = where(rows, metric="mae").join(where(rows, metric="rare_mae").add_prefix("rare_"))
    entries = "tonnes/target balancing/method value difference rare_value rare_difference"
    caption = "Balancing on the same folds; a negative change is a gain, with its 95% interval"
    return _GLOSSARY.table(table.reset_index(), entries, caption)


def optimism(scores: pd.DataFrame) -> Iterator[str]:
    """What balancing before the split would have claimed."""
    for target, rows in where(scores, baseline="smogn_lds").groupby("target"):
        misses = rows.pivot(index="method", columns="metric", values="value")
        sentence = (
            "For {target} it would have claimed an average miss of {rare.before_split:tonnes} on"
            " rare calls (in truth {rare.smogn_lds:tonnes}) and {all.before_split:tonnes} on all"
            " calls (in truth {all.smogn_lds:tonnes})."
        )
        claim = say(sentence, target=target, rare=misses["rare_mae"], all=misses["mae"])
        yield claim or f"For {target} no call is rare, so the order makes no difference."


def by_vessel_type(table: pd.DataFrame, log: pd.DataFrame) -> Html | None:
    blanks = log.drop(columns=own_columns(log)).isna().groupby(vessel_types(log)).sum()
    missing = [
        ", ".join(f"{_columns([name])} {count:,}" for name, count in counts.items() if count)
        for _, counts in blanks.iterrows()
    ]
    table = table.assign(blank=[text or "none" for text in missing])
    return _GLOSSARY.table(table, " ".join(table), "Calls and cargo by vessel type")


def reference(evidence: CargoEvidence) -> Iterator[str]:
    """What the reference learnt from, and how widely it searched."""
    settings, log = evidence.params.reference, evidence.calls
    yield f"Here it learns from {_columns(list(reference_features(log)))}."
    if "vesseldwt" not in log:
        yield "The published method relies on deadweight, which this log lacks."
    yield say(
        "In each of {folds} outer folds it tried {s.candidates:# candidate setting} of"
        " {s.trees:# tree} on {s.inner_folds} inner folds, and kept the one with the lowest median"
        " miss. Candidate 0 is the published setting, which it keeps for unseen vessels.",
        folds=evidence.params.backtest.folds,
        s=settings,
    )
    if not settings.in_full:
        yield "That is less than its usual search, so it does not stand for the published method."
    times = log.reindex(columns=["latesteta", "ata"]).dropna()
    if len(times) and (revised := (times["latesteta"] > times["ata"]).mean()):
        yield (
            f"The latest ETA is after the actual arrival in {fmt.percent(revised)} of calls. The"
            " ETA range may therefore be written afterwards, and only the reference uses it."
        )


def folds(table: pd.DataFrame) -> Html | None:
    fields = _GLOSSARY.fields(table, "tonnes/target fold calls candidate")
    methods = table.columns.drop(list(fields))
    fields |= {name: Field(f"{method_name(name)} (t)", fmt.amount) for name in methods}
    return show.table(table, fields, caption="Median miss in each outer fold")


def final_settings(table: pd.DataFrame) -> Html | None:
    entries = "max_depth learning_rate subsample colsample_bytree min_child_weight reg_lambda gamma"
    caption = "The final reference model, from one more search on the whole log"
    return _GLOSSARY.table(table, f"tonnes/target candidate {entries}", caption)


def _columns(names: list[str]) -> str:
    """The log's columns, as a reader would name them."""
    fields = Glossary("cargo-log").fields(pd.DataFrame(columns=names), " ".join(names))
    return fmt.listing(field.label for field in fields.values())


def _due(days: int) -> str:
    side = "earlier" if days > 0 else "later"
    return f"{fmt.plural(abs(days), 'day')} {side}" if days else "That day"


def _against(paired: pd.Series, rival: str) -> str:
    """A verdict, and the size of the gap where it is clear."""
    gap = None if paired["verdict"] == "unclear" else abs(1 - paired["ratio"])
    return words.than(paired["verdict"], rival) + say(" (by {gap:percent})", gap=gap)


def _side_by_side(rows: pd.DataFrame, index: list[str], by: str) -> pd.DataFrame:
    """A column of values for each kind in `by`, with `_low` and `_high` ones for its bounds."""
    parts = []
    for name, kind in rows.set_index(index).groupby(by):
        names = [name, f"{name}_low", f"{name}_high"]
        parts.append(kind[["value", "low", "high"]].set_axis(names, axis="columns"))
    return pd.concat(parts, axis="columns").reset_index()
