"""The evidence as sentences and tables."""

from collections.abc import Iterator

from tailwatch.cargo import figures
from tailwatch.cargo.calls import ALL_CARGO
from tailwatch.cargo.checks import beats_rules
from tailwatch.cargo.evaluate import on_later_calls, where
from tailwatch.cargo.study import CargoEvidence
from tailwatch.report import Glossary, fmt, say, show, words
from tailwatch.report.markup import Html

METHODS = words.METHODS | {
    "typical": "Median cargo",
    "by_cargo": "Naive rule by cargo",
    "without_route": "Recommended, no ports or stevedores",
    "before_split": "Both, wrongly done before the split",
}
_GLOSSARY = Glossary("cargo", {"method": lambda name: METHODS.get(name) or name}, level=None)
_MOST_DAYS = 92


def trust(evidence: CargoEvidence) -> Iterator[str]:
    """The test that is closest to real use, in counts, and then its average misses."""
    targets, counts = evidence.targets, evidence.metrics["latest"].sum(numeric_only=True)
    won = [target for target in targets if beats_rules(evidence.scores, target)]
    yield say(
        "Of the last {n.cargoes:count} cargoes, the forecast was closer on {n.closer:count} and a"
        " simple rule on {n.further:count}; on average it is {verdict} better[ for {won} only].",
        n=counts,
        verdict="clearly" if won else "not clearly",
        won=won[0] if 0 < len(won) < len(targets) else None,
    )
    kind = "cargo" if "cargo" in evidence.calls else "vessel type"
    yield (
        "That naive rule takes the share of the ship's deadweight that is usual for its type."
        if "vesseldwt" in evidence.calls
        else f"With no deadweight given, that naive rule takes the median tonnes of each {kind}."
    )
    for target in targets:
        rows = on_later_calls(evidence.scores, target)
        sentence = (
            "The forecast missed a {target} by {rule.value:tonnes} on average, which is {than}"
            " ({rule.theirs:tonnes})[, and {other} ({typical.theirs:tonnes})]."
        )
        rule, typical = rows.loc["naive"], rows.loc["typical"]
        than, other = words.than(rule.verdict, "the rule"), None
        if typical.verdict != "better":
            other = words.than(typical.verdict, "always taking the median cargo")
        yield say(sentence, target=target, rule=rule, typical=typical, than=than, other=other)
    yield say(
        "The {level:percent} range held for {n.held:count} of those cargoes, and for"
        " {days.held:count} of {days.days:count} daily totals.",
        level=evidence.params.model.coverage,
        n=counts,
        days=where(evidence.daily, cargo=ALL_CARGO)[["held", "days"]].sum(),
    )


def errors(evidence: CargoEvidence) -> Html:
    """Each method's average miss in each test, and its verdict on the later calls."""
    scores = where(evidence.scores, baseline="naive").set_index(["target", "method"])
    misses = where(scores, metric="mae")
    table = where(misses, split="chronological").assign(
        verdict=lambda rows: rows["verdict"].drop("naive", level="method"),
        largest=where(scores, metric="top_decile_mae", split="chronological")["value"],
        **{split: where(misses, split=split)["value"] for split in ("nested", "grouped")},
    )
    entries = "tonnes/target method later/value later/verdict largest nested grouped"
    counts = "tonnes/target cargoes closer further held"
    ranges = where(evidence.coverage, split="chronological")
    in_full = evidence.params.reference.in_full and "vesseldwt" in evidence.calls
    cut_down = "This is a cut-down reference: it had a smaller search, or no deadweight."
    return show.together(
        _GLOSSARY.table(evidence.metrics["latest"], counts, "The later cargoes"),
        _GLOSSARY.table(table.reset_index(), entries, "Average miss, in tonnes"),
        show.note(None if in_full else cut_down),
        _GLOSSARY.table(
            ranges, "tonnes/target group calls held/value width", "Ranges, later calls"
        ),
    )


def later_days(evidence: CargoEvidence) -> Html:
    """For each target, the later days as they would have been forecast, and as they were."""
    sentence = (
        "A day's {d.target} averaged {d.mean:tonnes} and was missed by {d.miss:tonnes}."
        "[ The cargo type was right for {right:percent} of cargoes.]"
    )
    title = "Daily {d.target} was within its range on {d.held} of {d.days:# day}"
    right = evidence.metrics["chance"].set_index("target")["cargo_right"]
    sentences, charts = [], []
    for score in where(evidence.daily, cargo=ALL_CARGO).itertuples():
        days = where(evidence.hindcast.days, cargo=ALL_CARGO, target=score.target).tail(_MOST_DAYS)
        days = days.set_index("day").rename(columns=str.capitalize)
        marks = days[["Low", "High", "Actual"]]
        charts.append(figures.by_day(days[["Expected"]], say(title, d=score), marks))
        sentences.append(say(sentence, d=score, right=right[score.target]))
    return show.together(show.points(*sentences), show.charts(*charts))


def balancing(evidence: CargoEvidence) -> Html:
    """Whether the reference's balancing helps, overall and on rare calls."""
    rows = evidence.metrics["balancing"].drop_duplicates(["target", "method", "metric"])
    rows = rows.set_index(["target", "method"])
    table = where(rows, metric="mae").join(where(rows, metric="rare_mae").add_prefix("rare_"))
    sentences = []
    for both in table.xs("smogn_lds", level="method").itertuples():
        overall, rare = (words.than(v, "no balancing") for v in (both.verdict, both.rare_verdict))
        on_rare = f"on the {fmt.plural(both.rare_calls, 'rare call')} it is {rare}"
        on_rare = on_rare if both.rare_calls else "no call is rare"
        sentences.append(f"For {both.Index}, SMOGN with LDS is {overall} overall; {on_rare}.")
    entries, caption = "tonnes/target balancing/method value rare_value", "Average miss, in tonnes"
    return show.together(
        show.points(*sentences), _GLOSSARY.table(table.reset_index(), entries, caption)
    )
