"""The imbalanced study's charts, each titled with what it shows."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter

from tailwatch.balancing.evaluate import METHODS, Verdict, by_band, estimate
from tailwatch.balancing.features import Examples
from tailwatch.balancing.models import TREATMENTS, Design
from tailwatch.common import fmt
from tailwatch.imbalanced import Rarity, lds_bins, smogn_bins
from tailwatch.report import Chart, balance_charts, theme

_MARKERS = {"naive": "X", "smogn": "s", "lds": "^", "smogn_lds": "D", "expected": "v"}
_MOST_POINTS, _MOST_COLUMNS = 1500, 10
_CURVE_POINTS, _LONGEST_LABEL = 200, 24


def change(ratio: float, digits: int = 0) -> str:
    """A ratio as a signed percentage.

    >>> change(0.87), change(1.052), change(1.001)
    ('−13%', '+5%', '0%')
    """
    if pd.isna(ratio):
        return fmt.MISSING
    return f"{round(100 * (ratio - 1), digits):+z,g}%".replace("-", "−").replace("+0%", "0%")


def value_text(value: float) -> str:
    """A value of the target, which may be a year or a price, so finer than an error needs.

    >>> value_text(2014), value_text(0.123456), value_text(29.0), value_text(2_345_678)
    ('2,014', '0.1235', '29', '2.35 million')
    """
    text = fmt.rounded(value, 4) if abs(value) < 1e6 else fmt.compact(value)
    return text.rstrip("0").rstrip(".") if "." in text else text


def label(method: str) -> str:
    """An added model goes by the name that it was given."""
    if method == "plain":
        return "Plain XGBoost"
    return theme.label(method) if method in (*METHODS, *TREATMENTS) else method


def trade_off(scores: pd.DataFrame) -> Chart | None:
    rare, overall = (estimate(scores, "recommended", m).value for m in ("rare_rmse", "rmse"))
    if pd.isna(rare):
        return None
    figure, axes = theme.canvas()
    axes.axhline(1, color=theme.MUTED, linewidth=0.8)
    axes.axvline(1, color=theme.MUTED, linewidth=0.8)
    spare = cycle("P*hp")
    for method in (m for m in scores["method"].unique() if m not in ("plain", "mean")):
        x, y = (estimate(scores, method, metric) for metric in ("rmse", "rare_rmse"))
        ours = method in (*METHODS, *TREATMENTS)
        colour = theme.colour(method) if ours else theme.INK
        cross = [x.low, x.high], [y.value] * 2, [x.value] * 2, [y.low, y.high]
        axes.plot(*cross, color=colour, linewidth=1, alpha=0.6)
        marker = _MARKERS.get(method, "o") if ours else next(spare)
        axes.plot(x.value, y.value, marker, color=colour, ms=7, label=_short(label(method)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda ratio, _: change(ratio, digits=1)))
    axes.locator_params(nbins=5)
    axes.set(xlabel="Change in error on all rows", ylabel="Change in error on rare rows")
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1, handletextpad=0.2)
    return Chart(
        figure,
        title=f"Against plain XGBoost, recommended has {change(rare)} error on rare rows and"
        f" {change(overall)} on all rows",
        alt="Each method's change in RMSE on rare rows against its change on all rows, with 95%"
        " intervals. Lower and further left is better.",
    )


def importance(verdict: Verdict) -> Chart | None:
    shown = verdict.important.head(_MOST_COLUMNS).reset_index(drop=True)
    if shown.empty:
        return None
    figure, axes = theme.canvas(height=0.9 + 0.25 * len(shown))
    axes.barh(shown.index, shown["ratio"] - 1, left=1, height=0.6, color=theme.BLUE)
    axes.hlines(shown.index, shown["ratio_low"], shown["ratio_high"], color=theme.INK, lw=1)
    axes.set_yticks(shown.index, map(_short, shown["column"]))
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: change(ratio, digits=1)))
    axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel="Change in error when shuffled")
    return Chart(
        figure,
        title=f"The predictions rely most on {shown['column'][0]}",
        alt="How much RMSE on test rows grows when each column is shuffled, with 95% intervals.",
    )


def error_by_band(verdict: Verdict, target: str) -> Chart:
    figure, axes = theme.canvas()
    bands = by_band(verdict.rows)
    labels = [
        f"{_span(low, high)} ({fmt.count(rows)})"
        for low, high, rows in bands[["low", "high", "rows"]].itertuples(index=False)
    ]
    for shift, method in ((-0.19, "naive"), (0.19, "recommended")):
        style = {"color": theme.colour(method), "label": theme.label(method)}
        axes.barh(bands.index + shift, bands[method], height=0.38, **style)
    axes.set_yticks(bands.index, labels)
    axes.grid(axis="y", visible=False)
    axes.set(xlabel="RMSE", ylabel=f"Actual {_short(target)} (rows)")
    figure.legend(loc="outside upper center", ncols=2)
    worst = bands.loc[bands["recommended"].idxmax()]
    return Chart(
        figure,
        title=f"Recommended misses most where {target} is {_span(worst['low'], worst['high'])}",
        alt=f"RMSE of the naive rule and of the recommended method, in bands of {target}.",
    )


def predicted_against_actual(verdict: Verdict, target: str) -> Chart:
    figure, axes = theme.canvas()
    rows = verdict.rows
    shown = rows.sample(min(len(rows), _MOST_POINTS), random_state=0)
    dots = {"s": 12, "alpha": 0.6, "linewidth": 0, "rasterized": True}
    for rare, some in shown.groupby("rare"):
        name, colour = ("Rare rows", theme.ALERT) if rare else ("Other rows", theme.BLUE)
        axes.scatter(some["actual"], some["recommended"], color=colour, label=name, **dots)
    axes.legend()
    ends = [rows["actual"].min(), rows["actual"].max()]
    axes.plot(ends, ends, color=theme.INK, linewidth=0.8)
    axes.set(xlabel=f"Actual {_short(target)}", ylabel="Predicted")
    rare, middle = rows[rows["rare"]], rows["actual"].median()
    short = ((rare["actual"] - rare["recommended"]) * (rare["actual"] - middle) > 0).mean()
    return Chart(
        figure,
        title=f"{fmt.percent(short)} of rare rows are still predicted too near the middle"
        if len(rare)
        else "Each dot is a row, and the line is a perfect prediction",
        alt=f"Predicted against actual {target} for {fmt.plural(len(shown), 'test row')}.",
    )


def treatments(examples: Examples, design: Design) -> list[Chart]:
    """What SMOGN and LDS at full strength would do to the whole table."""
    target, name = examples.target, _short(str(examples.target.name))
    _, resampled = design.resampler().fit_resample(examples.features, target)
    bins = smogn_bins(target, resampled, lambda some: design.rarity().rows(some, target))
    weights = lds_bins(design.weighter().fit(target))
    return [balance_charts.smogn(bins, name), balance_charts.lds(weights, name)]


def rare_rows(target: pd.Series, rarity: Rarity) -> Chart:
    figure, axes = theme.canvas()
    bins, share = smogn_bins(target, target, rarity.rows), rarity.rows(target).mean()
    balance_charts.bars(axes, bins, "rows", color=theme.MUTED, label="Other rows")
    balance_charts.bars(axes, bins, "rare_rows", color=theme.ALERT, label="Rare rows")
    axes.set(xlabel=_short(str(target.name)), ylabel="Rows")
    axes.legend()
    title = f"{fmt.percent(share)} of the {len(target):,} rows are rare"
    return Chart(figure, title, f"Histogram of {target.name}, with the rare rows marked.")


def relevance(target: pd.Series, rarity: Rarity) -> Chart:
    figure, axes = theme.canvas()
    values = np.linspace(target.min(), target.max(), _CURVE_POINTS)
    curve = rarity.relevance(target)(values)
    axes.plot(values, curve, color=theme.INK)
    axes.set(xlabel=_short(str(target.name)), ylabel="Relevance", ylim=(-0.03, 1.03))
    where = fmt.listing(end for end, at in (("low", 0), ("high", -1)) if curve[at] == curve.max())
    title = f"The {where or 'middle'} values matter most" if curve.any() else "No value stands out"
    return Chart(figure, title, f"Relevance, from 0 to 1, across the range of {target.name}.")


def _span(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(map(value_text, (low, high))))


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else name[:_LONGEST_LABEL] + "…"
