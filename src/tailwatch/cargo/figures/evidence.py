"""Charts of the errors, the log and the reference's balancing."""

from collections.abc import Mapping
from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure

from tailwatch.cargo.evaluate.scores import METHODS, row
from tailwatch.cargo.figures import names
from tailwatch.report import Chart, balance_charts, fmt, theme, words

_COMPARED = ["naive", "reference", "recommended"]
_SUBSETS = {"mae": "All\ncalls", "rare_mae": "Rare\ncalls"}
_MOST_POINTS = 1500


def errors(accuracy: pd.DataFrame) -> list[Chart]:
    """For each target, the average miss by test and method."""
    rows = accuracy.query("metric == 'mae' and baseline == 'naive'")
    rows = rows[rows["method"].isin(_COMPARED) | ~rows["method"].isin(METHODS)]
    return [_errors(str(target), scores) for target, scores in rows.groupby("target")]


def treatments(balancing: pd.DataFrame) -> list[Chart]:
    """For each target, the change in the average miss that each treatment brings."""
    rows = balancing[(balancing["baseline"] == "plain") & balancing["metric"].isin(_SUBSETS)]
    return [_treatments(str(target), changes) for target, changes in rows.groupby("target")]


def cargoes(moved: pd.DataFrame) -> list[Chart]:
    """The log's cargoes by vessel type, and against the ship's capacity."""
    return [*_distributions(moved), *_against_deadweight(moved)]


def balanced(effects: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]) -> list[Chart]:
    """What SMOGN does to each target, and then LDS."""
    return [
        draw(bins[step], f"Tonnes to {target}", f"{target}s")
        for step, draw in enumerate((balance_charts.smogn, balance_charts.lds))
        for target, bins in effects.items()
    ]


def _distributions(cargoes: pd.DataFrame) -> list[Chart]:
    import seaborn as sns

    charts = []
    for target, rows in cargoes.groupby("target"):
        figure, axes = theme.canvas()
        order = sorted(rows["vessel_type"].unique())
        style = {"color": theme.SKY, "whis": (0, 100), "width": 0.6}
        sns.boxplot(rows, x="tonnes", y="vessel_type", order=order, **style, ax=axes)
        axes.set(xlabel=f"Tonnes to {target}", ylabel=None, xlim=(0, None))
        axes.set_yticks(range(len(order)), [name[:24] for name in order])
        median, largest = map(names.tonnes, rows["tonnes"].agg(["median", "max"]))
        title = f"Half of all {target}s are under {median}; the largest is {largest}"
        alt = f"Box plots of the tonnes to {target} by vessel type, from least to most."
        charts.append(Chart(figure, title, alt))
    return charts


def _against_deadweight(cargoes: pd.DataFrame) -> list[Chart]:
    charts = []
    for target, rows in cargoes.dropna(subset="deadweight").groupby("target"):
        figure, axes = theme.canvas()
        drawn = rows.sample(min(len(rows), _MOST_POINTS), random_state=0)
        style = {"s": 9, "alpha": 0.5, "linewidth": 0, "rasterized": True}
        axes.scatter(drawn["deadweight"], drawn["tonnes"], **style)
        axes.axline((0, 0), slope=1, color=theme.MUTED, lw=1, label="A full ship")
        axes.set(xlabel="Deadweight (t)", ylabel=f"Tonnes to {target}")
        axes.legend(loc="upper left")
        share = fmt.percent((rows["tonnes"] / rows["deadweight"]).median())
        title = f"A typical {target} is {share} of the ship's deadweight"
        charts.append(Chart(figure, title, f"Each call's tonnes to {target} against deadweight."))
    return charts


def _errors(target: str, scores: pd.DataFrame) -> Chart:
    tests = {test: names.TESTS[test].replace(" ", "\n") for test in scores["split"].unique()}
    figure = _bars(
        scores, "split", tests, list(scores["method"].unique()), f"Average miss in {target} (t)"
    )
    wins = ((scores["method"] == "recommended") & (scores["verdict"] == "better")).sum()
    title = (
        f"{target.capitalize()}: clearly better than the naive rule in {wins or 'none'} of"
        f" {len(tests)} tests"
    )
    return Chart(figure, title, f"Bars of each method's average miss in {target}, in each test.")


def _treatments(target: str, scores: pd.DataFrame) -> Chart:
    changes = scores.assign(
        value=scores["difference"], low=scores["difference_low"], high=scores["difference_high"]
    )
    axis = "Change in the average miss (t); left is better"
    figure = _bars(changes, "metric", _SUBSETS, ["smogn", "lds", "smogn_lds"], axis)
    rare, overall = (
        words.label(row(scores, method="smogn_lds", metric=metric)["verdict"]).lower()
        for metric in ("rare_mae", "mae")
    )
    title = f"{target.capitalize()} with both: {rare} on rare calls, {overall} overall"
    return Chart(figure, title, f"Bars of the change in {target} errors under each treatment.")


def _bars(
    scores: pd.DataFrame, by: str, groups: dict[str, str], methods: list[str], axis: str
) -> Figure:
    """The methods' bars with their intervals, in labelled groups."""
    figure, axes = theme.canvas(height=1.3 + 0.2 * len(methods) * len(groups))
    step, spare = 0.81 / len(methods), cycle([theme.GREEN, theme.PINK, theme.SKY, theme.VERMILION])
    for number, method in enumerate(methods):
        rows = scores[scores["method"] == method]
        places = rows[by].map(list(groups).index) + step * (number - (len(methods) - 1) / 2)
        label = names.method(method)
        colour = next(spare) if label == method else theme.colour(method)
        axes.barh(places, rows["value"], 0.93 * step, color=colour, label=f" {label}"[:24])
        axes.hlines(places, rows["low"], rows["high"], theme.INK, lw=1)
    axes.set_yticks(range(len(groups)), groups.values())
    axes.set(xlabel=axis, ylim=(len(groups) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=5)
    axes.grid(visible=False, axis="y")
    axes.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, handlelength=1)
    return figure
