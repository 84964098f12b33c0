"""Result frames as charts."""

from collections.abc import Iterator, Mapping
from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter, DayLocator
from matplotlib.figure import Figure

from tailwatch.cargo.baselines import TREATMENTS
from tailwatch.cargo.calls import ALL_CARGO, OTHER_CARGO
from tailwatch.cargo.evaluate import METHODS, row, where
from tailwatch.report import Chart, balance_charts, fmt, say, theme, words

TESTS = {"nested": "Shuffled calls", "chronological": "Later calls", "grouped": "Unseen vessels"}
_OWN_METHODS = {
    "typical": "Median cargo",
    "by_cargo": "Naive rule by cargo",
    "without_route": "Recommended, no ports or stevedores",
}
_MOST_DAYS = 92
_MOST_POINTS = 1500
_LEAST_SHARE = 0.001  # of the tonnes, for a cargo type to be drawn
_CARGO_COLOURS = [theme.VERMILION, theme.INK, theme.GREEN, theme.SKY, theme.ORANGE]
_ABOVE = {"bbox_to_anchor": (0, 1), "borderaxespad": 0, "handlelength": 1}


def method_name(name: str) -> str:
    """An added model keeps the name that it was given."""
    shipped = name in (*METHODS, *TREATMENTS)
    return _OWN_METHODS.get(name) or (theme.label(name) if shipped else name)


def coming_days(days: pd.DataFrame) -> list[Chart]:
    """For each target, expected tonnes by day, stacked by cargo type, with the day's range."""
    if days.empty:
        return []
    # The types with the largest share of either target get a colour; the rest are pooled.
    parts = days[days["cargo"] != ALL_CARGO]
    share = parts["expected"] / parts.groupby("target")["expected"].transform("sum")
    largest = share.groupby(parts["cargo"]).sum().drop(OTHER_CARGO, errors="ignore")
    palette = dict(zip(largest.nlargest(len(_CARGO_COLOURS)).index, _CARGO_COLOURS, strict=False))
    palette |= {OTHER_CARGO: theme.PINK, ALL_CARGO: theme.colour("recommended")}
    days = days.assign(cargo=days["cargo"].where(days["cargo"].isin(palette), OTHER_CARGO))
    return [_coming(str(target), rows, palette) for target, rows in days.groupby("target")]


def later_days(hindcast: pd.DataFrame, daily: pd.DataFrame) -> Iterator[Chart]:
    """For each target, the later days as they would have been forecast, and as they were."""
    for score in where(daily, cargo=ALL_CARGO).itertuples():
        days = where(hindcast, cargo=ALL_CARGO, target=score.target).tail(_MOST_DAYS)
        (figure, axes), colour = theme.canvas(), theme.colour("recommended")
        axes.vlines(days["day"], days["low"], days["high"], colour, alpha=0.3, lw=3, label="Range")
        axes.scatter(days["day"], days["expected"], color=colour, marker="_", label="Expected")
        axes.scatter(days["day"], days["actual"], 10, theme.colour("actual"), label="Actual")
        _day_axes(axes, days["day"], score.target)
        title = "Daily {s.target} fell within its range on {s.held} of {s.days:# later day}"
        alt = f"Expected and actual tonnes to {score.target} on each later day, with the range."
        yield Chart(figure, say(title, s=score), alt)


def errors(scores: pd.DataFrame) -> Iterator[Chart]:
    """For each target, the mean absolute error by test and method."""
    drawn = where(scores[~scores["method"].isin(_OWN_METHODS)], metric="mae", baseline="naive")
    for target, rows in drawn.groupby("target"):
        tests = {test: TESTS[test].replace(" ", "\n") for test in rows["split"].unique()}
        wins = len(where(rows, method="recommended", verdict="better"))
        yield Chart(
            _bars(rows, "split", tests, f"Average miss in {target} (t)"),
            f"{target.capitalize()}: clearly better than the naive rule in {wins or 'none'} of"
            f" {len(tests)} tests",
            f"Bars of each method's average miss in {target}, in each test.",
        )


def treatments(balancing: pd.DataFrame) -> Iterator[Chart]:
    """For each target, the change in the mean absolute error that each treatment brings."""
    subsets = {"mae": "All\ncalls", "rare_mae": "Rare\ncalls"}
    drawn = balancing[balancing["metric"].isin(subsets) & (balancing["method"] != "plain")]
    for target, rows in where(drawn, baseline="plain").groupby("target"):
        rows[["value", "low", "high"]] = rows[["difference", "difference_low", "difference_high"]]
        overall, rare = (
            words.label(row(rows, method="smogn_lds", metric=m)["verdict"]).lower() for m in subsets
        )
        yield Chart(
            _bars(rows, "metric", subsets, "Change in the average miss (t); left is better"),
            f"{target.capitalize()} with both: {rare} on rare calls, {overall} overall",
            f"Bars of the change in {target} errors under each treatment.",
        )


