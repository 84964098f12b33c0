"""How well the forecasts did, in sentences and tables."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import pandas as pd

from tailwatch.cargo.checks import beats_rules, lacking
from tailwatch.cargo.evaluate.scores import (
    ALL_CALLS,
    LARGEST_TENTH,
    METHODS,
    SIZE_CLASSES,
    on_later_calls,
    row,
)
from tailwatch.cargo.figures import names
from tailwatch.cargo.load.calls import ALL_CARGO
from tailwatch.report import Field, fmt, show, words
from tailwatch.report.markup import Html

if TYPE_CHECKING:
    from tailwatch.cargo.study.evidence import CargoEvidence

_ERRORS = {
    "mae": "Average miss (t)",
    "median_error": "Median miss (t)",
    "top_decile_mae": "Average miss, largest tenth (t)",
}
_RIVALS = {
    "naive": "the naive rule",
    "typical": "the median cargo",
    "by_cargo": "a naive rule for each cargo",
}


def trust(evidence: "CargoEvidence") -> list[str]:
    """The plain verdict on the test that is closest to real use, then its figures."""
    scores, targets, level = evidence.scores, evidence.targets, evidence.params.model.coverage
    won = [target for target in targets if beats_rules(scores, target)]
    rest = [target for target in targets if target not in won]
    verdict = f"was not {words.than('better', 'the rules of thumb')}"
    if won:
        but = f", but not for {rest[0]}" if rest else ""
        verdict = f"was {words.than('better', 'the rules of thumb')} for {fmt.listing(won)}{but}"
    held = [
        f"{fmt.percent(row(evidence.coverage, target=t, split='chronological')['value'])} of {t}s"
        for t in targets
    ]
    whole = evidence.daily[evidence.daily["cargo"] == ALL_CARGO]
    absent = lacking(evidence.calls, evidence.study.expected_)
    return [
        f"On the log's latest calls, the forecast of a ship's tonnes {verdict}.",
        *(_record(scores, target, evidence.params.reference.in_full) for target in targets),
        f"The {fmt.percent(level)} ranges held for {fmt.listing(held)}, and for"
        f" {fmt.count(whole['held'].sum())} of {fmt.count(whole['days'].sum())} daily totals.",
        f"The expected calls lack {fmt.listing(absent)}, so they will miss by more." * bool(absent),
    ]


def days(daily: pd.DataFrame) -> list[str]:
    sentences = []
    for score in daily[daily["cargo"] == ALL_CARGO].itertuples():
        by_eta = f" Counting each ship on its ETA missed by {names.tonnes(score.miss_by_eta)}."
        sentences.append(
            f"A day's {score.target} averaged {names.tonnes(score.mean)}, and was missed by"
            f" {names.tonnes(score.miss)} on average."
            + by_eta
            * (abs(score.miss - score.miss_by_eta) > 1)
        )
    return sentences


def chance(scores: pd.DataFrame) -> list[str]:
    sentences = []
    for score in scores.itertuples():
        counted = (
            f"Of {fmt.plural(score.calls, 'later call')}, {fmt.count(score.moved)} had cargo to"
            f" {score.target} and the forecast expected {fmt.count(score.foreseen)}"
        )
        auc = fmt.interval(score.auc, score.auc_low, score.auc_high, lambda x: fmt.number(x, 3))
        sentences.append(f"{counted}." if pd.isna(score.auc) else f"{counted}; ROC-AUC {auc}.")
        if pd.notna(score.cargo_right):
            right = fmt.percent(score.cargo_right)
            sentences[-1] += f" It named the right cargo type for {right} of those cargoes."
    return sentences


def accuracy(scores: pd.DataFrame) -> Html:
    """For each target, every method's errors in every test."""
    fields = {
        "split": Field("Test", names.TESTS.__getitem__),
        "method": Field("Method", names.method),
    }
    fields |= {metric: _bounded(label, metric, names.amount) for metric, label in _ERRORS.items()}
    tables = []
    for target, rows in scores[scores["baseline"] == "naive"].groupby("target"):
        table = _side_by_side(rows, ["split", "method"], "metric")
        tables.append(show.table(table, fields, caption=f"Errors in {target}, with 95% intervals"))
    return Html("".join(filter(None, tables)))


def largest_cargoes(scores: pd.DataFrame) -> str:
    keys = {"split": "nested", "metric": "top_decile_mae", "method": "recommended"}
    verdicts = [
        f"{_against(row(scores, **keys, target=t, baseline='naive'), 'the naive rule')} for {t}"
        for t in scores["target"].unique()
    ]
    return f"On the largest tenth of shuffled calls, the forecast is {fmt.listing(verdicts)}."


def without_route(scores: pd.DataFrame) -> str:
    """What ports and stevedores are worth."""
    if "without_route" not in set(scores["method"]):
        return ""
    keys = {"split": "nested", "metric": "mae", "baseline": "naive"}
    changes = []
    for target in scores["target"].unique():
        full, blind = (row(scores, **keys, target=target, method=m) for m in METHODS[-2:])
        changes.append(
            f"from {names.tonnes(full['value'])} to {names.tonnes(blind['value'])} for"
            f" {target} ({words.than(blind['verdict'], 'the naive rule')})"
        )
    return (
        "Without ports and stevedores, the average miss on shuffled calls goes"
        f" {fmt.listing(changes)}."
    )


