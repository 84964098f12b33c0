"""Whole districts: their volume against what is typical, and swings in it.

Expected counts follow the district, so a swing raises no pincode alerts. It is reported here.
"""

import numpy as np
import pandas as pd

from tailwatch.aadhaar.counts import COUNTS, SIDES, by_side
from tailwatch.aadhaar.features.departures import EXPECTED, USUAL
from tailwatch.aadhaar.params import Alerts

FEWEST_PINCODES = 3
PAST_WEEKS = 5
SEVERAL = 3
EVERYWHERE = "Most districts"


def volumes(scores: pd.DataFrame) -> pd.DataFrame:
    """Per side, district and day: updates `observed`, and `typical` for that weekday.

    Both cover the pincodes that reported. `expected` is like `observed`, without lone anomalies.
    """
    sums = {
        "observed": by_side(scores[COUNTS].to_numpy()),
        "expected": by_side(scores[EXPECTED].to_numpy(float)),
        "usual": scores[USUAL].to_numpy(float),
    }
    sides = {
        side: scores[["district", "date"]]
        .assign(**{name: values[:, at] for name, values in sums.items()}, pincodes=1)
        .dropna()
        .groupby(["district", "date"])
        .sum()
        for at, side in enumerate(SIDES)
    }
    table = pd.concat(sides, names=["side"]).reset_index()
    states = scores[["district", "state"]].drop_duplicates("district")
    table = table.merge(states, on="district", how="left", validate="m:1")
    weekdays = [table["side"], table["district"], table["date"].dt.day_of_week]
    busy = (table["expected"] / table["usual"]).groupby(weekdays)
    past = pd.concat([busy.shift(weeks + 1) for weeks in range(PAST_WEEKS)], axis=1)
    norm = past[past.count(axis=1) >= 2].median(axis=1)
    return table.assign(typical=table["usual"] * norm).drop(columns="usual")


def swings(volume: pd.DataFrame, settings: Alerts) -> pd.DataFrame:
    """Swings as events, latest first. Consecutive days are one event, as are many districts."""
    days = volume[volume["pincodes"] >= FEWEST_PINCODES].dropna(subset="typical")
    ratios = days[["observed", "expected"]].div(days["typical"], axis=0)
    beyond_chance = (days["observed"] - days["typical"]).abs() > 5 * np.sqrt(days["typical"])
    up = beyond_chance & (ratios >= settings.district_swing).all(axis=1)
    down = beyond_chance & (ratios <= 1 / settings.district_swing).all(axis=1)
    days = days.assign(direction=np.select([up, down], ["surge", "drop"], ""))
    days = days.assign(where=_where(days)).query("direction != ''")

    keys = ["side", "where", "direction"]
    days = days.sort_values([*keys, "date", "district"])
    starts = ~(days.groupby(keys)["date"].diff() <= pd.Timedelta(days=1))
    events = (
        days.astype({"district": str})
        .groupby(starts.cumsum())
        .agg(
            **{key: (key, "first") for key in keys},
            first_date=("date", "min"),
            last_date=("date", "max"),
            observed=("observed", "sum"),
            typical=("typical", "sum"),
            districts=("district", lambda names: "; ".join(sorted(set(names)))),
        )
    )
    events = events.assign(change=events["observed"] / events["typical"] - 1)
    events = events.round({"typical": 0, "change": 3})
    return events.sort_values("last_date", ascending=False, kind="stable", ignore_index=True)


def _where(days: pd.DataFrame) -> pd.Series:
    """The district, or the wider area that swung with it that day."""

    def districts(*alike: str) -> pd.Series:
        return days.groupby(["side", "date", *alike])["pincodes"].transform("size")

    in_state = "Several districts in " + days["state"].astype(str)
    where = days["district"].astype(str).mask(districts("direction", "state") >= SEVERAL, in_state)
    swung = districts("direction")
    return where.mask((swung > 1) & (swung > districts() / 2), EVERYWHERE)
