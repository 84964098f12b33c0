"""The overruns page: the sentences of its answer, and then its sections."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

import pandas as pd

from tailwatch.overruns import evaluate, folds, tracking
from tailwatch.overruns.features.outlook import plain
from tailwatch.overruns.portfolio import ALL, COMPLETION
from tailwatch.overruns.study import Overruns, OverrunsEvidence
from tailwatch.report import Chart, Glossary, Panel, Report, Traces, draw, fmt, say, show, words
from tailwatch.report.markup import Html

MUCH_MISSING = 0.05  # of the portfolio, from which the finding says so; a judgement
NEARLY_ALL = 0.9  # of the projects, on one list; a judgement
_UNTESTED = "Too few past reports can be tested."
_HELD = {"better": "clearly better", "worse": "clearly worse", "unclear": "not clearly better"}
_STATES = {"running": "Absent", "blank": "Left blank", "completed": "Completed"}
_HISTORIES = {
    "Cost": {"cost": "Cost", "expenditure": "Spent"},
    "Due": {"completion": "Due"},
    "Built": {"built": "Built"},
}
_BARS = 4  # as many as a phone shows at a glance
_RULES = {
    "delay": "delay P50 and P80 are those of all past projects",
    "growth": "cost rise P50 and P80 are those of all past projects",
    "delay_mean": "the ranking assumes the same average delay for every project",
    "growth_mean": "the ranking assumes the same rate of cost rise for every project",
    "finish": "the finish is the due date plus the delay",
    "growth_total": "the total cost change repeats the portfolio's past average",
    "delay_total": "the total delay repeats the portfolio's past average",
}


class Answer:
    """The rows and sentences of the whole portfolio, or of one part with its own ranks."""

    def __init__(self, report: Report[Overruns]) -> None:
        self.study = study = report.study
        self.tracker = cast(tracking.OverrunsTracker, report.tracker)
        rows, places = report.own(self.tracker.listed, "project_id"), study.params.capacity
        loss, kept = rows["expected_loss"], ~rows["dismissed"]
        self.projects = rows.assign(
            rank=range(1, len(rows) + 1),
            headline=(headline := kept & (kept.cumsum() <= places)),
            loss_share=loss / (loss.sum() or 1),
        )
        if report.part and study.previous_month_:
            last = report.own(self.tracker.last_order, "project_id")["project_id"].head(places)
            self.projects["new"] = headline & ~rows["project_id"].isin(last)
        self.has_forecast = bool(rows["risk"].count())
        self.list_leads = self.has_forecast or study.previous_month_ is None
        self.unproven = study.model_ is not None and not study.model_.risk_is_proven_
        self.portfolio = study.portfolio(rows["project_id"]) if report.part else study.portfolio_
        self.latest = report.own(study.latest_, "project_id")
        self.changes = report.own(study.changes_, "project_id")
        self.absent = self.changes[self.changes["change"].isin(tracking.ABSENT)]
        self.terms = _terms(study)
        self.columns = Glossary("overruns", **self.terms)

    def finding(self) -> list[str]:
        """What to expect; or what changed, and why nothing is forecast."""
        study, projects, horizon = self.study, self.projects, self.study.params.horizon_months
        month, count = fmt.month(study.month_), len(projects)
        if self.has_forecast:
            running, end = fmt.plural(count, "running project"), fmt.month(study.month_ + horizon)
            found = [f"By {end}, expect the {running} to {self._claim()}."]
        elif count:
            first = f"The first report, of {month}, has {fmt.plural(count, 'project')}."
            obstacle = folds.obstacle(study.history_.outcomes, horizon)
            found = [self.changed() or first, f"Nothing can be forecast yet: {obstacle}."]
        else:
            found = [f"The report of {month} shows no running project."]
        absent = self.absent["size_before"].sum()
        if absent > MUCH_MISSING * (absent + projects["size"].sum()):
            found.append(self.missing())
        doubted = projects.loc[projects["headline"]].filter(["doubt"]).count().sum() or None
        doubts = "{n:# listed project rests|# listed projects rest} on a doubted value."
        return [*found, say(doubts, n=doubted)]

    def _claim(self) -> str:
        total = self.portfolio.iloc[0]
        net = _more(total["growth"], self.terms["unit"])
        low, high = _more(total["growth_low"]).removesuffix(" more"), _more(total["growth_high"])
        delay = "slip {delay:# month} on average[ (likely range {low:count} to {delay_high:count})]"
        claims = [
            net and f"cost {net} (likely range {low} to {high})",
            say(delay, **total, low=None if net else total["delay_low"]),
        ]
        overruns = fmt.plural(self.projects["risk"].sum(), "overrun")
        return " and ".join(filter(None, claims)) or f"have about {overruns}"

    def changed(self) -> str:
        """The net revision of cost and the number of slips, since the report before."""
        rows, terms = self.changes, self.terms
        net, slips = rows["amount_revised"].sum(), (rows["slip_months"] > 0).sum()
        way = "rose" if net > 0 else "fell"
        cost = say("costs {way} by a net {net:compact}[ {unit}]", way=way, net=abs(net), **terms)
        claims = [
            terms["growth"] and (cost if net else "costs were unchanged in all"),
            terms["delay"] and f"{fmt.plural(slips, 'date') if slips else 'no date'} slipped",
        ]
        then = self.study.previous_month_ if len(self.projects) else None
        return say("Since {then:month}, {of}.", then=then, of=", and ".join(filter(None, claims)))

    def missing(self) -> str:
        """The projects that the report lacks, and the agencies of which it has none left."""
        rows, terms = self.absent, self.terms
        whole = rows.loc[rows["whole_agency"], "agency"].astype("str").value_counts()
        sentence = "This report lacks {n:# project}[ ({sum})][, including all of {agencies}]."
        agencies = fmt.listing(whole.index[whole > 1], most=3) or None
        size = rows[f"{terms['amount']}_before"].sum() if terms["size_column"] else None
        size = say("{size:compact}[ {unit}]", size=size or None, unit=terms["unit"])
        return say(sentence, n=len(rows) or None, sum=size or None, agencies=agencies)

    def ruled(self, *, totals: bool) -> str:
        """Which of the portfolio's `totals`, or else of the list's figures, are a rule's."""
        names = self.study.model_.by_rule_ if self.study.model_ else []
        rules = "; ".join(_RULES[name] for name in names if name.endswith("_total") == totals)
        sentence = "Where the model did no better than a simple rule, the rule is used: {rules}."
        return say(sentence, rules=rules or None)

    def picture(self) -> Chart | None:
        """The largest cost changes, or else the longest slips, or else the largest projects."""
        rows, terms = self.changes.set_index("name"), self.terms
        sizes = (self.projects if len(self.projects) else self.latest).set_index("name")["size"]
        for applies, values, title in (
            (terms["growth"], rows["amount_revised"], "Largest cost changes {since}[ ({unit})]"),
            (terms["delay"], rows["slip_months"].clip(0), "Longest slips {since}, in months"),
            (terms["size_column"], sizes, "The largest projects[ ({size_unit})]"),
        ):
            if applies and len(top := _furthest(values, _BARS)):
                title = say(title, since=f"since {fmt.month(self.study.previous_month_)}", **terms)
                return draw.bars(top.rename_axis("Project").to_frame("Amount"), title)
        return None