def ranges(coverage: pd.DataFrame) -> list[str]:
    sentences = []
    for target, rows in coverage[coverage["split"] == "nested"].groupby("target"):
        groups = rows.set_index("group")
        widths = groups["width"].reindex(SIZE_CLASSES).dropna()
        spread = (
            f", and is typically {names.tonnes(widths.iloc[0])} wide for the smaller ships and"
            f" {names.tonnes(widths.iloc[-1])} for the larger"
        )
        sentences.append(
            f"On shuffled calls the range for {target} held for"
            f" {fmt.percent(groups['value'][ALL_CALLS])} of all cargoes and"
            f" {fmt.percent(groups['value'][LARGEST_TENTH])} of the largest tenth"
            f"{spread * (len(widths) > 1)}."
        )
    return sentences


def coverage(shares: pd.DataFrame) -> Html:
    """For each target, how often the range held in each group of calls and each test."""
    tables = []
    for target, rows in shares.groupby("target"):
        table = rows[rows["split"] == "nested"].merge(_side_by_side(rows, ["group"], "split"))
        fields = {"group": Field("Calls"), "calls": Field("Number", fmt.count)}
        fields |= {"width": Field("Median width (t)", names.amount)}
        fields |= {s: _bounded(names.TESTS[s], s, fmt.percent) for s in rows["split"].unique()}
        caption = f"How often the range for {target} held, with 95% intervals"
        tables.append(show.table(table, fields, caption=caption))
    return Html("".join(filter(None, tables)))


def balancing(scores: pd.DataFrame) -> list[str]:
    """Whether the reference's balancing helps, overall and on rare calls."""
    sentences = []
    for target, rows in scores[scores["baseline"] == "plain"].groupby("target"):
        overall, rare = (row(rows, method="smogn_lds", metric=m) for m in ("mae", "rare_mae"))
        on_rare = (
            f"on the {fmt.plural(rare['rare_calls'], 'rare call')} it is"
            f" {_against(rare, 'no balancing')}"
            if rare["rare_calls"]
            else "no call is rare, so SMOGN changes nothing"
        )
        sentences.append(
            f"For {target}, balancing with SMOGN and LDS is {_against(overall, 'no balancing')}"
            f" overall; {on_rare}."
        )
    return sentences


def treatments(scores: pd.DataFrame) -> Html | None:
    """Each treatment's errors, and their paired differences from no balancing."""
    rows = scores[scores["baseline"] == "plain"]
    changes = ["difference", "difference_low", "difference_high"]
    rows = rows.assign(**{name: rows[name].mask(rows["method"] == "plain") for name in changes})
    overall, rare = (rows[rows["metric"] == metric] for metric in ("mae", "rare_mae"))
    table = overall.merge(rare, on=["target", "method"], suffixes=("", "_rare"), validate="1:1")
    fields = {
        "target": Field("Tonnes to", str.capitalize),
        "method": Field("Balancing", names.method),
        "value": Field("Average miss (t)", names.amount),
        "difference": _bounded("Change (t)", "difference", names.amount),
        "value_rare": Field("On rare calls (t)", names.amount),
        "difference_rare": Field(
            "Change on rare calls (t)",
            names.amount,
            ("difference_low_rare", "difference_high_rare"),
        ),
    }
    caption = "Balancing on the same folds; a negative change is a gain, with its 95% interval"
    return show.table(table, fields, caption=caption)


def optimism(scores: pd.DataFrame) -> list[str]:
    """What balancing before the split would have claimed."""
    sentences = []
    for target, rows in scores[scores["baseline"] == "smogn_lds"].groupby("target"):
        if not rows["rare_calls"].iloc[0]:
            sentences.append(f"For {target} no call is rare, so the order makes no difference.")
            continue
        claims = []
        for metric, where in (("rare_mae", "on rare calls"), ("mae", "on all calls")):
            true, leaky = (
                row(rows, metric=metric, method=m) for m in ("smogn_lds", "before_split")
            )
            claims.append(
                f"{names.tonnes(leaky['value'])} {where} (in truth {names.tonnes(true['value'])})"
            )
        sentences.append(
            f"For {target} it would have claimed an average miss of {fmt.listing(claims)}."
        )
    return sentences


def _record(scores: pd.DataFrame, target: str, in_full: bool) -> str:
    rows = on_later_calls(scores, target)
    reference = "the published reference method" if in_full else "a cut-down reference"
    rivals = _RIVALS | {"reference": reference}
    # The median cargo is worth naming only where it holds its own.
    named = rows[(rows.index != "typical") | (rows["verdict"] != "better")]
    misses = (named["value"] - named["difference"]).map(names.tonnes)
    verdicts = [
        words.than(verdict, fmt.listing(f"{rivals.get(r, r)} ({t})" for r, t in alike.items()))
        for verdict, alike in misses.groupby(named["verdict"], sort=False)
    ]
    miss = names.tonnes(rows["value"].iloc[0])
    return f"It missed a {target} by {miss} on average: {'; '.join(verdicts)}."


def _against(paired: pd.Series, rival: str) -> str:
    """A verdict, and the size of the gap where it is clear."""
    clear = paired["verdict"] != "unclear" and pd.notna(paired["ratio"])
    gap = f" (by {fmt.percent(abs(1 - paired['ratio']))})"
    return words.than(paired["verdict"], rival) + gap * clear


def _bounded(label: str, name: str, format: Callable[[float], str]) -> Field:
    return Field(label, format, (f"{name}_low", f"{name}_high"))


def _side_by_side(rows: pd.DataFrame, index: list[str], by: str) -> pd.DataFrame:
    """A column of values for each kind in `by`, with `_low` and `_high` ones for its bounds."""
    parts = [
        kind.set_index(index)[["value", "low", "high"]].set_axis(
            [name, f"{name}_low", f"{name}_high"], axis="columns"
        )
        for name, kind in rows.groupby(by)
    ]
    return pd.concat(parts, axis="columns").reset_index()
