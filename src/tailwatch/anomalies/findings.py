"""The Aadhaar and counts reports, in the words of the user's data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.alerts import MOVERS, amount, counted
from tailwatch.anomalies.evaluate import RULES
from tailwatch.anomalies.load import PERIOD_DAYS, POSITION, UNGROUPED, Layout
from tailwatch.anomalies.models.episodes import with_totals
from tailwatch.anomalies.study import AlertEvidence, AnomalyStudy
from tailwatch.common import fmt
from tailwatch.report import Chart, Field, Glossary, Html, Panel, Report, Traces, Within, draw, show
from tailwatch.report.words import than

MOST_CHARTED = 5000  # past this many rows, the page has no room for their charts
PERIODS_SHOWN = 90
PERIODS_BEFORE, PERIODS_AFTER = 35, 14  # in the chart of an episode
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
_OF_WIDER = "first_date last_date view direction current finding headline new dismissed review"
_ON_WIDER = " It was part of a wider move, of which only this page's counts are given."


@dataclass(frozen=True, repr=False)
class Selection:
    """All units, or some of them, with no name or figure of any other.

    `labels` has a row for each, under its position in the scan, and `daily` its totals by date.
    `alerts` and `episodes` are their rows of the list, and share an index.
    """

    study: AnomalyStudy
    labels: pd.DataFrame
    carried: list[str]
    daily: pd.DataFrame
    episodes: pd.DataFrame
    alerts: pd.DataFrame

    @classmethod
    def of(cls, study: AnomalyStudy, alerts: pd.DataFrame) -> Self:
        layout, scores, days = study.layout_, study.scores_, study.dataset_.frame
        latest = days.groupby(layout.unit)[[*study.carried_]].last().rename(columns=study.carried_)
        labels = study.scan_.places[layout.nested].astype("str").join(latest, on=layout.unit)
        sums = {
            f"{kind}_{view}": scores[[prefix + n for n in measures]].sum(axis=1, min_count=1)
            for view, measures in zip(layout.totals, layout.families.values(), strict=True)
            for kind, prefix in (("total", ""), ("expected", "expected_"))
        }
        daily = scores[["date", *layout.nested]].join(pd.DataFrame(sums))
        return cls(study, labels, list(latest), daily, study.episodes_, alerts)

    def part(self, labels: pd.DataFrame) -> Self:
        """The units that have these `labels`, with their own share of any wider finding."""
        scan, layout, unit = self.study.scan_, self.study.layout_, self.study.layout_.unit
        share = self.episodes["members"].explode().isin(labels.index).groupby(level=0).mean()
        # An earlier carried value may name another part.
        alerts = self.alerts[share == 1].drop(columns=self.carried)
        alerts = alerts.join(labels.set_index(unit)[self.carried], on=unit)
        own = self.episodes[self.episodes["finding"] & (share > 0) & (share < 1)]
        own = own.assign(members=[np.intersect1d(each, labels.index) for each in own["members"]])
        own = with_totals(scan, own.reset_index()).set_index("index")
        wider = self.alerts.loc[own.index, _OF_WIDER.split()].join(own[["observed", "expected"]])
        wider[[unit, "scope"]] = f"This page's {layout.word('units')}", "all"
        wider["reason"] = pd.array([sentence + _ON_WIDER for sentence in counted(scan, own)], "str")
        return replace(
            self,
            labels=labels,
            daily=self.daily[self.daily[unit].isin(labels[unit])],
            episodes=pd.concat([self.episodes[share == 1], own]).sort_index(),
            alerts=pd.concat([alerts, wider]).sort_index(),
        )

    def totals(self, area: str, since: pd.Timestamp) -> pd.DataFrame:
        """For each unit, group or region: its findings, and its counts since a date."""
        nested, found = self.study.layout_.nested, self.alerts[self.alerts["finding"]]
        counts, now = self.daily.filter(regex="^total_"), found[found["headline"]]
        sums = {
            "n_current": now.groupby(area).size(),
            "n_earlier": found[~found["current"]].groupby(area).size(),
            "excess": now["excess"].abs().groupby(now[area]).sum(),
            **counts[self.daily["date"] >= since].groupby(self.daily[area]).sum(),
        }
        last = self.daily["date"][counts.notna().any(axis=1)].groupby(self.daily[area]).max()
        rows = self.labels.groupby(nested[nested.index(area) :], dropna=False).size()
        rows = self.labels if area == nested[0] else rows.reset_index(name="units")
        rows = rows.dropna(subset=area).assign(_owner=lambda rows: rows[area])
        rows = rows.join(pd.DataFrame(sums | {"last_count": last}), on=area)
        rows = rows.fillna(dict.fromkeys(sums, 0))
        return rows.sort_values(["excess", "n_earlier"], ascending=False, kind="stable")

    def histories(self, area: str) -> pd.DataFrame:
        sums = self.daily.groupby([area, "date"]).sum(min_count=1, numeric_only=True)
        return sums.mask(sums >= 10, sums.round()).reset_index().astype({area: "str"})

    def within(self, area: str) -> pd.DataFrame:
        """The episodes that name each unit; or those of each area, with its units' findings."""
        rows = self.alerts.sort_values("last_date", ascending=False, kind="stable")
        if area != self.study.layout_.unit:
            return rows.assign(_owner=rows[area]).query("finding or scope != 'unit'")
        named = self.episodes.loc[rows.index, "named"].explode()
        return rows.loc[named.index].assign(_owner=self.labels[area].reindex(named).array)

    def courses(self, index: pd.Index) -> pd.DataFrame:
        """Observed and expected counts by date around these episodes, numbered in `alert`."""
        scan, views, parts = self.study.scan_, list(self.study.layout_.views), [np.empty((4, 0))]
        for row in self.episodes.loc[index].itertuples():
            dates = slice(max(row.first - PERIODS_BEFORE, 0), row.last + PERIODS_AFTER + 1)
            sums = np.sum(scan.totals(views[row.view], (dates, row.members)), axis=2)
            at = np.flatnonzero(sums.sum(axis=0))
            parts.append(np.array([np.full(len(at), row.Index), dates.start + at, *sums[:, at]]))
        alert, date, observed, expected = np.hstack(parts)
        columns = {"alert": alert.astype(int), "date": scan.dates[date.astype(int)]}
        return pd.DataFrame({**columns, "observed": observed, "expected": expected})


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
        return self.study.scan_.recent(self.study.params.alerts.current_days)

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
