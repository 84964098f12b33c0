"""The imbalanced study's charts, each titled with what it shows."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from tailwatch.balancing.evaluate import METHODS
from tailwatch.report import Chart, fmt, theme

_MARKERS = dict(zip(METHODS, "Xs^Do", strict=True))
_MOST_POINTS = 1500
_LONGEST_LABEL = 24


def change(ratio: float, digits: int = 0) -> str:
    """A ratio as a signed percentage.

    >>> change(0.87), change(1.052), change(1.001)
    ('−13%', '+5%', '0%')
    """
    if pd.isna(ratio):
        return fmt.MISSING
    return f"{round(100 * (ratio - 1), digits):+z,g}%".replace("-", "−").replace("+0%", "0%")


def amount(value: float) -> str:
    """A value of the target, which may be a year or a price, so finer than an error needs.

    >>> amount(2014), amount(0.123456), amount(29.0), amount(2_345_678)
    ('2,014', '0.1235', '29', '2.35 million')
    """
    text = fmt.rounded(value, 4) if abs(value) < 1e6 else fmt.compact(value)
    return text.rstrip("0").rstrip(".") if "." in text else text


def trade_off(scores: pd.DataFrame) -> Chart | None:
    ratios = scores.set_index(["method", "metric"])[["ratio", "ratio_low", "ratio_high"]]
    rare, overall = (ratios["ratio"]["recommended", metric] for metric in ("rare_rmse", "rmse"))
    if pd.isna(rare):
        return None
    figure, axes = theme.canvas()
    axes.axhline(1, color=theme.MUTED, linewidth=0.8)
    axes.axvline(1, color=theme.MUTED, linewidth=0.8)
    for method in METHODS:
        (x, *across), (y, *down) = (ratios.loc[method, m] for m in ("rmse", "rare_rmse"))
        colour = theme.colour(method)
        axes.plot(across, [y, y], [x, x], down, color=colour, linewidth=1, alpha=0.7)
        # A ring, so that the treatment under it still shows.
        size, fill = (12, "none") if method == "recommended" else (7, colour)
        axes.plot(x, y, _MARKERS[method], c=colour, ms=size, mfc=fill, label=theme.label(method))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda ratio, _: change(ratio, digits=1)))
    axes.locator_params(nbins=5)
    axes.set(xlabel="Change in error on all rows", ylabel="Change in error on rare rows")
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1, handletextpad=0.2)
    return Chart(
        figure,
        title=f"Recommended: {change(rare)} error on rare rows, {change(overall)} on all rows",
        alt="Each treatment's change in RMSE on rare rows against its change on all rows, with 95%"
        " intervals. Lower and further left is better.",
    )


def error_by_band(bands: pd.DataFrame, target: str) -> Chart:
    figure, axes = theme.canvas()
    labels = [
        f"{_span(low, high)} ({fmt.count(rows)})"
        for low, high, rows in bands[["low", "high", "rows"]].itertuples(index=False)
    ]
    for shift, method in ((-0.19, "plain"), (0.19, "recommended")):
        style = {"color": theme.colour(method), "label": theme.label(method)}
        axes.barh(bands.index + shift, bands[method], height=0.38, **style)
    axes.set_yticks(bands.index, labels)
    axes.grid(axis="y", visible=False)
    axes.set(xlabel="RMSE", ylabel=f"Actual {_short(target)} (rows)")
    figure.legend(loc="outside upper center", ncols=2)
    worst = bands.loc[bands["plain"].idxmax()]
    return Chart(
        figure,
        title=f"Without balancing, errors are largest where {target} is"
        f" {_span(worst['low'], worst['high'])}",
        alt=f"RMSE without balancing and with the recommended treatment, in bands of {target}.",
    )


def predicted_against_actual(rows: pd.DataFrame, method: str, target: str) -> Chart:
    figure, axes = theme.canvas()
    shown = rows.sample(min(len(rows), _MOST_POINTS), random_state=0).sort_values("rare")
    kinds = shown["rare"].map({False: "Other rows", True: "Rare rows"})
    palette = {"Other rows": theme.colour(method), "Rare rows": theme.ALERT}
    dots = {"s": 12, "alpha": 0.6, "linewidth": 0, "rasterized": True}
    sns.scatterplot(shown, x="actual", y=method, hue=kinds, palette=palette, ax=axes, **dots)
    axes.legend(title=None)
    ends = [rows["actual"].min(), rows["actual"].max()]
    axes.plot(ends, ends, color=theme.INK, linewidth=0.8)
    axes.set(xlabel=f"Actual {_short(target)}", ylabel="Predicted")
    rare = rows[rows["rare"]]
    middle = rows["actual"].median()
    short = ((rare["actual"] - rare[method]) * (rare["actual"] - middle) > 0).mean()
    takeaway = (
        f"{fmt.percent(short)} of rare rows are predicted too near the middle"
        if len(rare)
        else "each dot is a row, and the line is a perfect prediction"
    )
    return Chart(
        figure,
        title=f"{theme.label(method)}: {takeaway}",
        alt=f"Predicted against actual {target} for {fmt.plural(len(shown), 'test row')}.",
    )


def target_histogram(bins: pd.DataFrame, target: str) -> Chart:
    figure, axes = theme.canvas()
    _bars(axes, bins, "rows", color=theme.MUTED, label="Other rows")
    _bars(axes, bins, "rare_rows", color=theme.ALERT, label="Rare rows")
    axes.set(xlabel=_short(target), ylabel="Rows")
    axes.legend()
    rare, total = bins["rare_rows"].sum(), bins["rows"].sum()
    return Chart(
        figure,
        title=f"{fmt.percent(rare / total, 1)} of the {fmt.count(total)} rows are rare",
        alt=f"Histogram of {target}, with the rare rows marked.",
    )


def relevance(curve: pd.DataFrame, target: str) -> Chart:
    figure, axes = theme.canvas()
    sns.lineplot(curve, x="value", y="relevance", color=theme.INK, ax=axes)
    axes.set(xlabel=_short(target), ylabel="Relevance", ylim=(-0.03, 1.03))
    peak = curve["relevance"].max()
    ends = curve["relevance"].iloc[[0, -1]] == peak
    where = fmt.listing(end for end, top in zip(("low", "high"), ends, strict=True) if top)
    return Chart(
        figure,
        title=f"The {where or 'middle'} values matter most" if peak else "No value stands out",
        alt=f"Relevance, from 0 to 1, across the range of {target}.",
    )


def smogn_effect(bins: pd.DataFrame, target: str) -> Chart:
    figure, axes = theme.canvas()
    _bars(axes, bins, "rows", color=theme.MUTED, label="As given")
    _bars(axes, bins, "after_smogn", color=theme.colour("smogn"), alpha=0.55, label="After SMOGN")
    axes.set(xlabel=_short(target), ylabel="Rows")
    axes.legend()
    moved = (bins["after_smogn"] - bins["rows"]).clip(lower=0).sum() / bins["rows"].sum()
    return Chart(
        figure,
        title=f"At full strength SMOGN moves {fmt.percent(moved)} of the rows to rare values"
        if moved
        else "SMOGN finds nothing to balance here",
        alt=f"Histograms of {target} before and after SMOGN.",
    )


def lds_effect(bins: pd.DataFrame, target: str) -> Chart:
    figure, axes = theme.canvas()
    filled = bins[bins["rows"] > 0]
    _bars(axes, filled, "weight", color=theme.colour("lds"))
    axes.set(xlabel=_short(target), ylabel="Weight of one row (average 1)")
    spread = fmt.compact(filled["weight"].max() / filled["weight"].min())
    return Chart(
        figure,
        title=f"At full strength LDS gives some rows {spread} times the weight of others",
        alt=f"The LDS weight of a row in each bin of {target}.",
    )


def _bars(axes: Axes, bins: pd.DataFrame, column: str, **style: Any) -> None:
    widths = bins["high"] - bins["low"]
    axes.bar(bins["low"], bins[column], widths, align="edge", linewidth=0.3, **style)


def _span(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(map(amount, (low, high))))


def _short(target: str) -> str:
    return target if len(target) <= _LONGEST_LABEL else target[:_LONGEST_LABEL] + "…"
