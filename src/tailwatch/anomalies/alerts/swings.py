"""Whole groups: their volume against what is typical, and swings in it.

Expected counts follow the group, so a swing raises no alerts in its units. It is reported here.
"""

import numpy as np
import pandas as pd

from tailwatch.anomalies.features.departures import block
from tailwatch.anomalies.layout import Layout
from tailwatch.anomalies.params import Alerts

FEWEST_UNITS = 3
PAST_CYCLES = 5
SEVERAL = 3
BEYOND_CHANCE = 5  # standard deviations


def volumes(layout: Layout, scores: pd.DataFrame) -> pd.DataFrame:
    """Per family (`side`), group and day: the count `observed`, and `typical` for that weekday.

    Both cover the units that reported. `expected` is like `observed`, without lone anomalies.
    """
    keys, sides = [*layout.areas, "date"], {}
    for side, family in zip(layout.totals, layout.families.values(), strict=True):
        own = Layout({side: family})
        expected, usual, dispersion = (
            block(scores, p, own) for p in ("expected", "usual", "dispersion")
        )
        sums = {
            "observed": np.where(np.isnan(expected), np.nan, scores[family]),
            "expected": expected,
            "usual": usual,
            "extra": dispersion * usual**2,
        }
        rows = scores[keys].assign(**{k: own.summed(v, [family])[:, 0] for k, v in sums.items()})
        sides[side] = rows.dropna(subset="usual").assign(units=1).groupby(keys, dropna=False).sum()
    table = pd.concat(sides, names=["side"]).reset_index()
    weekdays = [table["side"], table[layout.group], layout.numbers(table["date"]) % layout.cycle]
    busy = (table["expected"] / table["usual"]).groupby(weekdays)
    past = pd.concat([busy.shift(back + 1) for back in range(PAST_CYCLES)], axis=1)
    norm = past[past.count(axis=1) >= 2].median(axis=1)
    typical = table.pop("usual") * norm
    return table.assign(typical=typical, variance=typical + table.pop("extra") * norm**2)


def swings(layout: Layout, volume: pd.DataFrame, settings: Alerts) -> pd.DataFrame:
    """Swings as events, latest first. Consecutive days are one event, as are many groups."""
    days = volume[volume["units"] >= FEWEST_UNITS].dropna(subset="typical")
    ratios = days[["observed", "expected"]].div(days["typical"], axis=0)
    clear = (days["observed"] - days["typical"]).abs() > BEYOND_CHANCE * np.sqrt(days["variance"])
    up = clear & (ratios >= settings.district_swing).all(axis=1)
    down = clear & (ratios <= 1 / settings.district_swing).all(axis=1)
    days = days.assign(direction=np.select([up, down], ["surge", "drop"], ""))
    days = days.assign(where=_where(layout, days), number=layout.numbers(days["date"]))
    days = days[days["direction"] != ""].astype({layout.group: str})

    keys = ["side", "where", "direction"]
    days = days.sort_values([*keys, "date", layout.group])
    starts = ~(days.groupby(keys)["number"].diff() <= 1)
    events = days.groupby(starts.cumsum()).agg(
        **{key: (key, "first") for key in keys},
        first_date=("date", "min"),
        last_date=("date", "max"),
        observed=("observed", "sum"),
        typical=("typical", "sum"),
        **{f"{layout.group}s": (layout.group, lambda names: "; ".join(sorted(set(names))))},
    )
    events = events.assign(change=events["observed"] / events["typical"] - 1)
    events = events.round({"typical": 0, "change": 3})
    return events.sort_values("last_date", ascending=False, kind="stable", ignore_index=True)


def _where(layout: Layout, days: pd.DataFrame) -> pd.Series:
    """The group, or the wider area that swung with it that day."""

    def groups(*alike: str) -> pd.Series:
        return days.groupby(["side", "date", *alike])["units"].transform("size")

    where, plural = days[layout.group].astype(str), layout.word("groups")
    if layout.region:
        in_region = f"Several {plural} in " + days[layout.region].astype(str)
        where = where.mask(groups("direction", layout.region) >= SEVERAL, in_region)
    swung = groups("direction")
    return where.mask((swung > 1) & (swung > groups() / 2), f"Most {plural}")
