"""The overruns page, section by section. Its evidence is worded in `verdicts`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from tailwatch.overruns import figures, folds, tracking, verdicts
from tailwatch.overruns.features.outlook import plain
from tailwatch.overruns.outside_view import ALL, COMPLETION
from tailwatch.overruns.study import Overruns, OverrunsEvidence
from tailwatch.report import Chart, Glossary, Panel, Report, ResultTable, Traces, fmt, say, show
from tailwatch.report.markup import Html

MUCH_MISSING = 0.05  # of the portfolio, from which the finding says so; a judgement
_STATES = {"running": "Absent", "blank": "Left blank", "completed": "Completed"}
_STEPS = {"before": "running before", "first given": "amount first given", "now": "running now"}
_RULES = {
    "delay": "delay P50 and P80 are those of all past projects",
    "growth": "cost rise P50 and P80 are those of all past projects",
    "delay_mean": "the ranking assumes the same average delay for every project",
    "growth_mean": "the ranking assumes the same rate of cost rise for every project",
    "finish": "the finish is the due date plus the delay",
}
_HISTORIES = {
    "Cost": {"cost": "Cost", "expenditure": "Spent"},
    "Due": {"completion": "Due"},
    "Built": {"built": "Built"},
}


class StudyReport(Report[Overruns]):
    """The answer, what changed, the totals, the outside view, and then the evidence."""

    tracker: Any

    def summary(self) -> Html:
        """The finding, a picture and the watchlist. With no forecast, the changes come first."""
        projects, terms = self._projects(), self._terms()
        absent = self._absent()[f"{terms['amount']}_before"].sum()
        much_missing = absent > MUCH_MISSING * (absent + self._change_totals()["amount"]["now"])
        doubted = projects.loc[projects["headline"]].filter(["doubt"]).count().sum() or None
        finding = self.finding(
            *self._answer(),
            self._missing() if much_missing else None,
            say("{n:# listed project rests|# listed projects rest} on a doubted value.", n=doubted),
            *(f"“{plain(n)}” holds the future, so it was left out." for n in self.study.left_out_),
        )
        watchlist = self._watchlist() if self._list_leads() else None
        return show.together(finding, show.charts(self._picture()), watchlist)

    def changes(self) -> Html | None:
        """What changed since the report before, in all and project by project."""
        if self.study.previous_month_ is None:
            return show.text("This is the first report, so there is nothing to compare it with.")
        rows, totals, terms = self._changes(), self._change_totals(), self._terms()
        revised, amount = rows["amount_revised"], terms["amount"]
        rows = rows.assign(amount_revised=revised.mask(revised == 0))
        named = {name: rows[rows["change"] == name] for name in tracking.MOVES}
        named = {name: _largest(each, "amount_moved") for name, each in named.items()}
        named["rises"] = _largest(rows[revised > 0], "amount_revised")
        named["cuts"] = _largest(rows[revised < 0], "amount_revised")
        totals = totals.assign(largest=pd.Series(named)).query("projects > 0").reset_index()
        totals["part"] = totals["part"].replace(_STEPS)
        slips = _largest(rows[rows["slip_months"] > 0], "slip_months", "# month") or None
        earlier = len(self._absent()) - totals.query("part in ('gone', 'blank')")["projects"].sum()
        sentence = "Another {n:# project was|# projects were} already missing in the report before."
        steps, main = "part projects", "name agency change slip_months"
        if terms["size_column"]:
            steps += " amount largest"
            main = f"name agency change {amount}_before {amount}_now amount_revised slip_months"
        fields = self._columns().fields(
            rows, main, detail="project_id completion_before completion_now month_before sector"
        )
        options: dict[str, Any] = {"sheet": "Changes", "file": "changes.csv", "limit": 10}
        rows = rows.sort_values("amount_revised", key=abs, ascending=False, kind="stable")
        table = ResultTable(
            rows, fields, caption="Every change", totals=["amount_revised"], **options
        )
        return show.together(
            show.text(self._changed(), say("The longest slips: {of}.", of=slips), self._missing()),
            self._columns().table(totals, steps, "From the report before to this one"),
            show.note(say(sentence, n=earlier if earlier > 0 else None)),
            self.table(table),
        )

    def totals(self) -> Html | None:
        """The portfolio, then each agency and each sector; with no forecast, the list too."""
        rows, terms = self._portfolio(), self._terms()
        if rows.empty:
            return show.text("No project is running.")
        projects = self._projects()
        loss = projects["expected_loss"].sum() or None
        top = projects.loc[projects["headline"], "expected_loss"]
        sentence = (
            "Budget on the cost change. Expected loss, {loss:compact}[ {unit}] in all, only orders "
            "the list: it counts rises but no cuts[, and puts a price on {delay}]. The {top:count} "
            "to review first {top:holds|hold} {share:percent} of it."
        )
        totals = {"growth_total": "cost change", "delay_total": "delay"}
        ruled = [text for name, text in totals.items() if name in verdicts.by_rule(self.study)]
        by_rule = (
            "For the total {ruled:listing}, the model did not beat a simple rule, so the whole "
            "portfolio is expected to repeat its past average. The model only shares that out."
        )
        values = {"loss": loss, "top": len(top), "share": top.sum() / (loss or 1)}
        rows = rows.assign(loss_share=rows["expected_loss"] / (loss or 1))
        main = f"group by projects {terms['size_column']} growth delay {terms['loss_column']}"
        fields, caption = self._columns().fields(rows, main), "Totals, by agency and by sector"
        options: dict[str, Any] = {"sheet": "Portfolio", "file": "portfolio.csv", "limit": 10}
        return show.together(
            None if self._list_leads() else self._watchlist(),
            show.text(say(sentence, **values, **terms) if terms["in_money"] else None),
            self.table(ResultTable(rows, fields, caption=caption, **options)),
            show.note(say(by_rule, ruled=ruled or None)),
        )

    def outside_view(self) -> Html:
        """What past projects came to over the years, and so what a proposal may come to."""
        study, columns = self.study, self._columns()
        rows = study.outside_view_[study.outside_view_["reference_class"] == ALL]
        if rows.empty:
            few = "Too few projects have been watched for a year to judge a new one or a proposal."
            return show.together(show.text(few))
        sentences = [
            "To judge a new project, see what others came to: half stayed within P50, and four in "
            "five within P80."
        ]
        if COMPLETION not in set(rows["after"]):
            sentences.append("Too few have finished to give a final figure.")
        if study.survivors_only_:
            sentences.append(
                "Hardly any project ever finishes or leaves in this file. If finished ones were "
                "removed from it, these figures are too high."
            )
        table = None
        if (proposals := study.proposals_) is not None:
            main = "name after cost cost_p50 cost_p80 completion completion_p50 completion_p80"
            detail = "slip_class slip_projects growth_class growth_projects"
            fields, caption = columns.fields(proposals, main, detail=detail), "Proposals"
            table = ResultTable(proposals, fields, caption=caption, file="proposals.csv")
        chart = show.charts(*figures.outside_view(rows))
        return show.together(show.text(*sentences), chart, self.table(table))

    def other_projects(self) -> Html | None:
        """Every project that is not on the watchlist, so that each can be looked up."""
        rows = self._latest()
        rows = rows[~rows["project_id"].isin(self.study.watchlist_["project_id"])]
        rows = rows.assign(
            state=rows["state"].astype("str").map(_STATES).fillna("Stopped or not begun")
        )
        main = f"name agency state month {self._terms()['size_column']} completion"
        table = self._with_histories(
            rows.sort_values(["month", "size"], ascending=False),
            self._columns().fields(rows, main, detail="project_id status sector region"),
            caption="Finished, stopped and absent projects",
            sheet="Other projects",
            limit=5,
        )
        return table or show.text("There are none: every project in the data is on the list.")

    def earlier_lists(self) -> Html:
        """How the lists that were really given out have turned out."""
        record = verdicts.issued(self._issued(), self._columns())
        return show.together(self.since_last_list(), record)

    def past_lists(self, evidence: OverrunsEvidence) -> Html | None:
        return verdicts.past_lists(evidence, self._columns())

    def past_forecasts(self, evidence: OverrunsEvidence) -> Html | None:
        return verdicts.past_forecasts(evidence, self._columns())

    def scores(self, evidence: OverrunsEvidence) -> Html | None:
        return verdicts.scores(evidence)

    def _trust(self, evidence: OverrunsEvidence) -> list[str]:
        return verdicts.trust(evidence, self._terms()["harm"])

    def _files(self) -> Mapping[str, pd.DataFrame | None]:
        fitted = ("portfolio", "changes", "outside_view", "proposals", "unreported")
        tested = ("backtest", "scores", "capacity") if self.evidence else ()
        files = {name: getattr(self.study, f"{name}_") for name in fitted}
        files |= {name: getattr(self.evidence, name) for name in tested}
        return files | {"watchlist": self.tracker.listed}

    def _metrics(self) -> Mapping[str, Any]:
        study = self.study
        answer = {"forecast": study.portfolio_.head(1), "changes": study.change_totals()}
        answer |= {
            name: getattr(study.model_, f"{name}_", None) for name in ("sources", "validation")
        }
        answer |= {"folds": study.folds_, "issued": self._issued()}
        return answer | (verdicts.metrics(self.evidence) if self.evidence else {})

    def _labels(self) -> pd.DataFrame:
        carried = tracking.carried(self.study.panel_).values()
        labels = ["agency", "sector", "region", "status", *carried]
        return self._latest().set_index("project_id")[labels]

    def _part_sections(self) -> Mapping[str, Html | None]:
        return {
            "The answer": self.summary(),
            "What changed": self.changes(),
            "What is at stake": self.totals(),
            "Other projects": self.other_projects(),
        }

    def _latest(self) -> pd.DataFrame:
        """The last value of each column that each project gave."""
        panel = self.own(self.study.panel_, "project_id")
        rows = _by_month(panel.groupby("project_id", as_index=False).last())
        rows["name"] = rows["name"].astype("str").fillna(rows["project_id"])
        return rows.rename(columns=tracking.carried(panel))

    def _projects(self) -> pd.DataFrame:
        """The watchlist, with ranks, shares and New marks among this report's own projects."""
        rows = self.own(self.tracker.listed, "project_id")
        loss, kept = rows["expected_loss"], ~rows["dismissed"]
        places = self.study.params.capacity
        rows = rows.assign(
            rank=range(1, len(rows) + 1),
            headline=kept & (kept.cumsum() <= places),
            loss_share=loss / (loss.sum() or 1),
        )
        if self.part and self.study.previous_month_:
            last = self.own(self.tracker.last_order, "project_id")["project_id"].head(places)
            rows["new"] = rows["headline"] & ~rows["project_id"].isin(last)
        return rows

    def _portfolio(self) -> pd.DataFrame:
        return self._part_portfolio if self.part else self.study.portfolio_

    @cached_property
    def _part_portfolio(self) -> pd.DataFrame:
        return self.study.portfolio(self._projects()["project_id"])

    def _issued(self) -> pd.DataFrame:
        return self.tracker.summary()

    def _changes(self) -> pd.DataFrame:
        return self.own(self.study.changes_, "project_id")

    def _change_totals(self) -> pd.DataFrame:
        return self.study.change_totals(self._members)

    def _absent(self) -> pd.DataFrame:
        return self._changes().query("change in ('gone', 'blank')")

    def _list_leads(self) -> bool:
        return bool(self._projects()["risk"].count()) or self.study.previous_month_ is None

    def _terms(self) -> dict[str, Any]:
        """The words for this panel's amounts. A size that is not money gives a loss no unit."""
        params, panel = self.study.params, self.study.panel_
        priced, timed = (bool(panel[name].count()) for name in ("cost", "completion"))
        in_money, unit = panel["size"].equals(panel["cost"]), params.unit or None
        limits = {
            f"a cost rise of {params.overrun.cost_percent:g}%": priced,
            f"a slip of {fmt.plural(params.overrun.schedule_months, 'month')}": timed,
        }
        return {
            "in_money": in_money,
            "size": "Cost" if in_money else "Size",
            "size_column": "size" if priced or panel["size"].ne(1).any() else "",
            "loss_column": "expected_loss" if in_money else "list/loss_share",
            "amount": "cost" if priced else "size",
            "harm": "loss" if priced else "delay",
            "size_unit": unit,
            "unit": unit if in_money or not priced else None,
            "growth": "likely cost rise" if priced else None,
            "delay": "delay" if timed else None,
            "price": params.delay_cost_percent if timed and priced else None,
            "limits": " or ".join(text for text, applies in limits.items() if applies),
        }

    def _columns(self) -> Glossary:
        return Glossary("overruns", **self._terms())

    def _answer(self) -> list[str]:
        """What to expect; or what changed, and why nothing is forecast."""
        study, projects, horizon = self.study, self._projects(), self.study.params.horizon_months
        month = fmt.month(study.month_)
        if projects.empty:
            return [f"The report of {month} shows no running project."]
        if not projects["risk"].count():
            first = f"The first report, of {month}, has {fmt.plural(len(projects), 'project')}."
            obstacle = folds.obstacle(study.history_.outcomes, horizon)
            return [self._changed() or first, f"Nothing can be forecast yet: {obstacle}."]
        total, unit = self._portfolio().iloc[0], self._terms()["unit"]
        net = _more(total["growth"], unit)
        low, high = _more(total["growth_low"]).removesuffix(" more"), _more(total["growth_high"])
        delay = "slip {delay:# month} on average[ (likely range {low:count} to {delay_high:count})]"
        claims = [
            net and f"cost {net} (likely range {low} to {high})",
            say(delay, **total, low=None if net else total["delay_low"]),
        ]
        claim = " and ".join(filter(None, claims))
        claim = claim or f"have about {fmt.plural(projects['risk'].sum(), 'overrun')}"
        running, end = fmt.plural(len(projects), "running project"), study.month_ + horizon
        return [f"By {fmt.month(end)}, expect the {running} to {claim}."]

    def _changed(self) -> str:
        """The net revision of cost and the number of slips, since the report before."""
        rows, terms = self._changes(), self._terms()
        net, slips = rows["amount_revised"].sum(), (rows["slip_months"] > 0).sum()
        way = "rose" if net > 0 else "fell"
        cost = say("costs {way} by a net {net:compact}[ {unit}]", way=way, net=abs(net), **terms)
        claims = [
            terms["growth"] and (cost if net else "costs were unchanged in all"),
            terms["delay"] and f"{fmt.plural(slips, 'date') if slips else 'no date'} slipped",
        ]
        claim = ", and ".join(filter(None, claims))
        then = self.study.previous_month_ if len(self._projects()) else None
        return say("Since {then:month}, {claim}.", then=then, claim=claim)

    def _missing(self) -> str:
        """The projects that the report lacks, and the agencies of which it has none left."""
        rows, terms = self._absent(), self._terms()
        whole = rows.loc[rows["whole_agency"], "agency"].astype("str").value_counts()
        sentence = "This report lacks {n:# project}[ ({sum})][, including all of {agencies}]."
        agencies = fmt.listing(whole.index[whole > 1], most=3) or None
        size = rows[f"{terms['amount']}_before"].sum() if terms["size_column"] else None
        size = say("{size:compact}[ {unit}]", size=size or None, unit=terms["unit"])
        return say(sentence, n=len(rows) or None, sum=size or None, agencies=agencies)

    def _picture(self) -> Chart | None:
        """The largest cost changes, or else the longest slips, or else the largest projects."""
        rows, terms = self._changes().set_index("name"), self._terms()
        since = f"since {fmt.month(self.study.previous_month_)}"
        if terms["growth"] and rows["amount_revised"].any():
            title = say("Largest cost changes {since}[ ({unit})]", since=since, **terms)
            return figures.largest(rows["amount_revised"].rename("Change"), title)
        if len(slips := rows.loc[rows["slip_months"] > 0, "slip_months"]):
            return figures.largest(slips.rename("Months"), f"Longest slips {since}, in months")
        rows = self._projects() if len(self._projects()) else self._latest()
        sizes = rows.set_index("name")["size"].rename(terms["size"])
        title = say("The largest projects[ ({size_unit})]", **terms)
        return figures.largest(sizes, title) if terms["size_column"] else None

    def _watchlist(self) -> Html | None:
        rows, params, terms = self._projects(), self.study.params, self._terms()
        amounts = ["delay_p50 delay_p80", "growth_p50 growth_p80"]
        shown, folded = amounts if terms["delay"] else reversed(amounts)
        main = f"rank name agency {terms['size_column']} {terms['loss_column']} completion risk"
        detail = f"project_id {folded} finish_p50 finish_p80 doubt caution sector region"
        if verdicts.risk_is_unproven(self.study) and params.rank_by != "risk":
            detail += " risk"
        if terms["growth"] and terms["delay"]:
            detail += " cost_risk schedule_risk"
        if "doubt" in rows:
            rows["reasons"] = (rows["doubt"].astype("str") + " ").fillna("") + rows["reasons"]
        detail += "" if self.part else " previous_rank"
        table = self._with_histories(
            rows,
            self._columns().fields(rows, f"{main} {shown} reasons", detail=detail),
            caption="Projects to review first",
            sheet="Watchlist",
            file="watchlist.csv",
            limit=params.capacity,
        )
        return table and show.together(table, show.note(self._rules()))

    def _rules(self) -> str:
        """Which of the list's figures come from a simple rule, and not from the model."""
        projects, params, ruled = self._projects(), self.study.params, verdicts.by_rule(self.study)
        if projects["risk"].count():
            sentence = (
                "The forecasts are of what reports will show within {months:# month}.[ Delay P50 "
                "and P80 are never under the months that a project is {overdue}, while risk counts "
                "only a revised date.][ Where the model did no better than a simple rule, the rule "
                "is used: {rules}.][ On recent reports the risks were not clearly better than "
                "{rival}.]"
            )
            overdue = "overdue" if (projects["completion"] < projects["month"]).any() else None
            rules = "; ".join(text for name, text in _RULES.items() if name in ruled) or None
            rival = "going by the due date" if self._terms()["delay"] else "one risk for all"
            values = {"rival": rival if verdicts.risk_is_unproven(self.study) else None}
            return say(
                sentence, months=params.horizon_months, rules=rules, overdue=overdue, **values
            )
        by_date = params.rank_by == "risk" or projects["size"].nunique() < 2
        rule = "earliest due date" if by_date and projects["completion"].count() else "largest"
        return f"With no forecast, the list is ranked by a rule: {rule} first."

    def _with_histories(self, rows: pd.DataFrame, fields: Any, **options: Any) -> Html | None:
        """A table of projects, each of which opens to its reports."""
        panel = self.study.panel_
        reports = _by_month(panel[panel["project_id"].isin(rows["project_id"])])
        reports["built"] = reports["physical_progress"] / 100
        charts = []
        for title, series in _HISTORIES.items():
            if given := {name: text for name, text in series.items() if reports[name].count()}:
                charts.append(Panel(title, given, "steps", percent=title == "Built"))
        options["traces"] = Traces(reports, "project_id", "month", charts)
        options["carried"] = list(tracking.carried(panel).values())
        options["totals"] = ("size", "expected_loss", "loss_share")
        return self.table(ResultTable(rows, fields, **options)) if len(rows) else None


def _by_month(reports: pd.DataFrame) -> pd.DataFrame:
    return reports.astype({"project_id": "str", "month": "period[M]", "completion": "period[M]"})


def _largest(rows: pd.DataFrame, column: str, spec: str = "compact") -> str:
    """The three largest values of a column, each with its project's name."""
    values = rows.set_index("name")[column].abs().nlargest(3)
    return "; ".join(
        f"{name} ({fmt.write(value, spec)})" for name, value in values.items() if value
    )


def _more(change: float, unit: str | None = None) -> str:
    way = "less" if change < 0 else "more"
    return say("{size:compact}[ {unit}] {way}", size=abs(change), unit=unit, way=way)