class StudyReport(Report[Overruns]):
    """The answer, what changed, the totals, the outside view, and then the evidence."""

    tracker: Any
    _last_answer: Answer | None = None

    @property
    def _answer(self) -> Answer:
        """Worked out once for each fit."""
        if self._last_answer is None or self._last_answer.tracker is not self.tracker:
            self._last_answer = Answer(self)
        return self._last_answer

    def summary(self) -> Html:
        """The finding, a picture and the watchlist. With no forecast, the changes come first."""
        leak = "“{}” holds the future, so it was left out."
        left_out = (leak.format(plain(name)) for name in self.study.left_out_)
        finding = self.finding(*self._answer.finding(), *left_out)
        watchlist = self._watchlist() if self._answer.list_leads else None
        return show.together(finding, show.charts(self._answer.picture()), watchlist)

    def changes(self) -> Html | None:
        """What changed since the report before, in all and project by project."""
        if self.study.previous_month_ is None:
            return show.text("This is the first report, so there is nothing to compare it with.")
        answer, rows, amount = self._answer, self._answer.changes, self._answer.terms["amount"]
        revised = rows["amount_revised"].where(rows["amount_revised"] != 0)
        kinds = {"rises": revised[revised > 0], "cuts": revised[revised < 0]}
        moved = (-answer.absent[f"{amount}_before"]).combine_first(rows["amount_moved"])
        kinds |= {name: moved[rows["change"] == name] for name in tracking.MOVES}
        sums = [(n, len(of), of.sum(), _largest(rows, of)) for n, of in kinds.items() if len(of)]
        totals = pd.DataFrame(sums, columns=["part", "projects", "amount", "largest"])
        slips = _largest(rows, rows["slip_months"].clip(0), "# month")
        steps, main = "part projects", "name agency change slip_months"
        if answer.terms["size_column"]:
            steps += " amount largest"
            main = f"name agency change {amount}_before {amount}_now amount_revised slip_months"
        detail = "project_id completion_before completion_now month_before sector"
        rows = rows.assign(amount_revised=revised)
        rows = rows.sort_values("amount_revised", key=abs, ascending=False, kind="stable")
        layout = {"sheet": "Changes", "file": "changes.csv", "totals": ["amount_revised"]}
        return show.together(
            show.text(answer.changed(), slips and f"The longest slips: {slips}.", answer.missing()),
            self._table(totals, steps, "The changes, by kind"),
            self._list(rows, main, "Every change", detail, **layout),
        )

    def totals(self) -> Html | None:
        """The portfolio, then each agency and each sector; with no forecast, the list too."""
        projects, rows, terms = self._answer.projects, self._answer.portfolio, self._answer.terms
        if rows.empty:
            return show.text("No project is running.")
        loss, top = projects["expected_loss"].sum(), projects["loss_share"][projects["headline"]]
        sentence = (
            "Budget on the cost change. Expected loss, {loss:compact}[ {unit}] in all, only orders "
            "the list: it counts rises but no cuts[, and puts a price on {delay}]. The {top:count} "
            "to review first {top:holds|hold} {share:percent} of it."
        )
        values = {"loss": loss if loss and terms["in_money"] else None, "share": top.sum()}
        rows = rows.assign(loss_share=rows["expected_loss"] / (loss or 1))
        main = f"group by projects {terms['size_column']} growth delay {terms['loss_column']}"
        caption = "Totals, by agency and by sector"
        return show.together(
            None if self._answer.list_leads else self._watchlist(),
            show.text(say(sentence, top=len(top), **values, **terms)),
            self._list(rows, main, caption, sheet="Portfolio", file="portfolio.csv"),
            show.note(self._answer.ruled(totals=True)),
        )

    def outside_view(self) -> Html | None:
        """What past projects came to over the years, and so what a proposal may come to."""
        view = self.study.outside_view_[self.study.outside_view_["reference_class"] == ALL]
        if view.empty:
            few = "Too few projects have been watched for a year to judge a new one or a proposal."
            return show.text(few)
        sentences = [
            "To judge a new project, see what others came to: half stayed within P50, and four in "
            "five within P80."
        ]
        if COMPLETION not in set(view["after"]):
            sentences.append("Too few have finished to give a final figure.")
        if evaluate.survivors(self.study.history_).status == "warn":
            sentences.append(evaluate.SURVIVORS)
        main = "name after cost cost_p50 cost_p80 completion completion_p50 completion_p80"
        detail = "slip_class slip_projects growth_class growth_projects"
        table = self._list(self.study.proposals_, main, "Proposals", detail, file="proposals.csv")
        return show.together(show.text(*sentences), show.charts(*_long_view(view)), table)

    def other_projects(self) -> Html | None:
        """Every project that is not on the watchlist, so that each can be looked up."""
        rows = self._answer.latest.sort_values(["month", "size"], ascending=False)
        rows = rows[~rows["project_id"].isin(self.study.watchlist_["project_id"])]
        rows["state"] = rows["state"].astype("str").map(_STATES).fillna("Stopped or not begun")
        main = f"name agency state month {self._answer.terms['size_column']} completion"
        caption, detail = "Finished, stopped and absent projects", "project_id status sector region"
        table = self._with_histories(rows, main, caption, detail, sheet="Other projects", limit=5)
        return table or show.text("There are none: every project in the data is on the list.")

    def earlier_lists(self) -> Html | None:
        """How the lists that were really given out have turned out."""
        lists = self.tracker.summary()
        if lists.empty:
            return self.since_last_list()
        complete = lists[lists["months_seen"] >= lists["horizon_months"]]
        row = dict(complete.iloc[0] if len(complete) else lists.iloc[-1])
        sentence = (
            "The list of {issued:month} put {listed:# project} first. After {months_seen:count} of "
            "its {horizon_months:# month}, {overran:count} of them had overrun[ and {silent:count} "
            "had not reported][; {expected:count} were expected to by the end]."
        )
        main = "issued months_seen listed expected issued/overran issued/loss_share largest_share"
        detail = "no_news others_overran delay_p80_held growth_p80_held"
        table = self._table(lists, main, "How earlier lists turned out", detail, limit=6)
        text = show.text(say(sentence, **row, silent=row["no_news"] or None))
        return show.together(self.since_last_list(), text, table)

    def past_lists(self, evidence: OverrunsEvidence) -> Html | None:
        if (lists := evidence.lists) is None:
            return show.text(_UNTESTED)
        rows = lists.table.loc[[evidence.order, "size", "random"]]
        rows["order"] = ["This list", "Largest first", "Any project"]
        caption = f"The top {evidence.params.capacity} of each test month"
        return self._table(rows, "order overran loss_share overlap entries unknown", caption)

    def past_forecasts(self, evidence: OverrunsEvidence) -> Html | None:
        """Single projects against their rule, then the totals, then the outside view."""
        rows = evidence.accuracy.reset_index()
        if self.study.model_ and len(rows):
            ruled = rows["forecast"].isin(self.study.model_.by_rule_)
            verdicts = (
                rows["verdict"].map(words.VERDICTS).mask(ruled, "Today's figure is the rule's")
            )
            rows = rows.assign(verdict=verdicts).replace({"growth": "cost rise"})
        single = "forecast forecasts/verdict p50_held p80_held reports"
        totals = "tested/month growth growth_rule growth_actual delay delay_rule delay_actual"
        replay = evidence.outside_view.query("classes == 'all'").replace({"growth": "cost growth"})
        cut = fmt.month(replay["cut"].max())
        caption = f"The outside view as of {cut}, tried on the projects that came after"
        return show.together(
            self._table(rows, single, "Forecasts for single projects"),
            self._table(evidence.portfolio[::-1], totals, "Forecasts for the portfolio", limit=5),
            self._table(replay, "measure after projects p50_held p80_held", caption),
            None if len(replay) else show.note("The outside view needs more history to be tested."),
        )

    def scores(self, evidence: OverrunsEvidence) -> Html | None:
        if (pooled := evidence.pooled) is None:
            return show.text(_UNTESTED)
        rivals = {"deadline": "the deadline rule", "reference": "the published reference model"}
        verdicts = (
            words.than(pooled.verdict("roc_auc", "recommended", rival), text)
            for rival, text in rivals.items()
            if rival in pooled.methods
        )
        ruled = "On the most recent reports alone, they were not clearly better than the rule."
        text = f"By ROC-AUC, past risks were {', and '.join(verdicts)}."
        rows, added = evidence.scores.query("fold == 0"), self.study.added_models
        rows["method"] = [name if name in added else words.METHODS[name] for name in rows["method"]]
        caption = f"Scores on {fmt.plural(len(evidence.backtest), 'past report')}"
        table = self._table(rows, "method roc_auc pr_auc brier", caption, file="scores.csv")
        return show.together(show.text(text, ruled if self._answer.unproven else None), table)

    def _trust(self, evidence: OverrunsEvidence) -> Iterator[str]:
        """The verdict on the list, then on the portfolio's ranges."""
        lists, order, places = evidence.lists, evidence.order, evidence.params.capacity
        if lists is None or evidence.pooled is None:
            outcome = evidence.backtest["outcome"]
            why = "of {n:# past report} tested, {overran:count} led to an overrun"
            why = say(why, n=len(outcome) or None, overran=outcome.sum())
            yield f"How often such a list is right is not known: {why or 'none can be tested yet'}."
            return
        overran, held = 100 * lists.table["overran"], lists.table["loss_share"]
        found = f"In past tests {overran[order]:.0f} of every 100 listed projects overran"
        if held["random"] > NEARLY_ALL:
            yield f"{found}; a list of {places} takes in nearly all, so its order was not tested."
        else:
            verdict = _HELD[lists.paired.verdict("loss_share", order, "size")]
            sized = self.study.panel_["size"].nunique() > 1
            rule = f"the {places} largest" if sized else f"any {places}"
            yield (
                f"{found}, against {overran['random']:.0f} of any 100; at catching the big "
                f"overruns, the list was {verdict} than taking {rule}."
            )
            shares = "It held {ours:percent} of the {harm} that followed, and {rule} {by:percent}."
            yield say(shares, ours=held[order], by=held["size"], rule=rule, **self._answer.terms)
        for name, text in (("growth", "cost change"), ("delay", "delay")):
            rows = evidence.portfolio.dropna(subset=[name, f"{name}_actual"])
            times = rows[f"{name}_actual"].between(rows[f"{name}_low"], rows[f"{name}_high"]).sum()
            sentence = "The portfolio's {text} fell in its range in {times} of {n:# test month}."
            yield say(sentence, text=text, times=times, n=len(rows) or None)

    def _files(self) -> Mapping[str, pd.DataFrame | None]:
        fitted = ("portfolio", "changes", "outside_view", "proposals", "unreported")
        files = {name: getattr(self.study, f"{name}_") for name in fitted}
        files |= self._tested("backtest", "scores", "capacity")
        return files | {"watchlist": self.tracker.listed}

    def _metrics(self) -> Mapping[str, Any]:
        study, issued = self.study, self.tracker.summary()
        found = {"forecast": study.portfolio_.head(1), "folds": study.folds_, "issued": issued}
        found |= {n: getattr(study.model_, f"{n}_", None) for n in ("sources", "validation")}
        for name, paired in self._tested("pooled", "unseen", "ablation", "leak").items():
            found[name] = paired and paired.table("reference")
        if self.evidence and self.evidence.lists:
            found["lists"] = self.evidence.lists.paired.table("size")
        return found | self._tested("scores", "accuracy", "portfolio", "capacity", "calibration")

    def _labels(self) -> pd.DataFrame:
        own, rows = tracking.carried(self.study.panel_).values(), self.study.latest_
        return rows.set_index("project_id")[["agency", "sector", "region", "status", *own]]

    def _part_sections(self) -> Mapping[str, Html | None]:
        return {
            "The answer": self.summary(),
            "What changed": self.changes(),
            "What is at stake": self.totals(),
            "Other projects": self.other_projects(),
        }

    def _watchlist(self) -> Html | None:
        rows, params, terms = self._answer.projects, self.study.params, self._answer.terms
        amounts = ["delay_p50 delay_p80", "growth_p50 growth_p80"]
        shown, folded = amounts if terms["delay"] else reversed(amounts)
        main = f"rank name agency {terms['size_column']} {terms['loss_column']} completion risk"
        detail = f"project_id {folded} finish_p50 finish_p80 doubt caution sector region"
        if self._answer.unproven and params.rank_by != "risk":
            detail += " risk"
        if terms["growth"] and terms["delay"]:
            detail += " cost_risk schedule_risk"
        if "doubt" in rows:
            doubts = (rows["doubt"].astype("str") + " ").fillna("")
            rows = rows.assign(reasons=doubts + rows["reasons"])
        detail += "" if self.part else " previous_rank"
        main, caption = f"{main} {shown} reasons", "Projects to review first"
        layout = {"sheet": "Watchlist", "file": "watchlist.csv", "limit": params.capacity}
        table = self._with_histories(rows, main, caption, detail, **layout)
        return table and show.together(table, self._basis())

    def _basis(self) -> Html | None:
        """What the list's figures are, and which of them come from a simple rule."""
        rows, params = self._answer.projects, self.study.params
        if not self._answer.has_forecast:
            by_date = params.rank_by == "risk" or rows["size"].nunique() < 2
            rule = "earliest due date" if by_date and rows["completion"].count() else "largest"
            return show.note(f"With no forecast, the list is ranked by a rule: {rule} first.")
        rival = "going by the due date" if self._answer.terms["delay"] else "one risk for all"
        unproven = f"On recent reports the risks were not clearly better than {rival}."
        within = fmt.plural(params.horizon_months, "month")
        return show.note(
            f"The forecasts are of what reports will show within {within}.",
            self._answer.ruled(totals=False),
            unproven if self._answer.unproven else None,
        )

    def _with_histories(self, rows: pd.DataFrame, *described: str, **layout: Any) -> Html | None:
        """A list of projects, each of which opens to its reports."""
        panel = self.study.panel_
        reports = panel[panel["project_id"].isin(rows["project_id"])].astype(tracking.AS_LISTED)
        reports["built"] = reports["physical_progress"] / 100
        charts = []
        for title, series in _HISTORIES.items():
            if given := {name: text for name, text in series.items() if reports[name].count()}:
                charts.append(Panel(title, given, "steps", percent=title == "Built"))
        layout["traces"] = Traces(reports, "project_id", "month", charts)
        layout["carried"] = list(tracking.carried(panel).values())
        layout["totals"] = ("size", "expected_loss", "loss_share")
        return self._list(rows, *described, **layout) if len(rows) else None

    def _list(self, rows: pd.DataFrame | None, *described: str, **layout: Any) -> Html | None:
        table, layout = self._answer.columns.result_table, {"limit": 10} | layout
        return None if rows is None else self.table(table(rows, *described, **layout))

    def _table(self, rows: pd.DataFrame, *described: str, **layout: Any) -> Html | None:
        return self._answer.columns.table(rows, *described, **layout)


