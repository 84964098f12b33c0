"""The Aadhaar and counts reports, in the words of the user's data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from tailwatch.anomalies.alerts import MOVERS, amount
from tailwatch.anomalies.evaluate import RULES
from tailwatch.anomalies.layout import PERIOD_DAYS, UNGROUPED, Layout, recent
from tailwatch.anomalies.load import POSITION
from tailwatch.anomalies.overview import Selection
from tailwatch.anomalies.study import AlertEvidence, AnomalyStudy
from tailwatch.common import fmt
from tailwatch.report import Chart, Field, Glossary, Html, Panel, Report, Traces, Within, draw, show
from tailwatch.report.words import than

MOST_CHARTED = 5000  # past this many rows, the page has no room for their charts
PERIODS_SHOWN = 90
OUTCOMES = {
    "again": "Went on, or came back",
    "ended": "Back within its usual range",
    "unheard": "No counts since",
    "unchecked": "Cannot be checked on this data",
    "withdrawn": "No longer in the counts",
}
METHODS = {"recommended": "This method", "reference": "Published method"}
METHODS |= {"ears_c2": "EARS C2", "naive": "Naive rule"}
_NO_HOLIDAYS = "A public holiday can be a finding, until a setting like 'holidays: US' is added."
_NO_SEASON = "A yearly season can be a finding, since it takes two years of data to learn."


class StudyReport(Report[AnomalyStudy]):
    """Each public method gives one section of the page."""

    whole: "StudyReport"
    _selected: tuple[Any, Any] = None, None

    def findings(self) -> Html:
        """The answer, one picture, and the current findings."""
        own, layout, dates = self._own, self.study.layout_, self.study.scan_.dates
        chart, look, holidays = None, None, self.study.params.holidays
        for at, top in own.alerts.query("headline").head(1).iterrows():
            where = f" in {_name(layout, top)}" if len(own.labels) > 1 else ""
            when = " to ".join(dict.fromkeys(map(layout.date, top[["first_date", "last_date"]])))
            way, why = "fall" if top["direction"] == "drop" else "rise", top["reason"]
            look = f"Look first at the {way}{where}, {when}. {why.partition(f' {MOVERS}')[0]}"
            course = own.courses(pd.Index([at])).drop(columns="alert")
            span = top["first_date"], top["last_date"]
            chart = _timeline(layout, course, layout.heading(top["view"]) + where, span)
        calendar = "Public holidays are allowed for (holidays: {})." if holidays else _NO_HOLIDAYS
        return show.together(
            self.finding(self._headline(), look),
            show.charts(chart or self._total(layout.totals[0])),
            self._listed(own.alerts.query("current and finding"), "Current findings", 20),
            self.since_last_list(),
            show.note(
                "A finding is a rise or fall too large to put down to chance, even among so many"
                " counts. It is a reason to look, not evidence of wrongdoing. The largest excess or"
                " shortfall leads, unless everything moved at once or the same happens often.",
                calendar.format(holidays) if layout.period in ("day", "week") else None,
                _NO_SEASON if (dates[-1] - dates[0]).days < 2 * 365 else None,
            ),
        )

    def lookup(self) -> Html:
        """Every unit and area, each of which opens to its history and its episodes."""
        labels, views = self._own.labels, self.study.layout_.totals
        # An area that holds just one of the next size would only repeat its row.
        areas = labels[_named(self.study.layout_, labels)].nunique().drop_duplicates().index
        return show.together(
            show.text(
                f"Totals are for the {self._window()}. A row opens to its latest counts and its"
                " unusual spells: the findings, and weaker signs that chance alone could give."
                " A move of many at once is listed under those that moved most."
            ),
            *map(self._totals, reversed(areas)),
            show.charts(*map(self._total, views[:3]), self._map()),
        )

    def earlier_findings(self) -> Html:
        found = self._own.alerts.query("finding and not current")
        opening = "These are the largest that ended" if len(found) else "There were none"
        text = show.text(f"{opening} before the {self._window()}.")
        return show.together(text, self._listed(found, "Earlier findings", 5))

    def track_record(self) -> Html | None:
        """What became of the findings that earlier reports issued."""
        layout, record = self.study.layout_, self.tracker.track_record
        if record.empty:
            return show.text("No earlier report has issued a finding.")
        summary = fmt.say(
            "Of {count:# finding} issued earlier, {again:count} went on or came back"
            " ({share:percent})[, while {others:percent} of other {units} had a finding since]."
            "[ Today's data no longer shows {withdrawn:count}.]",
            count=len(record),
            again=(record["outcome"] == "again").sum(),
            share=(record["outcome"] == "again").mean(),
            others=record["others_again"].mean(),
            units=layout.word("units"),
            withdrawn=(record["outcome"] == "withdrawn").sum() or None,
        )
        shown = " ".join([*_named(layout, record), "issued first_date last_date excess outcome"])
        rows = record.sort_values("issued", ascending=False, kind="stable")
        options: dict[str, Any] = {"limit": 10, "file": "track_record.csv"}
        table = _glossary(layout).result_table(rows, shown, "Track record", **options)
        return show.together(show.text(summary), self.table(table))

    def planted_test(self, evidence: AlertEvidence) -> Html | None:
        """How many planted changes each method found, which of them ours found, and the checks."""
        if (grades := evidence.grades) is None:
            return show.checks(evidence.checks)
        rows = grades.caught.rename_axis("method").reset_index(name="caught")
        rows["verdict"] = rows["method"][1:].map(grades.verdict)
        table, plants = _glossary(self.study.layout_).table, grades.plants
        shares = plants.pivot_table("recommended", "volume", "size").rename(columns="x{:g}".format)
        return show.together(
            table(rows, "method caught audit/verdict", f"Of {len(plants):,} planted changes"),
            show.text("A small change looks like chance, above all where counts are low."),
            table(shares.reset_index(), "volume x2 x3 x5 x10", "The share that this method found"),
            show.checks(evidence.checks),
        )

    def _trust(self, evidence: AlertEvidence) -> list[str]:
        one_in = int(1 / self.study.params.alerts.false_discovery_rate + 1e-9)
        chance = f"About 1 finding in {one_in:,} is chance, more if counts are erratic"
        if (grades := evidence.grades) is None:
            return [f"{chance}; this data allowed no test of what is missed.", evidence.not_run]
        caught, rule = grades.caught, grades.caught.filter(RULES).idxmax()
        beside = than(grades.verdict(rule), f"a simple rule's {caught[rule]:,}")
        small, *_, large = grades.plants.groupby("size")["recommended"].mean().items()
        return [
            f"{chance}; of {len(grades.plants):,} changes planted as a test this method found"
            f" {caught['recommended']:,}, {beside}.",
            f"It found {fmt.percent(small[1])} of the {small[0]:g}-fold changes,"
            f" and {fmt.percent(large[1])} of the {large[0]:g}-fold ones.",
            evidence.not_run,
        ]

    def _files(self) -> Mapping[str, pd.DataFrame]:
        scores = self.study.score().assign(**getattr(self.evidence, "reference", {}))
        return {"scores": scores, "alerts": self.tracker.listed}

    def _metrics(self) -> Mapping[str, Any]:
        alerts = self.tracker.listed
        return {
            "train_until": self.study.train_until_,
            "episodes": len(alerts),
            "current_episodes": alerts["current"].sum(),
            "findings": alerts["finding"].sum(),
            "current_findings": (alerts["current"] & alerts["finding"]).sum(),
            "levels": self.study.scores_["level"].value_counts(normalize=True),
        } | ({"audit": {"methods": self.evidence.scores}} if self.evidence else {})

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
        if self._selected[0] is not self.tracker and self.part:
            labels = self.own(self.whole._own.labels, self.study.layout_.unit)
            self._selected = self.tracker, self.whole._own.part(labels)
        elif self._selected[0] is not self.tracker:
            self._selected = self.tracker, Selection.of(self.study, self.tracker.listed)
        return self._selected[1]

    @property
    def _current(self) -> Any:
        """Which of the dates are current."""
        dates = self.study.scan_.dates
        return recent(dates, dates[-1], self.study.params.alerts.current_days)

    def _headline(self) -> str:
        own, layout = self._own, self.study.layout_
        rarities = self.study.scan_.rarity.value[self._current][:, own.labels.index]
        judged = pd.notna(rarities).any(axis=0).sum()
        units = fmt.plural(judged, layout.word(layout.unit), layout.word("units"))
        units += f" checked (of {len(own.labels):,})" if judged < len(own.labels) else ""
        scope = (f"among {units} " if len(own.labels) > 1 else "") + f"in the {self._window()}"
        if count := own.alerts["headline"].sum():
            return f"{fmt.plural(count, 'finding')} {scope}."
        if not judged:
            return f"Nothing could be checked in the {self._window()}: there are too few counts."
        if own.alerts["dismissed"].any():
            return f"Your reviews dismiss every finding {scope}."
        return f"Nothing beyond chance {scope}."

    def _window(self) -> str:
        layout, days = self.study.layout_, self.study.params.alerts.current_days
        periods = days if layout.period == "day" else self._current.sum()
        span = fmt.plural(periods, layout.period).removeprefix("1 ")
        return f"{span} {'to' if periods > 1 else 'of'} {layout.date(self.study.scan_.dates[-1])}"

    def _listed(self, rows: pd.DataFrame, caption: str, limit: int) -> Html | None:
        """A list of episodes, each of which opens to its chart."""
        if rows.empty:
            return None
        layout, courses = self.study.layout_, self._own.courses(rows.index[:MOST_CHARTED])
        parts, places = rows["reason"].str.partition(MOVERS), _named(layout, rows)
        series = {"observed": "Counted", "expected": "Expected"}
        panel = Panel(f"Count a {layout.period}", series, "bars")
        table = _glossary(layout).result_table(
            rows.assign(alert=rows.index, reason=parts[0].str.strip(), _more=parts[1] + parts[2]),
            f"{' '.join(places[:2])} first_date last_date observed expected reason",
            caption,
            f"_more excess peak_risk {layout.region or ''} members",
            limit=limit,
            file="alerts.csv",
            carried=self._own.carried,
            traces=Traces(courses, "alert", "date", [panel], shade=("first_date", "last_date")),
        )
        return self.table(table)

    def _totals(self, area: str) -> Html | None:
        own, layout, glossary = self._own, self.study.layout_, _glossary(self.study.layout_)
        rows = own.totals(area, self.study.scan_.dates[self._current][0])
        shown = " ".join([*_named(layout, rows), "totals/units n_current n_earlier last_count"])
        counts = {f"total_{view}": Field(layout.heading(view), amount) for view in layout.totals}
        entries = f"first_date last_date {layout.unit} finding reason"
        spells = glossary.result_table(own.within(area), entries, "Unusual spells", limit=10)
        panels = [
            Panel(layout.heading(v), {f"total_{v}": "Counted", f"expected_{v}": "Expected"}, "bars")
            for v in layout.totals
        ]
        table = glossary.result_table(
            rows,
            shown,
            f"By {layout.word(area)}",
            "totals/excess",
            limit=10,
            carried=[name for name in own.carried if name in rows],
            totals=("units", *counts),
            traces=Traces(own.histories(area), area, "date", panels),
            within=Within(spells, "_owner"),
        )
        return self.table(replace(table, fields={**table.fields, **counts}))

    def _total(self, view: str) -> Chart | None:
        """This report's units together, in the latest periods."""
        layout, columns = self.study.layout_, [f"total_{view}", f"expected_{view}"]
        course = self._own.daily.groupby("date")[columns].sum(min_count=1).dropna().reset_index()
        title = f"{layout.heading(view)} in total, by {layout.period}"
        return _timeline(layout, course.tail(PERIODS_SHOWN), title)

    def _map(self) -> Chart | None:
        """The group of the first local finding, since distant towns would show only as dots."""
        own, layout = self._own, self.study.layout_
        places = self.study.scan_.places.loc[own.labels.index].dropna(subset=POSITION)
        local = own.episodes[own.alerts["headline"]].query("search in ['unit', 'spread']")
        if not (found := [at for at in local["members"].explode() if at in places.index]):
            return None
        group = places[layout.group][found[0]]
        places = places.assign(finding=places.index.isin(found))[places[layout.group] == group]
        title = f"{'Map' if group == UNGROUPED else group}: findings are in orange"
        return draw.places(places.set_index(layout.unit)[[*POSITION, "finding"]], title)


def _timeline(layout: Layout, course: pd.DataFrame, title: str, *shade: tuple) -> Chart | None:
    """`course` has three columns: dates, counts and expected counts."""
    course = course.set_axis(["Date", "Counted", "Expected"], axis=1).set_index("Date")
    bars, line, days = course[["Counted"]], course["Expected"], PERIOD_DAYS[layout.period]
    return draw.timeline(bars, title, days=days, line=line, shade=shade) if len(course) else None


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
    name = f"{layout.word(layout.unit)} {unit}" if unit.isdigit() else unit
    name += f" and {alert['units'] - 1:,} nearby" if is_spread else ""
    return name if alert[layout.group] == UNGROUPED else f"{name} ({alert[layout.group]})"
