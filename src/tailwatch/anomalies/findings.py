"""The Aadhaar and counts reports, in the words of the user's data."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from tailwatch.anomalies import figures, overview
from tailwatch.anomalies.alerts import MOVERS, amount
from tailwatch.anomalies.evaluate import RULES
from tailwatch.anomalies.layout import UNGROUPED, Layout
from tailwatch.anomalies.overview import Selection
from tailwatch.anomalies.study import AlertEvidence, AnomalyStudy
from tailwatch.common import fmt
from tailwatch.common.fmt import say
from tailwatch.report import Field, Glossary, Panel, Report, ResultTable, Traces, Within, show
from tailwatch.report.markup import Html
from tailwatch.report.traces import MOST_POINTS
from tailwatch.report.words import than

MOST_CHARTED = 5000  # past this many rows, the page has no room for their charts
OUTCOMES = {
    "again": "Went on, or came back",
    "ended": "Back within its usual range",
    "unheard": "No counts since",
    "unchecked": "Cannot be checked on this data",
    "withdrawn": "No longer in the counts",
}
WAYS = {"drop": "fall", "surge": "rise"}
METHODS = {
    "recommended": "This method",
    "reference": "Published method",
    "ears_c2": "EARS C2",
    "naive": "Naive rule",
}
_ON_WIDER = "A wider rise or fall took in other places too. Only this page's own counts are given."


class StudyReport(Report[AnomalyStudy]):
    """Each public method gives one section of the page."""

    whole: "StudyReport"
    _selected: tuple[Any, Selection] | None = None

    def findings(self) -> Html:
        """The answer, one picture, and the current findings."""
        own, layout = self._own, self.study.layout_
        current, wider = own.alerts.query("current and finding"), own.wider.query("current")
        first = pd.concat([current, wider]).query("headline").head(1)
        chart, look = None, None
        for at, top in first.iterrows():
            where = _name(layout, top) if at in current.index and len(own.labels) > 1 else None
            when = dict.fromkeys(map(layout.date, top[["first_date", "last_date"]]))
            why = top["reason"].partition(f" {MOVERS}")[0]
            move = say("the {way}[ in {where}]", way=WAYS[top["direction"]], where=where)
            look = f"Look first at {move}, {' to '.join(when)}. {why}"
            title = say("{count}[ in {where}]", count=layout.heading(top["view"]), where=where)
            chart = figures.counts(layout, own.courses(first.index), first, title)
        return show.together(
            self.finding(self._headline(), look),
            show.charts(chart or figures.total(own, layout.totals[0])),
            self.table(self._charted(current, "Current findings", 20)),
            self.table(self._charted(wider, "During wider rises and falls", 5)),
            show.note(_ON_WIDER if len(wider) else None),
            self.since_last_list(),
            show.note(
                "A finding is a rise or fall too large to put down to chance, even among so many"
                " counts. It is a reason to look, not evidence of wrongdoing. The largest excess or"
                " shortfall leads, unless everything moved at once or the same happens often.",
                *_on_calendar(layout, own.scan.dates, self.study.params.holidays),
            ),
        )

    def lookup(self) -> Html:
        """Every unit and area, each of which opens to its history and its episodes."""
        layout, own = self.study.layout_, self._own
        totals = (figures.total(own, view) for view in layout.totals[:3])
        areas = _named(layout, own.labels)
        if layout.region and own.labels[layout.group].nunique() == 1:
            areas = areas[:2]  # the region's row would only repeat the group's
        return show.together(
            show.text(
                f"Totals are for the {self._window()}. A row opens to its counts (the last"
                f" {MOST_POINTS:,} {layout.period}s at most) and its unusual spells: the findings,"
                " and weaker signs that chance alone could give. A move of many at once is listed"
                " under those that moved most."
            ),
            *(self.table(self._totals(area)) for area in reversed(areas)),
            None if self.part else show.charts(*totals, figures.finding_map(own)),
        )

    def earlier_findings(self) -> Html:
        found, wider = self._own.alerts.query("finding and not current"), self._own.wider
        opening = "These are the largest that ended" if len(found) else "There were none"
        return show.together(
            show.text(f"{opening} before the {self._window()}."),
            self.table(self._charted(found, "Earlier findings", 5)),
            self.table(
                self._charted(wider.query("not current"), "During earlier wider changes", 5)
            ),
        )

    def track_record(self) -> Html:
        """What became of the findings that earlier reports issued."""
        layout, record = self.study.layout_, self.tracker.track_record
        if record.empty:
            return show.together(show.text("No earlier report has issued a finding."))
        outcomes = record["outcome"].value_counts()
        summary = say(
            "Of {count:# finding} issued earlier, {again:count} went on or came back"
            " ({share:percent})[, while {others:percent} of other {units} had a finding since]."
            "[ Today's data no longer shows {withdrawn:count}.]",
            count=len(record),
            again=outcomes.get("again", 0),
            share=(record["outcome"] == "again").mean(),
            others=record["others_again"].mean(),
            units=layout.word("units"),
            withdrawn=outcomes.get("withdrawn"),
        )
        entries = [*_named(layout, record), "issued first_date last_date excess outcome"]
        fields = _glossary(layout).fields(record, " ".join(entries))
        rows = record.sort_values("issued", ascending=False, kind="stable")
        table = ResultTable(rows, fields, caption="Track record", limit=10, file="track_record.csv")
        return show.together(show.text(summary), self.table(table))

    def planted_test(self, evidence: AlertEvidence) -> Html:
        """How many planted changes each method found, and the checks."""
        if (grades := evidence.grades) is None:
            return show.together(show.checks(evidence.checks))
        rows = grades.caught.rename_axis("method").reset_index(name="caught")
        rows["verdict"] = rows["method"][1:].map(grades.verdict)
        caption = f"Of {fmt.count(len(grades.plants))} planted changes"
        glossary, sizes = _glossary(self.study.layout_), grades.plants["size"].map("by_{:g}".format)
        shares = grades.plants.groupby(["volume", sizes])["recommended"].mean().unstack()
        return show.together(
            glossary.table(rows, "method caught audit/verdict", caption),
            show.text("A small change looks like chance, above all where counts are low."),
            glossary.table(
                shares.reset_index(), "volume by_2 by_3 by_5 by_10", "Share found, by size"
            ),
            show.checks(evidence.checks),
        )

    def _trust(self, evidence: AlertEvidence) -> list[str]:
        one_in = int(1 / self.study.params.alerts.false_discovery_rate + 1e-9)
        chance = f"About 1 finding in {one_in:,} is chance, more if counts are erratic"
        if (grades := evidence.grades) is None:
            return [f"{chance}; this data allowed no test of what is missed.", evidence.not_run]
        caught, rule = grades.caught, grades.caught.filter(RULES).idxmax()
        beside = than(grades.verdict(rule), f"a simple rule's {caught[rule]:,}")
        small, *_, large = grades.caught_by("size").to_dict("records")
        return [
            f"{chance}; of {len(grades.plants):,} changes planted as a test this method found"
            f" {caught['recommended']:,}, {beside}.",
            f"It found {fmt.percent(small['recommended'])} of the {small['size']:g}-fold changes,"
            f" and {fmt.percent(large['recommended'])} of the {large['size']:g}-fold ones.",
            evidence.not_run,
        ]

    def _files(self) -> Mapping[str, pd.DataFrame]:
        scores = self.study.score().assign(**getattr(self.evidence, "reference", {}))
        return {"scores": scores, "alerts": self.tracker.listed}

    def _metrics(self) -> Mapping[str, Any]:
        alerts, evidence = self.tracker.listed, self.evidence
        metrics = {
            "train_until": self.study.train_until_,
            "episodes": len(alerts),
            "current_episodes": alerts["current"].sum(),
            "findings": alerts["finding"].sum(),
            "current_findings": (alerts["current"] & alerts["finding"]).sum(),
            "levels": self.study.scores_["level"].value_counts(normalize=True),
        }
        if evidence:
            grades, traits = evidence.grades, ("volume", "size", "kind")
            by_trait = {f"by_{trait}": grades and grades.caught_by(trait) for trait in traits}
            metrics["audit"] = {"methods": evidence.scores, **by_trait}
        return metrics

    def _labels(self) -> pd.DataFrame:
        layout, labels = self.study.layout_, self._own.labels
        return labels[[*_named(layout, labels), *self._own.carried]].set_axis(labels[layout.unit])

    def _part_sections(self) -> Mapping[str, Html]:
        return {
            "Current findings": self.findings(),
            "Totals and look-up": self.lookup(),
            "Earlier findings": self.earlier_findings(),
        }

    @property
    def _own(self) -> Selection:
        """This report's units, as the study was last fitted."""
        if self._selected is None and self.part:
            labels = self.own(self.whole._own.labels, self.study.layout_.unit)
            self._selected = self.tracker, self.whole._own.part(labels)
        if self._selected is None or self._selected[0] is not self.tracker:
            self._selected = self.tracker, Selection.of(self.study, self.tracker.listed)
        return self._selected[1]

    def _headline(self) -> str:
        own, layout = self._own, self.study.layout_
        rarity = own.scan.rarity.value[overview.current(own.scan, self.study.params.alerts)]
        judged = pd.DataFrame(rarity[:, own.labels.index]).notna().any().sum()
        count, wider = own.alerts["headline"].sum(), own.wider.query("headline")["direction"]
        moves = {"drop": "low during a wider fall", "surge": "high during a wider rise"}
        move = moves[wider.iloc[0]] if len(wider) else None
        units = fmt.plural(judged, layout.word(layout.unit), layout.word("units"))
        units += f" checked (of {len(own.labels):,})" if judged < len(own.labels) else ""
        scope = (f"among {units} " if len(own.labels) > 1 else "") + f"in the {self._window()}"
        if count:
            sentence = "{count:# finding} {scope}[, and counts were {move}]."
            return say(sentence, count=count, scope=scope, move=move)
        if move:
            return f"No local finding {scope}, but counts were {move}."
        if not judged:
            return f"Nothing could be checked in the {self._window()}: there are too few counts."
        if own.alerts["dismissed"].any() or own.wider["dismissed"].any():
            return f"Your reviews dismiss every finding {scope}."
        return f"Nothing beyond chance {scope}."

    def _window(self) -> str:
        scan, layout, settings = self.study.scan_, self.study.layout_, self.study.params.alerts
        periods = len(scan.dates[overview.current(scan, settings)])
        periods = settings.current_days if layout.period == "day" else periods
        span = fmt.plural(periods, layout.period).removeprefix("1 ")
        return f"{span} {'to' if periods > 1 else 'of'} {layout.date(scan.dates[-1])}"

    def _charted(self, rows: pd.DataFrame, caption: str, limit: int) -> ResultTable | None:
        """A list of episodes, each of which opens to its chart."""
        if rows.empty:
            return None
        layout, courses = self.study.layout_, self._own.courses(rows.index[:MOST_CHARTED])
        parts = rows["reason"].str.partition(MOVERS)
        rows = rows.assign(reason=parts[0].str.strip(), _more=parts[1] + parts[2])
        places = [name for name in _named(layout, rows) if name != layout.region]
        shown = f"{' '.join(places)} first_date last_date observed expected reason"
        detail = f"_more excess peak_risk {layout.region or ''} members"
        series = {"observed": "Counted", "expected": "Expected"}
        panel = Panel(f"Count a {layout.period}", series, "bars")
        return ResultTable(
            rows.assign(alert=rows.index),
            _glossary(layout).fields(rows, shown, detail=detail),
            caption=caption,
            limit=limit,
            file="alerts.csv",
            carried=[name for name in self._own.carried if name in rows],
            traces=Traces(courses, "alert", "date", [panel], shade=("first_date", "last_date")),
        )

    def _totals(self, area: str) -> ResultTable:
        own, layout, glossary = self._own, self.study.layout_, _glossary(self.study.layout_)
        since = own.scan.dates[overview.current(own.scan, self.study.params.alerts)][0]
        rows = own.totals(area, since)
        shown = " ".join([*_named(layout, rows), "totals/units n_current n_earlier last_count"])
        fields = glossary.fields(rows, shown, detail="totals/excess")
        fields |= {f"total_{view}": Field(layout.heading(view), amount) for view in layout.totals}
        episodes, title = own.within(area), f"By {layout.word(area)}"
        entries = glossary.fields(episodes, f"first_date last_date {layout.unit} finding reason")
        panels = [
            Panel(layout.heading(v), {f"total_{v}": "Counted", f"expected_{v}": "Expected"}, "bars")
            for v in layout.totals
        ]
        return ResultTable(
            rows,
            fields,
            caption=title,
            limit=10,
            carried=[name for name in own.carried if name in rows],
            totals=("units", *(f"total_{view}" for view in layout.totals)),
            traces=Traces(own.histories(area), area, "date", panels),
            within=Within(
                ResultTable(episodes, entries, caption="Unusual spells", limit=10), "_owner"
            ),
        )


