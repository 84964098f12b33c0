"""How the lists that were really issued have turned out so far."""

import numpy as np
import pandas as pd

from tailwatch.evaluation.ranking import chance_in_top
from tailwatch.overruns import outcomes
from tailwatch.overruns.params import Overrun, Params

# What is kept of each list, with the terms on which it was given.
KEPT = {
    **{"project_id": "str", "name": "str", "month": "period[M]", "headline": "bool"},
    **dict.fromkeys(["rank", "risk", "size", "expected_loss"], "float"),
    **dict.fromkeys(["delay_p50", "delay_p80", "growth_p50", "growth_p80"], "float"),
    **dict.fromkeys(["horizon_months", "cost_percent", "schedule_months"], "float"),
}
_TERMS = ["horizon_months", "cost_percent", "schedule_months"]
_SEEN = ["overran", "settled", "delay_months", "cost_growth"]


def to_keep(projects: pd.DataFrame, params: Params) -> pd.DataFrame:
    terms = {"horizon_months": params.horizon_months, **dict(params.overrun)}
    return projects.assign(**terms)[[*KEPT, "dismissed"]]


def scored(issued: pd.DataFrame, panel: pd.DataFrame, yearly_percent: float) -> pd.DataFrame:
    """Each issued row, with what the reports since then show of its window.

    `overran` is 1 or 0 so far, and blank with no report since. It is `settled` when the whole
    window is known.
    """
    keys = panel[["project_id"]].astype("str").assign(month=panel["month"].dt.to_period("M"))
    parts = []
    for (horizon, cost, schedule), rows in issued.groupby(_TERMS):
        labels = outcomes.label(
            panel, int(horizon), Overrun(cost_percent=cost, schedule_months=schedule)
        )
        seen = outcomes.so_far(panel, int(horizon))
        seen["overran"] = (
            labels["event_month"].notna().astype(float).where(seen.notna().any(axis=1))
        )
        seen["settled"] = labels["outcome"].notna()
        parts.append(rows.merge(keys.join(seen[_SEEN]), "left", list(keys), validate="m:1"))
    rows = pd.concat(parts) if parts else issued.assign(**dict.fromkeys(_SEEN, np.nan))
    loss = outcomes.loss(rows["size"], rows["cost_growth"], rows["delay_months"], yearly_percent)
    rows = rows.assign(settled=rows["settled"].eq(True), loss=loss)
    return rows[["issued", *rows.columns.drop("issued")]].sort_values(
        ["issued", "rank"], ignore_index=True
    )


def summary(rows: pd.DataFrame, month: pd.Period) -> pd.DataFrame:
    """One row per list, the latest first: its headline beside the rest and the largest."""
    lists = []
    for issued, part in rows.groupby("issued"):
        top, rest = part[part["headline"]], part[~part["headline"]]
        largest = chance_in_top(part["size"].fillna(0), len(top), part["issued"])
        lost, horizon = part["loss"].sum() or np.nan, part["horizon_months"].iloc[0]
        judged = part[part["settled"]]
        pairs = {"delay": "delay_months", "growth": "cost_growth"}
        held = {
            f"{name}_p80_held": (judged[f"{name}_p80"] - judged[actual]).dropna().ge(-1e-9).mean()
            for name, actual in pairs.items()
        }
        lists.append(
            {
                "issued": issued,
                "months_seen": min((month - issued).n, horizon),
                "horizon_months": horizon,
                "listed": len(top),
                "expected": top["risk"].sum(min_count=1),
                "overran": top["overran"].sum(),
                "no_news": top["overran"].isna().sum(),
                "others_overran": rest["overran"].mean(),
                "loss_share": top["loss"].sum() / lost,
                "largest_share": (largest * part["loss"]).sum() / lost,
            }
            | held
        )
    return pd.DataFrame(lists[::-1])
