"""The charts of the overruns page's evidence."""

import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tailwatch.evaluation.calibration import calibration_error
from tailwatch.evaluation.intervals import Estimate
from tailwatch.overruns.evaluate import RULES, Scored
from tailwatch.overruns.features.outlook import plain
from tailwatch.report import Chart, fmt, theme

LARGE_SHIFT = 0.47  # the usual bound of a large Cliff's delta
_SHIFTS_DRAWN = 8
_HALVES = {"state": "Where it stands", "motion": "How it moves", "reference": "Both"}
_OURS = ("recommended", "reference", *RULES)


def label(method: str) -> str:
    """A method's name on the page. One that the user added keeps its own."""
    if method == "base_rate":
        return "Past overrun rate"
    return theme.label(method) if method in _OURS else method


def _colour(method: str) -> str:
    return theme.colour(method) if method in _OURS else theme.SKY


def skill(pooled: Scored | None) -> Chart | None:
    if pooled is None:
        return None
    methods = [method for method in pooled.paired.methods if method != "base_rate"]
    areas = {label(method): pooled.estimate(method) for method in methods}
    title = f"Highest score in the backtest: {label(max(methods, key=pooled.area)).lower()}"
    return _intervals(areas, list(map(_colour, methods)), title)


def ablation(halves: Scored | None) -> Chart | None:
    if halves is None:
        return None
    areas = {_HALVES[half]: halves.estimate(half) for half in halves.paired.methods}
    best = max(areas, key=lambda half: areas[half].value)
    title = f"“{best}” scores highest: ROC-AUC {fmt.number(areas[best].value)}"
    return _intervals(areas, [theme.colour("reference")] * len(areas), title, height=1.9)


def calibration(bins: pd.DataFrame) -> Chart | None:
    if bins.empty:
        return None
    figure, axes = theme.canvas()
    axes.axline((0, 0), slope=1, color=theme.MUTED, linestyle=":", linewidth=1)
    for method, own in bins.groupby("method", sort=False):
        axes.plot("predicted", "observed", "o-", data=own, c=_colour(method), label=label(method))
    axes.legend()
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
    axes.barh(top["feature"].map(plain).str.capitalize(), top["shift"], color=theme.MUTED)
    axes.invert_yaxis()
    for bound in (-LARGE_SHIFT, LARGE_SHIFT):
        axes.axvline(bound, color=theme.ALERT, linestyle=":", linewidth=1)
    axes.set(xlabel="Lower ← today → higher", ylabel="", xlim=(-1, 1), xticks=[-1, 0, 1])
    large = (shifts["shift"].abs() >= LARGE_SHIFT).sum()
    return Chart(
        figure,
        f"Large shifts since training: {large} of {len(shifts)} features",
        "The features that differ most between the training reports and the latest report",
    )


def _intervals(
    areas: dict[str, Estimate], colours: list[str], title: str, height: float | None = None
) -> Chart:
    figure, axes = theme.canvas(height=height)
    axes.axvline(0.5, color=theme.MUTED, linestyle=":", linewidth=1)
    for place, (area, colour) in enumerate(zip(areas.values(), colours, strict=True)):
        axes.plot([area.low, area.high], [place] * 2, color=colour)
        axes.plot(area.value, place, "o", color=colour)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    axes.set_yticks(range(len(areas)), list(areas))
    axes.set(xlabel="ROC-AUC (0.5 is chance)", ylim=(len(areas) - 0.5, -0.5))
    values = ", ".join(f"{name} {fmt.number(area.value)}" for name, area in areas.items())
    return Chart(figure, title, f"ROC-AUC with 95% intervals: {values}")
