"""What the overruns page says of the backtest, and of the lists that were really issued."""

from typing import Any

import pandas as pd

from tailwatch.overruns.study import Overruns, OverrunsEvidence
from tailwatch.report import Glossary, fmt, say, show, words
from tailwatch.report.markup import Html

NEARLY_ALL = 0.9  # of the projects, on one list; a judgement
_UNTESTED = "Too few past reports can be tested."
_HELD = {"better": "clearly better", "worse": "clearly worse", "unclear": "not clearly better"}
FIGURES = {"delay": "delay", "growth": "cost rise", "finish": "finish"}


def issued(lists: pd.DataFrame, columns: Glossary) -> Html | None:
    """The latest list whose time is up, or else the oldest; then all of them."""
    if lists.empty:
        return None
    complete = lists[lists["months_seen"] >= lists["horizon_months"]]
    row = dict(complete.iloc[0] if len(complete) else lists.iloc[-1])
    sentence = (
        "The list of {issued:month} put {listed:# project} first. After {months_seen:count} of its "
        "{horizon_months:# month}, {overran:count} of them had overrun[ and {silent:count} had not "
        "reported][; {expected:count} were expected to by the end]."
    )
    main = "issued months_seen listed expected issued/overran issued/loss_share largest_share"
    detail = "no_news others_overran delay_p80_held growth_p80_held"
    return show.together(
        show.text(say(sentence, **row, silent=row["no_news"] or None)),
        columns.table(lists, main, "How earlier lists turned out", detail, limit=6),
    )


def trust(evidence: OverrunsEvidence, harm: str) -> list[str]:
    """The verdict on the list, then on the portfolio's ranges. `harm` is "loss" or "delay"."""
    lists, order, places = evidence.lists, evidence.order, evidence.params.capacity
    if lists is None or evidence.pooled is None:
        outcome = evidence.backtest["outcome"]
        why = "of {n:# past report} tested, {overran:count} led to an overrun"
        why = say(why, n=len(outcome) or None, overran=outcome.sum()) or "none can be tested yet"
        return [f"How often such a list is right is not known: {why}."]
    rows = _lists(evidence) * 100
    sentence = "In past tests {ours.overran:count} of every 100 listed projects overran"
    shares = ""
    if lists.by_lot["loss_share"] > NEARLY_ALL:
        sentence += "; a list of {places} takes in nearly all, so its order was not tested."
    else:
        sentence += (
            ", against {any.overran:count} of any 100; at catching the big overruns, the list was "
            "{verdict} than taking {rule}."
        )
        shares = (
            "It held {ours.loss_share:count}% of the {harm} that followed, and {rule} held "
            "{largest.loss_share:count}%."
        )
    values = {"ours": rows.loc[order], "largest": rows.loc["size"], "any": rows.loc["random"]}
    verdict = _HELD[lists.paired.verdict("loss_share", order, "size")]
    sized = evidence.study.panel_["size"].nunique() > 1
    values["rule"] = f"the {places} largest" if sized else f"any {places}"
    values |= {"places": places, "harm": harm, "verdict": verdict}
    sentences = [say(sentence, **values), say(shares, **values)]
    for name, text in (("growth", "cost change"), ("delay", "delay")):
        rows = evidence.portfolio.dropna(subset=[name, f"{name}_actual"])
        held = rows[f"{name}_actual"].between(rows[f"{name}_low"], rows[f"{name}_high"]).sum()
        sentence = "The portfolio's {text} fell in its range in {held} of {months:# test month}."
        sentences.append(say(sentence, text=text, held=held, months=len(rows) or None))
    return sentences