def _on_calendar(layout: Layout, dates: pd.DatetimeIndex, place: str | None) -> Iterator[str]:
    if layout.period in ("day", "week") and place:
        yield f"The numbers expected allow for public holidays (holidays: {place})."
    elif layout.period in ("day", "week"):
        yield "A public holiday can be a finding, until a setting like 'holidays: US' is added."
    if (dates[-1] - dates[0]).days < 2 * 365:
        yield "A yearly season can be a finding, since it takes two years of data to learn."


def _glossary(layout: Layout) -> Glossary:
    formats: dict[str, Any] = {
        "quantity": amount,
        "outcome": OUTCOMES.__getitem__,
        "method": lambda name: METHODS.get(name, name),
        "strength": lambda is_finding: "Finding" if is_finding else "Weaker sign",
    }
    headings = {name: layout.heading(name) for name in ("unit", "units", "group")}
    return Glossary("anomalies", formats, period=layout.period, **headings)


def _named(layout: Layout, rows: pd.DataFrame) -> list[str]:
    """The columns for a unit, its group and its region, as far as the rows name them."""
    places = rows.filter(layout.nested)
    return [n for n in places if n == layout.unit or (places[n].dropna() != UNGROUPED).any()]


def _name(layout: Layout, alert: pd.Series) -> str:
    unit, is_spread = alert[layout.unit], alert["kind"] == "spread"
    if alert["scope"] != "unit" and not is_spread:
        return unit[0].lower() + unit[1:]
    return say(
        "[{noun} ]{unit}[ and {others:count} nearby][ ({group})]",
        noun=layout.word(layout.unit) if unit.isdigit() else None,
        unit=unit,
        others=alert["units"] - 1 if is_spread else None,
        group=None if alert[layout.group] == UNGROUPED else alert[layout.group],
    )