def _long_view(view: pd.DataFrame) -> Iterator[Chart]:
    """P50 and P80 of slip and of cost growth by years watched, with the projects behind each."""
    for name, label, scale in (("slip", "Months late", 1), ("growth", "Cost growth (%)", 100)):
        if len(rows := view.dropna(subset=f"{name}_p50")):
            projects = rows[f"{name}_projects"].map(fmt.count)
            after = pd.Index(rows["after"].str.capitalize() + " (" + projects + " projects)")
            drawn = scale * pd.DataFrame({p.upper(): rows[f"{name}_{p}"] for p in ("p50", "p80")})
            title = f"{label}, by the time since a first report"
            yield draw.bars(drawn.set_axis(after.rename("After")), title, fmt.count)


def _largest(rows: pd.DataFrame, values: pd.Series, spec: str = "compact") -> str:
    """The three largest of these values, each with its project's name."""
    top = _furthest(values, 3).abs()
    return "; ".join(f"{rows['name'][row]} ({fmt.write(size, spec)})" for row, size in top.items())


def _furthest(values: pd.Series, most: int) -> pd.Series:
    """The values furthest from zero, but for zeros and blanks."""
    return values[values.abs() > 0].sort_values(key=abs, ascending=False, kind="stable").head(most)


def _more(change: float, unit: str | None = None) -> str:
    way = "less" if change < 0 else "more"
    return say("{size:compact}[ {unit}] {way}", size=abs(change), unit=unit, way=way)


def _terms(study: Overruns) -> dict[str, Any]:
    """The words for this panel's amounts. A size that is not money gives a loss no unit."""
    params, panel = study.params, study.panel_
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
