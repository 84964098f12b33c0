"""The overruns page's charts."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tailwatch.evaluation.calibration import calibration_error
from tailwatch.overruns.evaluate import METHODS, MODELS, Comparison
from tailwatch.overruns.labels import FEATURES
from tailwatch.report import Chart, fmt, theme

LARGE_SHIFT = 0.47  # the usual bound of a large Cliff's delta
_SHIFTS_DRAWN = 8
_HALVES = {"state": "Where it stands", "motion": "How it moves", "reference": "Both"}


def trajectory(path: pd.DataFrame, name: str, unit: str) -> Chart:
    """One project's reports: cost and spending, expected completion, and risk."""
    has_risk = path["risk"].notna().any()
    figure, panels = theme.canvas("small", rows=2 + has_risk, height=2.2 + has_risk, sharex=True)
    money, dates = panels[:2]
    _steps(money, path, "cost", theme.INK, "Cost")
    _steps(money, path, "expenditure", theme.GREEN, "Spent")
    both = len(money.lines) > 1
    money.set(ylabel=unit or ("Money" if both else "Cost"), ylim=(0, 1.4 * money.get_ylim()[1]))
    money.yaxis.set_major_locator(MaxNLocator(3))
    if both:
        money.legend(ncols=2, loc="upper left", borderaxespad=0.1, borderpad=0.1, handlelength=1)
    due = path["completion"].dt
    year = due.year + (due.month - 1) / 12
    _steps(dates, path.assign(year=year), "year", theme.PINK)
    low, high = (year if year.notna().any() else path["month"].dt.year).agg(["min", "max"])
    dates.set(ylabel="Due", ylim=(np.floor(low) - 0.1, np.floor(high) + 1.1))
    dates.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    dates.yaxis.set_major_formatter("{x:.0f}")
    if has_risk:
        _steps(panels[2], path, "risk", theme.colour("recommended"))
        panels[2].set(ylabel="Risk", ylim=(0, 1.08), yticks=[0, 0.5, 1])
        panels[2].yaxis.set_major_formatter(PercentFormatter(1))
    margin = pd.DateOffset(months=3)
    panels[-1].set(xlabel="", xlim=(path["month"].min() - margin, path["month"].max() + margin))
    locator = AutoDateLocator(minticks=2, maxticks=6)
    panels[-1].xaxis.set(
        major_locator=locator, major_formatter=ConciseDateFormatter(locator, show_offset=False)
    )
    figure.align_ylabels()
    return Chart(figure, "", f"Cost, spending, expected completion and risk by report, for {name}")


def skill(pooled: Comparison) -> Chart | None:
    if not pooled.measured:
        return None
    areas = pooled.scores.loc[list(METHODS), "roc_auc"]
    best = theme.label(max(METHODS, key=lambda method: areas[method].value))
    return _intervals(
        areas.rename(theme.label),
        [theme.colour(method) for method in METHODS],
        f"Highest score in the backtest: {best.lower()}",
    )


def ablation(halves: Comparison) -> Chart | None:
    if not halves.measured:
        return None
    areas = halves.scores["roc_auc"].rename(_HALVES)
    best = max(areas.index, key=lambda half: areas[half].value)
    title = f"“{best}” scores highest: ROC-AUC {fmt.number(areas[best].value)}"
    return _intervals(areas, [theme.colour("reference")] * len(areas), title, height=1.9)


def calibration(bins: pd.DataFrame) -> Chart | None:
    if bins.empty:
        return None
    figure, axes = theme.canvas()
    axes.axline((0, 0), slope=1, color=theme.MUTED, linestyle=":", linewidth=1)
    for method in MODELS:
        style = {"color": theme.colour(method), "label": theme.label(method), "marker": "o"}
        sns.lineplot(bins[bins["method"] == method], x="predicted", y="observed", ax=axes, **style)
    limits = (-0.02, 1.02)
    axes.set(xlabel="Stated risk", ylabel="Share that overran", xlim=limits, ylim=limits)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    miss = 100 * calibration_error(bins[bins["method"] == "recommended"])
    return Chart(
        figure,
        f"Recommended risks are off by {fmt.plural(miss, 'percentage point')} on average",
        "Stated risk against the share that overran; a perfect method follows the diagonal",
    )


def drift(shifts: pd.DataFrame) -> Chart | None:
    if shifts.empty:
        return None
    top = shifts.head(_SHIFTS_DRAWN)
    figure, axes = theme.canvas()
    names = top["feature"].map(FEATURES).str.capitalize()
    sns.barplot(x=top["shift"], y=names, color=theme.MUTED, ax=axes)
    for bound in (-LARGE_SHIFT, LARGE_SHIFT):
        axes.axvline(bound, color=theme.ALERT, linestyle=":", linewidth=1)
    axes.set(xlabel="Lower ← today → higher", ylabel="", xlim=(-1, 1), xticks=[-1, 0, 1])
    large = (shifts["shift"].abs() >= LARGE_SHIFT).sum()
    return Chart(
        figure,
        f"Large shifts since training: {large} of {len(shifts)} features",
        "The features that differ most between the training reports and the latest report",
    )


def _steps(
    axes: Axes, path: pd.DataFrame, column: str, colour: str, label: str | None = None
) -> None:
    given = path[path[column].notna()]
    if len(given):
        style = {"drawstyle": "steps-post", "marker": "o", "markevery": [-1], "legend": False}
        sns.lineplot(
            given, x="month", y=column, color=colour, label=label, estimator=None, ax=axes, **style
        )


def _intervals(
    areas: pd.Series, colours: list[str], title: str, height: float | None = None
) -> Chart:
    figure, axes = theme.canvas(height=height)
    axes.axvline(0.5, color=theme.MUTED, linestyle=":", linewidth=1)
    for place, (area, colour) in enumerate(zip(areas, colours, strict=True)):
        axes.plot([area.low, area.high], [place] * 2, color=colour)
        sns.scatterplot(x=[area.value], y=[place], color=colour, s=50, ax=axes, zorder=3)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    axes.set_yticks(range(len(areas)), areas.index)
    axes.set(xlabel="ROC-AUC (0.5 is chance)", ylim=(len(areas) - 0.5, -0.5))
    values = ", ".join(f"{name} {fmt.number(area.value)}" for name, area in areas.items())
    return Chart(figure, title, f"ROC-AUC with 95% intervals: {values}")