def cargoes(moved: pd.DataFrame) -> Iterator[Chart]:
    """The log's cargoes by vessel type, and against the ship's deadweight."""
    import seaborn as sns

    for target, rows in moved.groupby("target"):
        (figure, axes), order = theme.canvas(), sorted(rows["vessel_type"].unique())
        style = {"color": theme.SKY, "whis": (0, 100), "width": 0.6}
        sns.boxplot(rows, x="tonnes", y="vessel_type", order=order, **style, ax=axes)
        axes.set(xlabel=f"Tonnes to {target}", ylabel=None, xlim=(0, None))
        axes.set_yticks(range(len(order)), [name[:24] for name in order])
        median, largest = map(fmt.tonnes, rows["tonnes"].agg(["median", "max"]))
        title = f"Half of all {target}s are under {median}; the largest is {largest}"
        yield Chart(figure, title, f"Box plots of the tonnes to {target} by vessel type.")
    for target, rows in moved.dropna(subset="deadweight").groupby("target"):
        figure, axes = theme.canvas()
        drawn = rows.sample(min(len(rows), _MOST_POINTS), random_state=0)
        axes.scatter(drawn["deadweight"], drawn["tonnes"], 9, alpha=0.5, lw=0, rasterized=True)
        axes.axline((0, 0), slope=1, color=theme.MUTED, lw=1, label="A full ship")
        axes.set(xlabel="Deadweight (t)", ylabel=f"Tonnes to {target}")
        axes.legend(loc="upper left")
        share = fmt.percent((rows["tonnes"] / rows["deadweight"]).median())
        title = f"A typical {target} is {share} of the ship's deadweight"
        yield Chart(figure, title, f"Each call's tonnes to {target} against deadweight.")


def balanced(effects: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]) -> Iterator[Chart]:
    """What SMOGN does to each target, and then LDS."""
    for step, draw in enumerate((balance_charts.smogn, balance_charts.lds)):
        for target, bins in effects.items():
            yield draw(bins[step], f"Tonnes to {target}", f"{target}s")


def _coming(target: str, days: pd.DataFrame, palette: dict[str, str]) -> Chart:
    totals = where(days, cargo=ALL_CARGO)
    peak = totals.loc[totals["expected"].idxmax()]
    # The days after the list ends hold only what is left of its calls.
    last = max(totals["day"][totals["listed"]].max(), peak["day"])
    days = days[(days["day"] <= last) & ((days["day"] - peak["day"]).abs().dt.days <= _MOST_DAYS)]
    totals = where(days, cargo=ALL_CARGO)
    parts = days[days["cargo"] != ALL_CARGO] if days["cargo"].nunique() > 1 else totals
    stacked = parts.pivot_table("expected", "day", "cargo", "sum")
    stacked = stacked.loc[:, stacked.sum() > _LEAST_SHARE * stacked.sum().sum()].filter(palette)
    (figure, axes), bottom = theme.canvas(height=2.8), 0
    for cargo, amounts in stacked.items():
        # Matplotlib leaves labels that start with an underscore out of a legend.
        label = f" {cargo}"[:20]
        axes.bar(stacked.index, amounts, 0.75, bottom, color=palette[cargo], label=label, lw=0)
        bottom = bottom + amounts.to_numpy()
    axes.vlines(totals["day"], totals["low"], totals["high"], theme.MUTED, lw=1.3, label="Range")
    if totals["alongside"].any():
        style = {"color": theme.MUTED, "alpha": 0.3, "lw": 0, "label": "Already logged"}
        axes.bar(totals["day"], totals["alongside"], 0.75, bottom, **style)
    _day_axes(axes, totals["day"], target)
    title = "The expected calls' {p.target} peaks on {p.day:day}, at about {p.expected:tonnes}"
    alt = f"Bars of the expected tonnes to {target} by day and cargo type."
    return Chart(figure, say(title, p=peak), alt)


def _day_axes(axes: Axes, days: pd.Series, target: str) -> None:
    margin = pd.Timedelta(days=0.8)
    axes.set(xlabel=None, ylabel=f"Tonnes to {target}", ylim=(0, None))
    axes.set_xlim(days.min() - margin, days.max() + margin)
    few = days.max() - days.min() < pd.Timedelta(days=8)
    axes.xaxis.set_major_locator(DayLocator() if few else AutoDateLocator(minticks=3, maxticks=7))
    axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
    axes.grid(visible=False, axis="x")
    columns = 3 if len(axes.containers) > 3 else 4
    axes.legend(ncols=columns, handletextpad=0.3, columnspacing=1, loc="lower left", **_ABOVE)


def _bars(scores: pd.DataFrame, by: str, groups: dict[str, str], axis: str) -> Figure:
    """The methods' bars with their intervals, in labelled groups."""
    count = scores["method"].nunique()
    figure, axes = theme.canvas(height=1.3 + 0.2 * count * len(groups))
    step, spare = 0.81 / count, cycle([theme.GREEN, theme.PINK, theme.SKY, theme.VERMILION])
    for number, (method, rows) in enumerate(scores.groupby("method", sort=False)):
        places = rows[by].map(list(groups).index) + step * (number - (count - 1) / 2)
        label = method_name(method)
        colour = next(spare) if label == method else theme.colour(method)
        axes.barh(places, rows["value"], 0.93 * step, color=colour, label=f" {label}"[:24])
        axes.hlines(places, rows["low"], rows["high"], theme.INK, lw=1)
    axes.set_yticks(range(len(groups)), groups.values())
    axes.set(xlabel=axis, ylim=(len(groups) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=5)
    axes.grid(visible=False, axis="y")
    axes.legend(ncols=3, loc="lower left", **_ABOVE)
    return figure