def past_lists(evidence: OverrunsEvidence, columns: Glossary) -> Html | None:
    if (lists := evidence.lists) is None:
        return show.text(_UNTESTED)
    order, places = evidence.order, evidence.params.capacity
    sentence = (
        "The lists of {months:# test month} had {entries:# entry|# entries}[, of which "
        "{unknown:count} {unknown:is|are} left out for an unknown outcome]. On average, "
        "{shared:count} of a list's projects were among the {places} largest."
    )
    values = {"entries": lists.entries[order], "unknown": round(lists.unknown[order]) or None}
    values |= {"months": lists.months, "shared": lists.overlap[order], "places": places}
    rows = _lists(evidence)
    rows["verdict"] = pd.Series({order: lists.paired.verdict("loss_share", order, "size")})
    rows["order"] = ["This list", "Largest first", "Any project"]
    caption = f"The top {places} of each test month"
    return show.together(
        show.text(say(sentence, **values)),
        columns.table(rows, "order overran loss_share lists/verdict", caption),
    )


def past_forecasts(evidence: OverrunsEvidence, columns: Glossary) -> Html | None:
    """Single projects against their rule, then the portfolio's totals, then the outside view."""
    rows = []
    for name, found in evidence.accuracy.items():
        ruled = name in by_rule(evidence.study)
        verdict = "Today's figure is the rule's" if ruled else words.label(found.verdict)
        rows.append(vars(found) | {"forecast": FIGURES[name], "verdict": verdict})
    single = "forecast forecasts/verdict p50_held p80_held reports"
    totals = "tested/month growth growth_rule growth_actual delay delay_rule delay_actual"
    replay = evidence.outside_view.query("classes == 'all'").replace({"growth": "cost growth"})
    cut = fmt.month(replay["cut"].max())
    caption = f"The outside view as of {cut}, tried on the projects that came after"
    return show.together(
        columns.table(pd.DataFrame(rows), single, "Forecasts for single projects"),
        columns.table(evidence.portfolio[::-1], totals, "Forecasts for the portfolio", limit=5),
        columns.table(replay, "measure after projects p50_held p80_held", caption),
        show.note(None if len(replay) else "The history is too short to test the outside view."),
    )


def scores(evidence: OverrunsEvidence) -> Html | None:
    if (pooled := evidence.pooled) is None:
        return show.text(_UNTESTED)
    rivals = {"deadline": "the deadline rule", "reference": "the published reference model"}
    verdicts = (
        words.than(pooled.paired.verdict("roc_auc", "recommended", rival), text)
        for rival, text in rivals.items()
        if rival in pooled.paired.methods
    )
    rows, added = evidence.scores.query("fold == 0"), evidence.study.added_models
    rows["method"] = [name if name in added else words.METHODS[name] for name in rows["method"]]
    caption = f"Scores on {fmt.plural(pooled.rows, 'past report')}"
    ruled = "On the most recent reports alone, they were not clearly better than the rule."
    return show.together(
        show.text(
            f"By ROC-AUC, past risks were {', and '.join(verdicts)}.",
            ruled if risk_is_unproven(evidence.study) else None,
        ),
        Glossary("overruns").table(rows, "method roc_auc pr_auc brier", caption, file="scores.csv"),
    )


def by_rule(study: Overruns) -> list[str]:
    """The figures for which the model did not beat its rule."""
    return study.model_.by_rule_ if study.model_ else []


def risk_is_unproven(study: Overruns) -> bool:
    return study.model_ is not None and not study.model_.risk_is_proven_


def metrics(evidence: OverrunsEvidence) -> dict[str, Any]:
    names = ("scores", "accuracy", "portfolio", "capacity", "calibration")
    found = {name: getattr(evidence, name) for name in names}
    for name in ("lists", "pooled", "unseen", "ablation", "leak"):
        part, baseline = getattr(evidence, name), "size" if name == "lists" else "reference"
        found[name] = part and vars(part) | {"paired": part.paired.table(baseline)}
    return found


def _lists(evidence: OverrunsEvidence) -> pd.DataFrame:
    """What the list, the largest projects and a `random` list held, and how many overran."""
    lists = evidence.lists
    assert lists is not None
    rows = lists.paired.table("size").pivot(index="method", columns="metric", values="value")
    return pd.concat([rows.loc[[evidence.order, "size"]], pd.DataFrame(lists.by_lot, ["random"])])
