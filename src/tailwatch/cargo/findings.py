"""The cargo page: the days and their ships first, then the calls, the vessels and the evidence."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from tailwatch.base.additions import carried_headers
from tailwatch.cargo import figures, load, tracking, verdicts
from tailwatch.cargo.calls import ALL_CARGO, BEFORE_ARRIVAL, tonnes
from tailwatch.cargo.evaluate import where
from tailwatch.cargo.features import own_columns
from tailwatch.cargo.params import TARGETS
from tailwatch.cargo.schedule import Schedule
from tailwatch.cargo.study import Cargo, CargoEvidence
from tailwatch.report import Glossary, Panel, Report, ResultTable, Traces, Within, fmt, say, show
from tailwatch.report.markup import Html
from tailwatch.report.split import NOT_GIVEN, part_of
from tailwatch.tables import OWN

# Judgements. A day's expected ships share one line if they are under both limits.
FEW_TONNES, FEW_OF_LARGEST = 100, 0.01
_LOGGED_DAYS = 30  # drawn when there is no day to forecast
_DISMISSED = "Every expected call has been dismissed."
_SHARED = 2**62  # the key of that line


class StudyReport(Report[Cargo]):
    """A call's `key` is its row among the expected calls, or -1 less its row in the log."""

    whole: "StudyReport"

    def days(self) -> Html:
        """What is coming, and each day with the ships and cargo types that add up to it."""
        if self._schedule.days.empty:
            log = self._calls[self._calls.index < 0]
            moved = log.groupby(log["eta"].dt.normalize())[self.study.targets_].sum()
            chart = figures.overview(moved.tail(_LOGGED_DAYS), "The log's last tonnes, by ETA")
            return show.together(self.finding(*self._headline()), show.charts(chart))
        days, lines = self._days, self._lines()
        listed = "name state day/discharge day/load discharge_types load_types"
        ships = self._list(lines, listed, "Ships by working day", "day", limit=50, sheet="Ships")
        listed = "days/day both days/discharge days/load days/calls"
        layout = {"limit": len(days), "within": Within(ships, "day"), "file": "forecast_days.csv"}
        detail = "discharge_types load_types listed"
        table = self._list(days, listed, "Tonnes by day", detail, sheet="Days", **layout)
        drawn = days.set_index("day")[self.study.targets_]
        return show.together(
            self.finding(*self._headline()),
            show.charts(figures.overview(drawn, "Tonnes expected each day")),
            self.table(table),
            show.note(
                "An expected call counts by its chance of moving cargo, and is spread over days as"
                " similar past calls were, or put on its ETA if the log has no actual times. Calls"
                " not yet listed are in no figure, so the days after the last ETA are incomplete."
            ),
        )

    def cargo_types(self) -> Html:
        """The period's totals, and the days by cargo type."""
        plan = self._schedule
        totals, days = (rows[rows["total"] > 0] for rows in (plan.totals, plan.days))
        totals = totals.sort_values(["target", "total"], ascending=[True, False], kind="stable")
        by_day = self._list(days, "day total", "Its days", "target days/cargo", sheet="Cargo types")
        layout: Any = {"limit": len(totals), "within": Within(by_day, ("target", "cargo"))}
        listed = "target days/cargo totals/expected alongside totals/total"
        period = self.table(self._list(totals, listed, "The whole period", **layout))
        charts = () if self.part else figures.by_type(days)  # too slow to draw for every part
        return show.together(period, show.charts(*charts))

    def calls(self) -> Html | None:
        """A row for each call and target, by expected tonnes so that no unlikely cargo leads."""
        rows = self._forecast.sort_values("expected", ascending=False, kind="stable")
        rows = rows.assign(vesselid=self._calls["name"].reindex(rows["row"]).array)
        listed = "vesselid eta calls/target calls/expected probability prediction cargo"
        layout = {"carried": list(self.study.carried_), "file": "forecast.csv", "limit": 10}
        layout |= self._past_calls(rows)
        caption, detail = "Calls, the largest first", "vesseldwt caveat row"
        return self.table(self._list(rows, listed, caption, detail, **layout))

    def track_record(self) -> Html:
        """What is new, and how the calls forecast in earlier cycles turned out."""
        record = self.tracker.track_record
        rows = tracking.summary(record).sort_values(["issued", "target"], ascending=[False, True])
        listed = "issued target record/calls arrived record/expected actual miss naive_miss"
        caption, detail = "Earlier forecasts against the log", "absent unknown cargoes held"
        table = self._list(rows, listed, caption, detail, sheet="Track record", limit=6)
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
        listed = "name next_call last_call visits past/discharge past/load"
        layout = self._past_calls(rows) | {"limit": 5}
        return self.table(self._list(rows, listed, "Vessels", "vesseltype vesseldwt", **layout))

    errors = staticmethod(verdicts.errors)
    later_days = staticmethod(verdicts.later_days)
    balancing = staticmethod(verdicts.balancing)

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

    @cached_property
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

    def _headline(self) -> list[str]:
        """What the expected calls will move, what the ships in port add, and the busiest day."""
        if self.tracker.listed.empty:
            return [
                "No expected calls were given, so there is no forecast.",
                "To forecast, name a file of coming calls under data.expected.",
            ]
        calls = self._forecast[~self._forecast["dismissed"]].drop_duplicates("row")
        none = _DISMISSED if len(self._forecast) else "No call is expected."
        if self._schedule.totals.empty:
            return [none]
        totals = where(self._schedule.totals, cargo=ALL_CARGO)
        span = calls["eta"].dropna().agg(["min", "max"]).dropna().map(fmt.day).unique()
        coming = say(
            "The {calls:# call} expected[ on {day}][ from {days}] should {moves:listing}.",
            calls=len(calls),
            day=span[0] if len(span) == 1 else None,
            days=" to ".join(span) if len(span) == 2 else None,
            moves=[say("{t.target} about {t.expected:tonnes}", t=t) for t in totals.itertuples()],
        )
        days = self._work.groupby("day")["tonnes"].sum()
        peak = "The busiest day is {day:day}, with about {tonnes:tonnes} in all."
        undated = "{n:# call has|# calls have} no ETA, and {n:is|are} in no day's tonnes."
        return [
            coming if len(calls) else none,
            say("Ships already in port add {t:tonnes}.", t=totals["alongside"].sum() or None),
            say(peak, day=days.idxmax(), tonnes=days.max()) if len(days) > 1 else "",
            say(undated, n=calls["eta"].isna().sum() or None),
        ]

    def _past_calls(self, rows: pd.DataFrame) -> dict[str, Any]:
        """What a vessel's row opens to."""
        calls = self._calls[(self._calls.index < 0) & self._calls["vessel"].isin(rows["vessel"])]
        calls = calls.assign(key=calls.index).sort_values("eta", ascending=False)
        listed = "eta day/discharge day/load days/cargo previousportid nextportid stevedorenames"
        calls["moved"] = calls[self.study.targets_].sum(axis="columns")
        panel = Panel("Tonnes moved at each past call", {"moved": "Tonnes"}, "bars")
        within = Within(self._list(calls, listed, "Past calls"), "vessel")
        return {"within": within, "traces": Traces(calls, "vessel", "eta", [panel])}

    def _list(
        self, rows: pd.DataFrame, entries: str, caption: str, detail: str = "", **layout: Any
    ) -> ResultTable:
        """Rows of calls, which have a `key`, get the carried columns."""
        glossary = Glossary("cargo", level=self.study.params.model.coverage)
        fields = glossary.fields(rows, entries, detail=detail)
        if "key" in rows and "carried" not in layout:
            carried = self.whole._carried
            carried = carried.rename(columns=carried_headers(carried, rows))
            rows, layout["carried"] = rows.join(carried, "key"), list(carried)
        return ResultTable(rows, fields, caption=caption, totals=(*TARGETS, "both"), **layout)

    def _trust(self, evidence: CargoEvidence) -> list[str]:
        return list(verdicts.trust(evidence))

    def _files(self) -> Mapping[str, pd.DataFrame | None]:
        plan, evidence, forecast = self._schedule, self.evidence, self.tracker.listed
        files = {f"forecast_{name}": getattr(plan, name) for name in ("days", "ships", "work")}
        if evidence is None:
            return files | {"forecast": forecast.assign(reference=None)}
        files |= {"forecast": evidence.with_reference(forecast), "balancing": evidence.treatments}
        return files | {"backtest": evidence.backtest, "unseen_vessels": evidence.unseen_vessels}

    def _metrics(self) -> Mapping[str, Any]:
        return {
            "expected": self._schedule.totals,
            "track_record": tracking.summary(self.tracker.track_record),
            **(self.evidence.metrics if self.evidence else {}),
        }

    def _labels(self) -> pd.DataFrame:
        """With a list, a value makes a part only if an expected call or a ship in port has it."""
        own = self._calls.filter(regex=f"^{OWN}").rename(columns=lambda c: c.removeprefix(OWN))
        labels = self._calls[list(BEFORE_ARRIVAL[1:])].assign(**dict(own) | dict(self._carried))
        values = part_of(labels, self.study.params)
        current = values.loc[[*self._forecast["row"], *self._work["key"].unique()]]
        return labels[values.isin(current)].astype(object).fillna("") if len(current) else labels

    def _part_sections(self) -> Mapping[str, Html | None]:
        return {
            "What to expect": self.days(),
            "Cargo types": self.cargo_types(),
            "Expected calls": self.calls(),
            "Every vessel": self.vessels(),
        }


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
