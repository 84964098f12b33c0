"""What the overruns page says of the backtest, and of the lists that were really issued."""

from typing import Any

import pandas as pd

from tailwatch.overruns.study import OverrunsEvidence
from tailwatch.report import Glossary, fmt, say, show, theme, words
from tailwatch.report.markup import Html

NEARLY_ALL = 0.9  # of the projects, on one list; a judgement
_UNTESTED = "Too few past reports can be tested."
_CAUGHT = {
    "better": "caught clearly more loss than",
    "worse": "caught less loss than",
    "unclear": "was not clearly better than",
}
_FORECASTS = {"delay": "Further delay", "growth": "Cost growth", "finish": "Finish month"}


def issued(lists: pd.DataFrame) -> Html | None:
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
        Glossary("overruns").table(lists, main, "How earlier lists turned out", detail, limit=6),
    )


def trust(evidence: OverrunsEvidence) -> list[str]:
    """The verdict on the list in counts, then in loss; then on the portfolio's range."""
    lists, order, places = evidence.lists, evidence.order, evidence.params.capacity
    if lists is None or evidence.pooled is None:
        sentence = (
            "How often such a list is right is not known: {reports:# past report} could be "
            "tested[, and {overruns:count} led to an overrun]."
        )
        outcome = evidence.backtest["outcome"]
        return [say(sentence, reports=len(outcome), overruns=outcome.sum(min_count=1))]
    rows = _lists(evidence) * 100
    values = {"ours": rows.loc[order], "largest": rows.loc["size"], "any": rows.loc["random"]}
    if lists.by_lot["loss_share"] > NEARLY_ALL:
        sentences = [
            "In past tests {ours.overran:count} of every 100 listed projects overran; a list of "
            "{places} takes in nearly every project, so its order was not tested."
        ]
    else:
        sentences = [
            "In past tests {ours.overran:count} of every 100 listed projects overran, against "
            "{largest.overran:count} of the largest and {any.overran:count} of any: the list "
            "{verdict} taking the largest first.",
            "Its top {places} held {ours.loss_share:count}% of the loss that followed, and the "
            "{places} largest held {largest.loss_share:count}%.",
        ]
    verdict = _CAUGHT[lists.paired.verdict("loss_share", order, "size")]
    return [say(each, **values, places=places, verdict=verdict) for each in sentences]


def past_lists(evidence: OverrunsEvidence) -> Html | None:
    if (lists := evidence.lists) is None:
        return show.text(_UNTESTED)
    order = evidence.order
    sentence = (
        "The lists of {months:# test month} had {entries:# entry|# entries}[, of which "
        "{unknown:count} never had a known outcome and are not counted]."
    )
    unknown = round(lists.unknown[order]) or None
    rows = _lists(evidence)
    rows["verdict"] = pd.Series({order: lists.paired.verdict("loss_share", order, "size")})
    rows["order"] = ["This list", "Largest first", "Any project"]
    caption = f"The top {evidence.params.capacity} of each test month"
    return show.together(
        show.text(
            say(sentence, months=lists.months, entries=lists.entries[order], unknown=unknown)
        ),
        Glossary("overruns").table(rows, "order overran loss_share lists/verdict", caption),
    )


def past_forecasts(evidence: OverrunsEvidence) -> Html:
    rows = pd.DataFrame(
        vars(found) | {"forecast": _FORECASTS[name]} for name, found in evidence.accuracy.items()
    )
    columns = "forecast forecasts/verdict p50_held p80_held reports"
    projects = Glossary("overruns").table(rows, columns, "Forecasts for single projects")
    return show.together(projects) or show.together(show.text(_UNTESTED))


def scores(evidence: OverrunsEvidence) -> Html | None:
    if (pooled := evidence.pooled) is None:
        return show.text(_UNTESTED)
    rivals = {"deadline": "taking the nearest deadline first", "reference": "the published model"}
    verdicts = (
        words.than(pooled.paired.verdict("roc_auc", "recommended", rival), text)
        for rival, text in rivals.items()
        if rival in pooled.paired.methods
    )
    rows = evidence.scores.query("fold == 0")
    rows["method"] = [
        m if m in evidence.study.added_models else theme.label(m) for m in rows.method
    ]
    caption = f"Scores on {fmt.plural(pooled.rows, 'past report')}"
    return show.together(
        show.text(f"At telling which projects overrun, the risks were {fmt.listing(verdicts)}."),
        Glossary("overruns").table(rows, "method roc_auc pr_auc brier", caption, file="scores.csv"),
    )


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
