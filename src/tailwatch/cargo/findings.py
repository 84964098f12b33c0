"""The cargo page: the days and their ships first, then the calls, the vessels and the evidence."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from tailwatch.base.additions import carried_headers
from tailwatch.cargo import load, tracking
from tailwatch.cargo.calls import tonnes
from tailwatch.cargo.evaluate import EVERY_CARGO, beats_rules, on_later_calls, where
from tailwatch.cargo.features import own_columns
from tailwatch.cargo.params import ALL_CARGO, BEFORE_ARRIVAL, TARGETS
from tailwatch.cargo.schedule import Schedule
from tailwatch.cargo.study import Cargo, CargoEvidence
from tailwatch.report import Glossary, Html, Report, Within, draw, fmt, say, show, words
from tailwatch.report.result_table import ResultTable
from tailwatch.report.split import NOT_GIVEN, part_of
from tailwatch.tables import OWN

# Judgements. A day's expected ships share one line if they are under both limits.
FEW_TONNES, FEW_OF_LARGEST = 100, 0.01
_SHARED = 2**62  # the key of that line, beyond any call's
_QUIET_DAY = 0.05  # of the busiest; the last days under this are folded away
_MOST_DAYS = 60  # of the past, in a chart
METHODS = words.METHODS | {
    "typical": "Median cargo",
    "by_cargo": "Naive rule by cargo",
    "without_route": "Recommended, no ports or stevedores",
    "before_split": "Both, wrongly done before the split",
}


class StudyReport(Report[Cargo]):
    """A call's `key` is its row among the expected calls, or -1 less its row in the log."""

    whole: "StudyReport"

    def days(self) -> Html:
        """What is coming, and each day with the ships and cargo types that add up to it."""
        if self._schedule.days.empty:
            log = self._calls[self._calls.index < 0]
            moved = log.groupby(log["eta"].dt.normalize())[self.study.targets_].sum()
            return self._lead(moved.tail(_MOST_DAYS), "The log's last tonnes, by ETA")
        days, lines = self._days(), self._lines()
        entries = "name state discharge load discharge_types load_types"
        ships = self._list(lines, entries, "Ships by working day", "day", limit=50, sheet="Ships")
        busy = (days["total"] >= _QUIET_DAY * days["total"].max()) | days["listed"]
        shown = days.loc[: busy[::-1].idxmax()].set_index("day")[self.study.targets_]
        layout = {"limit": len(shown), "within": Within(ships, "day"), "file": "forecast_days.csv"}
        entries = "days/day both discharge load"
        detail = "days/calls discharge_types load_types listed"
        table = self._list(days, entries, "Tonnes by day", detail, sheet="Days", **layout)
        note = show.note(
            "An expected call counts by its chance of moving cargo, and is spread over days as"
            " similar past calls were, or put on its ETA if the log has no actual times. Calls"
            " not yet listed are in no figure, so the days after the last ETA are incomplete."
        )
        return show.together(self._lead(shown, "Tonnes expected each day"), self.table(table), note)

    def cargo_types(self) -> Html | None:
        """The period's totals, and the days by cargo type."""
        plan = self._schedule
        totals, days = (rows[rows["total"] > 0] for rows in (plan.totals, plan.days))
        totals = totals.sort_values(["target", "total"], ascending=[True, False], kind="stable")
        by_day = self._list(days, "day total", "Its days", "target days/cargo", sheet="Cargo types")
        layout: Any = {"limit": len(totals), "within": Within(by_day, ("target", "cargo"))}
        entries = "target days/cargo totals/expected alongside totals/total"
        return self.table(self._list(totals, entries, "The whole period", **layout))

    def calls(self) -> Html | None:
        """A row for each call and target, by expected tonnes so that no unlikely cargo leads."""
        rows = self._forecast.sort_values("expected", ascending=False, kind="stable")
        rows = rows.assign(vesselid=self._calls["name"].reindex(rows["row"]).array)
        entries = "vesselid eta calls/target calls/expected probability prediction cargo"
        layout = {"carried": list(self.study.carried_), "file": "forecast.csv", "limit": 10}
        caption, detail, past = "Calls, the largest first", "vesseldwt caveat row", self._past(rows)
        return self.table(self._list(rows, entries, caption, detail, within=past, **layout))

    def track_record(self) -> Html:
        """What is new, and how the calls forecast in earlier cycles turned out."""
        record = self.tracker.track_record
        rows = tracking.summary(record).sort_values(["issued", "target"], ascending=[False, True])
        entries = "issued target record/calls arrived record/expected actual miss naive_miss"
        caption, detail = "Earlier forecasts against the log", "absent unknown cargoes held"
        table = self._list(rows, entries, caption, detail, sheet="Track record", limit=6)
        sentences = track_record(record, self.study.params.model.coverage)
        return show.together(self.since_last_list(), show.points(*sentences), self.table(table))

    def vessels(self) -> Html | None:
        """Every vessel, expected or logged, with its latest particulars and its past calls."""
        calls = self._calls.sort_values("eta")
        past = calls["eta"].where(calls.index < 0)
        coming = calls["eta"].where(calls.index >= 0)
        calls = calls.assign(key=calls.index, last_call=past, visits=past, next_call=coming)
        how = dict.fromkeys(["key", "name", "vesseltype", "vesseldwt", "last_call"], "last")
        how |= {"next_call": "min", "visits": "count"} | dict.fromkeys(self.study.targets_, "sum")
        rows = calls.groupby("vessel", as_index=False).agg(how)
        rows = rows.sort_values(self.study.targets_, ascending=False)
        entries = "name next_call last_call visits past/discharge past/load"
        layout = {"within": self._past(rows), "limit": 5}
        return self.table(self._list(rows, entries, "Vessels", "vesseltype vesseldwt", **layout))

    def errors(self, evidence: CargoEvidence) -> Html:
        """The later cargoes in counts, and each method's average miss in each test."""
        scores = where(evidence.scores, baseline="naive").set_index(["target", "method"])
        misses = where(scores, metric="mae")
        table = where(misses, split="chronological").assign(
            verdict=lambda rows: rows["verdict"].drop("naive", level="method"),
            largest=where(scores, metric="top_decile_mae", split="chronological")["value"],
            **{split: where(misses, split=split)["value"] for split in ("nested", "grouped")},
        )
        entries = "tonnes/target method later/value later/verdict largest nested grouped"
        later = where(evidence.coverage, split="chronological")
        counts = "tonnes/target group cargoes closer further held width"
        in_full = evidence.params.reference.in_full and "vesseldwt" in evidence.calls
        cut_down = "This is a cut-down reference: it had a smaller search, or no deadweight."
        counted = self._glossary.table(later, counts, "The later cargoes")
        averaged = self._glossary.table(table.reset_index(), entries, "Average miss, in tonnes")
        return show.together(counted, averaged, show.note(None if in_full else cut_down))

    def later_days(self, evidence: CargoEvidence) -> Html | None:
        """For each target, the later days as they would have been forecast, and as they were."""
        title = (
            "Daily {d.target} averaged {d.actual:tonnes}, was missed by {d.miss:tonnes}, and was"
            " within its range on {d.held} of {d.days:# day}"
        )
        charts = []
        for score in where(evidence.daily, cargo=ALL_CARGO).itertuples():
            days = where(evidence.hindcast[1], cargo=ALL_CARGO, target=score.target)
            days = days.tail(_MOST_DAYS).set_index("day").rename(columns=str.capitalize)
            forecast = {"line": days["Expected"], "ranges": days[["Low", "High"]]}
            charts.append(draw.timeline(days[["Actual"]], say(title, d=score), **forecast))
        return show.charts(*charts)

    def balancing(self, evidence: CargoEvidence) -> Html | None:
        """Whether the reference's balancing helps, overall and on rare calls."""
        rows = evidence.metrics["balancing"].set_index(["target", "method"])
        table = where(rows, metric="mae").join(where(rows, metric="rare_mae").add_prefix("rare_"))
        for verdict, change in (("verdict", "difference"), ("rare_verdict", "rare_difference")):
            table[verdict] = table[verdict].where(table[change].abs() > 0)
        entries = "tonnes/target balancing/method value balancing/verdict rare_value rare_verdict"
        return self._glossary.table(table.reset_index(), entries, "Average miss, in tonnes")

    @property
    def _glossary(self) -> Glossary:
        formats = {"method": lambda name: METHODS.get(name, name)}
        return Glossary("cargo", formats, level=self.study.params.model.coverage)

    @cached_property
    def _calls(self) -> pd.DataFrame:
        """This report's expected and logged calls, by key."""
        if self.part:
            return self.whole._calls.loc[self._members]
        study = self.study
        log = study.log_.assign(**{target: tonnes(study.log_, target) for target in study.targets_})
        calls = _keyed(study.expected_, log)
        calls = calls.reindex(columns=["eta", *BEFORE_ARRIVAL, *own_columns(log), *study.targets_])
        calls = calls.astype(dict.fromkeys(BEFORE_ARRIVAL[1:], "str"))
        vessel = tracking.vessel_keys(calls)
        name = calls["vesselid"].fillna(vessel.replace(" dwt", "Not named"))
        return calls.assign(vessel=vessel, name=name)

    @cached_property
    def _carried(self) -> pd.DataFrame:
        log = self.study.dataset_
        return _keyed(log.expected()[1], load.carried(log.tables["calls"]))

    @cached_property
    def _forecast(self) -> pd.DataFrame:
        rows = self.own(self.tracker.listed, "row")
        return rows.assign(cargo=rows["row"].map(self._calls["cargo"])) if self._one_cargo else rows

    @property
    def _one_cargo(self) -> bool:
        """Whether this part is a cargo. Its analogues' cargo types would name other parts."""
        named = self.part and self.whole._calls["cargo"].count()
        return bool(named and self._calls["cargo"].fillna(NOT_GIVEN).eq(self.part).all())

    @cached_property
    def _schedule(self) -> Schedule:
        listed, keys = self.tracker.listed, self._calls.index
        dismissed = listed.loc[listed["dismissed"], "row"]
        plan = self.study.schedule(without=dismissed, rows=keys, log_rows=-1 - keys[keys < 0])
        if not self._one_cargo:
            return plan
        days, totals = (where(rows, cargo=ALL_CARGO) for rows in (plan.days, plan.totals))
        return Schedule(plan.ships, days, totals, plan.work.assign(cargo=ALL_CARGO))

    @cached_property
    def _work(self) -> pd.DataFrame:
        work = self._schedule.work
        return work.assign(key=work["row"].mask(work["in_port"].astype(bool), -1 - work["row"]))

    def _days(self) -> pd.DataFrame:
        """A row for each day, with a column for each target."""
        rows = where(self._schedule.days, cargo=ALL_CARGO)
        ends = rows.pivot(index="day", columns="target", values=["total_low", "total_high"])
        ends.columns = [name.replace("total", target) for name, target in ends.columns]
        days = rows.groupby("day").agg({"calls": "first", "listed": "first", "total": "sum"})
        days = days.join([ends, _by_target(self._work, ["day"], self.study.targets_)])
        both = days["total"] if len(self.study.targets_) > 1 else None
        return days.fillna(dict.fromkeys([*ends, *TARGETS], 0)).assign(both=both).reset_index()

    def _lines(self) -> pd.DataFrame:
        """A row for each ship and day, the most tonnes first. Ships of few tonnes share one."""
        work = self._work
        size = work.groupby(["day", "key"])["tonnes"].transform("sum")
        limit = min(FEW_TONNES, FEW_OF_LARGEST * size.max())
        few = work["key"].where((size < limit) & (work["key"] >= 0))
        ships = few.groupby(work["day"]).transform("nunique").where(few.notna(), 1)
        work = work.assign(key=work["key"].mask(ships > 1, _SHARED), ships=ships)
        lines = work.groupby(["day", "key"]).agg({"ships": "first", "tonnes": "sum"})
        lines = lines.join(_by_target(work, ["day", "key"], self.study.targets_)).reset_index()
        lines = lines.join(self._calls[["name", "eta"]], "key")
        shared = lines["ships"].map(fmt.count).astype("str") + f" ships under {limit:.3g} t each"
        due = "Due " + lines["eta"].map(fmt.day, "ignore").astype("str")
        lines["state"] = due.mask(lines["key"] < 0, "In port")
        lines["tonnes"] = lines["tonnes"].where(lines["ships"] == 1)  # the shared line comes last
        lines["name"] = lines["name"].fillna(shared)
        return lines.sort_values(["day", "tonnes"], ascending=[True, False])

    def _lead(self, days: pd.DataFrame, title: str) -> Html:
        days = days.rename(columns=str.capitalize)
        chart = draw.timeline(days, title) if days.any(axis=None) else None
        return show.together(self.finding(*self._headline()), show.charts(chart))

    def _headline(self) -> list[str]:
        """What the expected calls will move, what the ships in port add, and the busiest day."""
        if self.tracker.listed.empty:
            advice = "To forecast, name a file of coming calls under data.expected."
            return ["No expected calls were given, so there is no forecast.", advice]
        calls = self._forecast[~self._forecast["dismissed"]].drop_duplicates("row")
        dismissed = "Every expected call has been dismissed."
        none = dismissed if len(self._forecast) else "No call is expected."
        if self._schedule.totals.empty:
            return [none]
        totals = where(self._schedule.totals, cargo=ALL_CARGO)
        span = calls["eta"].dropna().agg(["min", "max"]).dropna().map(fmt.day).unique()
        moves = [say("{t.target} about {t.expected:tonnes}", t=t) for t in totals.itertuples()]
        when = {1: "on {}", 2: "from {} to {}"}.get(len(span), "").format(*span) or None
        coming = "The {n:# call} expected[ {when}] should {moves:listing}."
        days = self._work.groupby("day")["tonnes"].sum()
        peak = "The busiest day is {day:day}, with about {tonnes:tonnes} in all."
        undated = "{n:# call has|# calls have} no ETA, and {n:is|are} in no day's tonnes."
        return [
            say(coming, n=len(calls), when=when, moves=moves) if len(calls) else none,
            say("Ships already in port add {t:tonnes}.", t=totals["alongside"].sum() or None),
            say(peak, day=days.idxmax(), tonnes=days.max()) if len(days) > 1 else "",
            say(undated, n=calls["eta"].isna().sum() or None),
        ]

    def _past(self, rows: pd.DataFrame) -> Within:
        """What a vessel's row opens to."""
        calls = self._calls[(self._calls.index < 0) & self._calls["vessel"].isin(rows["vessel"])]
        calls = calls.assign(key=calls.index).sort_values("eta", ascending=False)
        entries = "eta discharge load days/cargo previousportid nextportid stevedorenames"
        return Within(self._list(calls, entries, "Past calls"), "vessel")

    def _list(self, rows: pd.DataFrame, *described: str, **layout: Any) -> ResultTable:
        """Rows of calls, which have a `key`, get the carried columns."""
        if "key" in rows and "carried" not in layout:
            carried = self.whole._carried
            carried = carried.rename(columns=carried_headers(carried, rows))
            rows, layout["carried"] = rows.join(carried, "key"), list(carried)
        return self._glossary.result_table(rows, *described, totals=(*TARGETS, "both"), **layout)

    def _trust(self, evidence: CargoEvidence) -> Iterator[str]:
        """The test that is closest to real use, in counts, and then its average misses."""
        later = where(evidence.coverage, split="chronological", group=EVERY_CARGO)
        counts, targets = later.sum(numeric_only=True), evidence.targets
        won = [target for target in targets if beats_rules(evidence.scores, target)]
        verdict = (
            "Of the last {n.cargoes:count} cargoes, the forecast was closer on {n.closer:count} and"
            " a simple rule on {n.further:count}; on average it is {sure} better[ for {won} only]."
        )
        only = won[0] if 0 < len(won) < len(targets) else None
        yield say(verdict, n=counts, sure="clearly" if won else "not clearly", won=only)
        usual = "the share of the ship's deadweight that is usual for its type"
        if "vesseldwt" not in evidence.calls:
            usual = f"the median of each {'cargo' if 'cargo' in evidence.calls else 'vessel type'}"
        yield f"That naive rule takes {usual}."
        misses = (
            "The forecast missed a {rule.target} by {rule.value:tonnes} on average, which is {than}"
            " ({rule.theirs:tonnes})[, and {other} ({typical.theirs:tonnes})]."
        )
        for rows in (on_later_calls(evidence.scores, target) for target in targets):
            rule, typical = rows.loc["naive"], rows.loc["typical"]
            than, other = words.than(rule.verdict, "the rule"), None
            if typical.verdict != "better":
                other = words.than(typical.verdict, "always taking the median cargo")
            yield say(misses, rule=rule, typical=typical, than=than, other=other)
        days = where(evidence.daily, cargo=ALL_CARGO)[["held", "days"]].sum()
        held = f"{counts.held:,.0f} of those cargoes, and for {days.held} of {days.days} days"
        yield f"The {evidence.params.model.coverage:.0%} range held for {held}."

    def _files(self) -> Mapping[str, pd.DataFrame | None]:
        plan, evidence, forecast = self._schedule, self.evidence, self.tracker.listed
        files = {f"forecast_{name}": getattr(plan, name) for name in ("days", "ships", "work")}
        files |= self._tested("backtest", "unseen_vessels")
        files["balancing"] = evidence.treatments if evidence else None
        if evidence and len(forecast):
            return files | {"forecast": evidence.with_reference(forecast)}
        return files | {"forecast": forecast.assign(reference=None)}

    def _metrics(self) -> Mapping[str, Any]:
        record = tracking.summary(self.tracker.track_record)
        tested = self.evidence.metrics if self.evidence else {}
        return {"expected": self._schedule.totals, "track_record": record, **tested}

    def _labels(self) -> pd.DataFrame:
        """With a list, a value makes a part only if an expected call or a ship in port has it."""
        own = self._calls.filter(regex=f"^{OWN}").rename(columns=lambda c: c.removeprefix(OWN))
        labels = self._calls[list(BEFORE_ARRIVAL[1:])].assign(**dict(own) | dict(self._carried))
        values = part_of(labels, self.study.params)
        current = values.loc[[*self._forecast["row"], *self._work["key"].unique()]]
        return labels[values.isin(current)].astype(object).fillna("") if len(current) else labels

    def _part_sections(self) -> Mapping[str, Html | None]:
        lead = {"What to expect": self.days(), "Cargo types": self.cargo_types()}
        return lead | {"Expected calls": self.calls(), "Every vessel": self.vessels()}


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
    return sentences or [waiting if len(record) else "No earlier forecast can be checked yet."]


def _keyed(expected: pd.DataFrame, log: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([expected, log.set_axis(-1 - log.index)]).rename_axis(None)


def _by_target(work: pd.DataFrame, by: list[str], targets: list[str]) -> pd.DataFrame:
    """For each target, a column of tonnes, and one of text with those of each cargo type."""
    rows = work.groupby([*by, "target", "cargo"], as_index=False)["tonnes"].sum()
    sums = rows.pivot_table("tonnes", by, "target", "sum").reindex(columns=targets).fillna(0)
    rows = rows[rows["cargo"] != ALL_CARGO].sort_values("tonnes", ascending=False)
    rows["text"] = rows["cargo"].astype("str") + " " + rows["tonnes"].map(fmt.count).astype("str")
    texts = rows.groupby([*by, "target"])["text"].agg("; ".join).unstack()
    return sums.join(texts.add_suffix("_types"))
