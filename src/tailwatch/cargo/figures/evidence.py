"""Charts of the errors, the log and the reference's balancing."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from tailwatch.cargo.describe import Balancing
from tailwatch.cargo.figures import words
from tailwatch.report import Chart, fmt, theme

_COMPARED = ["naive", "reference", "recommended"]
_SUBSETS = {"mae": "All\ncalls", "rare_mae": "Rare\ncalls"}
_EFFECTS = {"better": "helps", "worse": "hurts", "unclear": "shows no clear effect"}
_MOST_POINTS = 1500


def errors(accuracy: pd.DataFrame) -> list[Chart]:
    """For each target, the average miss by test and method."""
    rows = accuracy.query("metric == 'mae' and baseline == 'naive' and method in @_COMPARED")
    return [_errors(str(target), scores) for target, scores in rows.groupby("target")]


def treatments(balancing: pd.DataFrame) -> list[Chart]:
    """For each target, the change in the average miss that each treatment brings."""
    rows = balancing[(balancing["baseline"] == "plain") & balancing["metric"].isin(_SUBSETS)]
    return [_treatments(str(target), changes) for target, changes in rows.groupby("target")]


def distributions(cargoes: pd.DataFrame) -> list[Chart]:
    """For each target, the spread of cargoes within each vessel type."""
    charts = []
    for target, rows in cargoes.groupby("target"):
        figure, axes = theme.canvas()
        order = sorted(rows["vessel_type"].unique())
        style = {"color": theme.SKY, "whis": (0, 100), "width": 0.6}
        sns.boxplot(rows, x="tonnes", y="vessel_type", order=order, **style, ax=axes)
        axes.set(xlabel=f"Tonnes to {target}", ylabel=None, xlim=(0, None))
        axes.set_yticks(range(len(order)), [name[:24] for name in order])
        median, largest = map(words.tonnes, rows["tonnes"].agg(["median", "max"]))
        title = f"Half of all {target}s are under {median}; the largest is {largest}"
        alt = f"Box plots of the tonnes to {target} by vessel type, from least to most."
        charts.append(Chart(figure, title, alt))
    return charts


def against_deadweight(cargoes: pd.DataFrame) -> list[Chart]:
    """For each target, cargo against the ship's capacity."""
    charts = []
    for target, rows in cargoes.dropna().groupby("target"):
        figure, axes = theme.canvas()
        drawn = rows.sample(min(len(rows), _MOST_POINTS), random_state=0)
        style = {"s": 9, "alpha": 0.5, "linewidth": 0, "rasterized": True}
        sns.scatterplot(drawn, x="deadweight", y="tonnes", **style, ax=axes)
        axes.axline((0, 0), slope=1, color=theme.MUTED, lw=1, label="A full ship")
        axes.set(xlabel="Deadweight (t)", ylabel=f"Tonnes to {target}")
        axes.legend(loc="upper left")
        share = fmt.percent((rows["tonnes"] / rows["deadweight"]).median())
        title = f"A typical {target} is {share} of the ship's deadweight"
        charts.append(Chart(figure, title, f"Each call's tonnes to {target} against deadweight."))
    return charts


def smogn(balancing: Balancing) -> Chart:
    """The target before and after resampling."""
    figure, axes = theme.canvas()
    bins = np.histogram_bin_edges(pd.concat([balancing.before, balancing.after]), 30)
    style = {"bins": bins, "element": "step", "alpha": 0.35, "ax": axes}
    sns.histplot(x=balancing.before, color=theme.colour("plain"), label="Before", **style)
    sns.histplot(x=balancing.after, color=theme.colour("smogn"), label="After SMOGN", **style)
    axes.set(xlabel=f"Tonnes to {balancing.target}", ylabel="Calls")
    axes.legend()
    made = fmt.plural(balancing.synthetic, f"synthetic {balancing.target}")
    title = f"SMOGN makes {made}" if balancing.synthetic else f"No {balancing.target} is rare"
    alt = f"Histograms of the tonnes to {balancing.target} before and after SMOGN."
    return Chart(figure, title, alt)


def lds(balancing: Balancing) -> Chart:
    """The resampled labels' histogram, counted and smoothed, above the weights that follow."""
    figure, (counts, weights) = theme.canvas(rows=2, height=3.1, sharex=True)
    bins, colour = balancing.bins, theme.colour("lds")
    counts.fill_between(
        bins["tonnes"], bins["count"], step="mid", color=theme.MUTED, lw=0, label="Counted"
    )
    sns.lineplot(bins, x="tonnes", y="smoothed", color=colour, label="Smoothed", ax=counts)
    sns.lineplot(bins, x="tonnes", y="weight", color=colour, ax=weights)
    counts.set(xlabel=None, ylabel="Calls")
    weights.set(xlabel=f"Tonnes to {balancing.target}", ylabel="Weight", ylim=(0, None))
    used = bins.loc[bins["count"] > 0, "weight"]
    title = (
        f"LDS weighs the rarest {balancing.target}s {fmt.number(used.max() / used.min(), 1)} times"
        " as much as the commonest"
    )
    alt = "The resampled tonnes' histogram before and after smoothing, and each bin's weight."
    return Chart(figure, title, alt)


def _errors(target: str, scores: pd.DataFrame) -> Chart:
    tests = {test: words.TESTS[test].replace(" ", "\n") for test in scores["split"].unique()}
    figure = _bars(scores, "split", tests, _COMPARED, f"Average miss in {target} (t)")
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
        _EFFECTS[words.row(scores, method="smogn_lds", metric=metric)["verdict"]]
        for metric in ("rare_mae", "mae")
    )
    also = "or" if "no clear" in rare else "and"
    rest = also if rare == overall else f"and {overall}"
    title = f"{target.capitalize()}: balancing {rare} on rare calls {rest} overall"
    return Chart(figure, title, f"Bars of the change in {target} errors under each treatment.")


def _bars(
    scores: pd.DataFrame, by: str, groups: dict[str, str], methods: list[str], axis: str
) -> Figure:
    """Three methods' bars with their intervals, in labelled groups."""
    figure, axes = theme.canvas(height=1.3 + 0.6 * len(groups))
    for offset, method in zip((-0.27, 0, 0.27), methods, strict=True):
        rows = scores[scores["method"] == method]
        places = rows[by].map(list(groups).index) + offset
        style = {"color": theme.colour(method), "label": theme.label(method)}
        axes.barh(places, rows["value"], 0.25, **style)
        axes.hlines(places, rows["low"], rows["high"], theme.INK, lw=1)
    axes.set_yticks(range(len(groups)), groups.values())
    axes.set(xlabel=axis, ylim=(len(groups) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=5)
    axes.grid(visible=False, axis="y")
    axes.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, handlelength=1)
    return figure
