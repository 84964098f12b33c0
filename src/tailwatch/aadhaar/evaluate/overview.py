"""Small frames that summarise the scores, for the page's tables and pictures."""

import pandas as pd

from tailwatch.aadhaar.counts import COUNTS, by_side
from tailwatch.aadhaar.evaluate.alerts import is_alert, since
from tailwatch.aadhaar.evaluate.fusion import LEVELS
from tailwatch.aadhaar.evaluate.grading import TOP

SMALL_COUNT = 3
GRID_DISTRICTS = 20
GRID_DAYS = 90


def levels(scores: pd.DataFrame) -> pd.DataFrame:
    """Per method: the share of its scored days at each level, and of small counts at its top."""
    small = pd.Series((by_side(scores[COUNTS].to_numpy()) <= SMALL_COUNT).any(axis=1), scores.index)
    rows = {}
    for method, prefix in {"recommended": "", "reference": "reference_"}.items():
        risk = scores[f"{prefix}risk"].dropna()
        if len(risk):
            rows[method] = {
                "scored": len(risk),
                **scores[f"{prefix}level"].value_counts(normalize=True)[LEVELS],
                "early_warning": scores.loc[risk.index, f"{prefix}early_warning"].mean(),
                "small_at_top": small[risk.nlargest(TOP).index].mean(),
                "small_overall": small[risk.index].mean(),
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def alert_grid(scores: pd.DataFrame) -> pd.DataFrame:
    """Pincodes on alert, as districts by recent days; the districts with most come first."""
    recent = scores.loc[scores["date"] >= since(scores, GRID_DAYS), ["district", "date", "level"]]
    alerts = is_alert(recent).groupby([recent["district"], recent["date"]]).sum()
    busiest = alerts.groupby("district").sum().nlargest(GRID_DISTRICTS).index.astype(str)
    days = pd.date_range(*recent["date"].agg(["min", "max"]))
    return _grid(alerts, busiest, days)


def volume_grid(volume: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
    """Updates as a multiple of the typical number, for the districts and days of `like`."""
    totals = (
        volume.dropna(subset="typical").groupby(["district", "date"])[["observed", "typical"]].sum()
    )
    return _grid(totals["observed"] / totals["typical"], like.index, like.columns)


def maps(scores: pd.DataFrame, alerts: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Up to two maps' pincodes, by place, each with the level of its worst current alert.

    Many districts get an overview and the district with most alerts; one or two get a map each.
    """
    places = scores[["pincode", "district", "latitude", "longitude"]].drop_duplicates("pincode")
    worst = alerts[alerts["current"]].drop_duplicates("pincode")[["pincode", "level", "peak_risk"]]
    places = places.dropna().merge(worst, how="left", on="pincode", validate="1:1")
    busiest = places.groupby("district")["level"].count().nlargest(3).index
    close_ups = {name: places[places["district"] == name] for name in busiest}
    if len(close_ups) <= 2:
        return close_ups
    return {"All districts": places, busiest[0]: close_ups[busiest[0]]}


def _grid(values: pd.Series, districts: pd.Index, days: pd.Index) -> pd.DataFrame:
    cells = values.reset_index(name="value")
    cells = cells[cells["district"].isin(districts)].astype({"district": str})
    grid = cells.pivot(index="district", columns="date", values="value")
    return grid.reindex(index=districts, columns=days)
