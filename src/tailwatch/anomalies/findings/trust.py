"""What the audit showed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tailwatch.anomalies.checks import RIVALS
from tailwatch.anomalies.evaluate.grading import METRIC
from tailwatch.common import fmt
from tailwatch.report import Field, ResultTable, words

if TYPE_CHECKING:
    from tailwatch.anomalies.study.evidence import AlertEvidence

_LABELS = {
    "recommended": "Recommended",
    "surprise": "Surprise engine alone",
    "reference": "Reference",
    "ears_c2": "EARS C2",
    "naive": "Naive rule",
}


def verdict(evidence: "AlertEvidence") -> Iterator[str]:
    """Ours beside each rival, and its limit in quiet units."""
    grades, layout = evidence.grades, evidence.study.layout_
    if grades is None:
        yield "The method is untested on this data: too few anomalies were planted to judge it."
    else:
        paired = grades.comparison
        ours = paired.estimate(METRIC, "recommended")
        rivals: dict[Any, list[str]] = {}
        for method in (method for method in grades.methods[1:] if method != "surprise"):
            theirs = fmt.number(paired.estimate(METRIC, method).value)
            rivals.setdefault(paired.verdict(METRIC, "recommended", method), []).append(
                f"{RIVALS.get(method, method)} ({theirs})"
            )
        yield (
            f"On {fmt.count(len(grades.plants))} anomalies planted in this data, average precision"
            f" is {fmt.interval(ours.value, ours.low, ours.high)}:"
            f" {'; '.join(words.than(key, fmt.listing(names)) for key, names in rivals.items())}."
        )
        caught = grades.plants[grades.methods].mean()
        if (best := caught.idxmax()) != "recommended" and round(caught[best] - caught.iloc[0], 2):
            yield (
                f"On lists of equal length, though, {RIVALS.get(best, _label(best))} catches"
                f" {fmt.percent(caught[best])} of them, and ours {fmt.percent(caught.iloc[0])}."
            )
        bands = grades.caught_by("volume").query("plants >= 10")
        if len(bands) > 1:
            ends = (
                f"{fmt.number(band[METRIC])} with {band['volume'].lower()}"
                for _, band in bands.iloc[[0, -1]].iterrows()
            )
            yield f"It depends on the usual count a {layout.period}: {fmt.listing(ends)}."
    yield evidence.not_run or ""


def on_audit(evidence: "AlertEvidence") -> Iterator[str]:
    study = evidence.study
    if evidence.grades:
        yield f"A random order would score {fmt.number(evidence.grades.chance)}."
    if len(study.scores_) > study.params.audit.rows:
        yield (
            f"The audit uses randomly chosen {study.layout_.word('units')} that hold about"
            f" {fmt.count(study.params.audit.rows)} of the {fmt.count(len(study.scores_))} rows."
        )


def comparison(evidence: "AlertEvidence") -> ResultTable | None:
    fields = {
        "method": Field("Method", _label),
        "value": Field("Average precision", fmt.number, span=("low", "high")),
        "caught": Field("Plants caught", fmt.percent),
    }
    caption = "Finding planted anomalies, with 95% intervals"
    return ResultTable(evidence.scores, fields, caption=caption) if evidence.grades else None


def caught(evidence: "AlertEvidence", trait: str) -> ResultTable | None:
    """The share of plants caught, by `volume`, `size` or `kind`."""
    grades, period = evidence.grades, evidence.study.layout_.period
    if grades is None:
        return None
    traits = {
        "volume": Field(f"Usual count a {period}"),
        "size": Field("Size", lambda size: f"{size:g}×"),
        "kind": Field("Kind of plant"),
    }
    fields = {trait: traits[trait], "plants": Field("Plants", fmt.count)}
    fields |= {method: Field(_label(method), fmt.percent) for method in grades.methods}
    if trait == "volume":
        fields[METRIC] = Field("Our average precision", fmt.number)
    return ResultTable(grades.caught_by(trait), fields, caption=f"Plants caught, by {trait}")


def metrics(evidence: "AlertEvidence") -> dict[str, Any]:
    grades, traits = evidence.grades, ("volume", "size", "kind")
    by_trait = {f"by_{trait}": grades and grades.caught_by(trait) for trait in traits}
    return {"audit": {"methods": evidence.scores, **by_trait}}


def _label(method: str) -> str:
    return _LABELS.get(method, method)
