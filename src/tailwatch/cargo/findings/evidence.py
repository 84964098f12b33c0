"""How well the forecasts did, in sentences and tables."""

import pandas as pd

from tailwatch.cargo.evaluate import ALL_CALLS, LARGEST_TENTH, METHODS, SIZE_CLASSES
from tailwatch.cargo.figures import words
from tailwatch.report import Field, fmt, show
from tailwatch.report.markup import Html

_BOUNDED = ("value", "low", "high")
_ERRORS = {
    "mae": Field("Average miss (t)"),
    "median_error": Field("Median miss (t)"),
    "top_decile_mae": Field("Average miss, largest tenth (t)"),
}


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
    tables = []
    for target, rows in scores[scores["baseline"] == "naive"].groupby("target"):
        rows = rows.assign(cell=words.ranged(rows, _BOUNDED))
        table = rows.groupby(["split", "method", "metric"], sort=False)["cell"].first()
        table = table.unstack(sort=False).reset_index()
        fields = {
            "split": Field("Test", words.TESTS.__getitem__),
            "method": Field("Method", words.method),
        }
        caption = f"Errors in {target}, with 95% intervals"
        tables.append(show.table(table, fields | _ERRORS, caption=caption))
    return Html("".join(filter(None, tables)))


def largest_cargoes(scores: pd.DataFrame) -> str:
    keys = {"split": "nested", "metric": "top_decile_mae", "method": "recommended"}
    verdicts = [
        f"{words.against(words.row(scores, **keys, target=t, baseline='naive'), 'the naive rule')}"
        f" for {t}"
        for t in scores["target"].unique()
    ]
    return f"On the largest tenth of shuffled calls, the average miss is {fmt.listing(verdicts)}."


def without_route(scores: pd.DataFrame) -> str:
    """What ports and stevedores are worth."""
    keys = {"split": "nested", "metric": "mae", "baseline": "naive"}
    changes = []
    for target in scores["target"].unique():
        full, blind = (words.row(scores, **keys, target=target, method=m) for m in METHODS[2:])
        if full["value"] != blind["value"]:
            changes.append(
                f"from {words.tonnes(full['value'])} to {words.tonnes(blind['value'])} for"
                f" {target} ({words.against(blind, 'the naive rule')})"
            )
    if not changes:
        return "Ports and stevedores make no difference here: the log has none, or they are off."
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
            f", and is typically {words.tonnes(widths.iloc[0])} wide for the smaller ships and"
            f" {words.tonnes(widths.iloc[-1])} for the larger"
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
        cells = rows.assign(cell=words.ranged(rows, _BOUNDED, fmt.percent))
        table = rows[rows["split"] == "nested"].join(
            cells.pivot(index="group", columns="split", values="cell"), on="group"
        )
        fields = {"group": Field("Calls"), "calls": Field("Number", fmt.count)}
        fields |= {"width": Field("Median width (t)", words.amount)}
        fields |= {split: Field(words.TESTS[split]) for split in rows["split"].unique()}
        caption = f"How often the range for {target} held, with 95% intervals"
        tables.append(show.table(table, fields, caption=caption))
    return Html("".join(filter(None, tables)))


def balancing(scores: pd.DataFrame) -> list[str]:
    """Whether the reference's balancing helps, overall and on rare calls."""
    sentences = []
    for target, rows in scores[scores["baseline"] == "plain"].groupby("target"):
        overall, rare = (words.row(rows, method="smogn_lds", metric=m) for m in ("mae", "rare_mae"))
        on_rare = (
            f"on the {fmt.plural(rare['rare_calls'], 'rare call')} it is"
            f" {words.against(rare, 'with no balancing')}"
            if rare["rare_calls"]
            else "no call is rare, so SMOGN changes nothing"
        )
        sentences.append(
            f"For {target}, the average miss with SMOGN and LDS is"
            f" {words.against(overall, 'with no balancing')}; {on_rare}."
        )
    return sentences


def treatments(scores: pd.DataFrame) -> Html | None:
    """Each treatment's errors, and their paired differences from no balancing."""
    rows = scores[scores["baseline"] == "plain"]
    change = words.ranged(rows, ("difference", "difference_low", "difference_high"))
    rows = rows.assign(change=change.mask(rows["method"] == "plain"))
    overall, rare = (rows[rows["metric"] == metric] for metric in ("mae", "rare_mae"))
    table = overall.merge(rare, on=["target", "method"], suffixes=("", "_rare"), validate="1:1")
    fields = {
        "target": Field("Tonnes to", str.capitalize),
        "method": Field("Balancing", words.method),
        "value": Field("Average miss (t)", words.amount),
        "change": Field("Change (t)"),
        "value_rare": Field("On rare calls (t)", words.amount),
        "change_rare": Field("Change on rare calls (t)"),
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
                words.row(rows, metric=metric, method=m) for m in ("smogn_lds", "before_split")
            )
            claims.append(
                f"{words.tonnes(leaky['value'])} {where}"
                f" ({words.against(leaky, 'the true ' + words.tonnes(true['value']))})"
            )
        sentences.append(
            f"For {target} it would have claimed an average miss of {fmt.listing(claims)}."
        )
    return sentences
