"""Findings from one cycle to the next: what is new or dismissed, and how earlier ones went on."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwatch.anomalies.alerts.overview import members
from tailwatch.cycles import Cycle

if TYPE_CHECKING:
    from tailwatch.anomalies.study import AnomalyStudy

OUTCOMES = {
    "again": "Went on, or came back",
    "ended": "Back within its usual range",
    "unheard": "No counts since",
    "withdrawn": "No longer a finding",
}


def cycle_of(study: "AnomalyStudy", folder: Path | None = None) -> Cycle:
    layout, scores = study.layout_, study.scores_
    known = layout.places(scores)[[layout.unit, *layout.areas[::-1]]]
    return Cycle(study.params, scores["date"].iloc[-1], known, folder)


def marked(study: "AnomalyStudy", cycle: Cycle) -> pd.DataFrame:
    """The episodes, of which the `headline` is the current findings that no review dismisses."""
    alerts, unit = study.predict(), study.layout_.unit
    rows = cycle.mark(
        alerts.assign(stake=alerts["excess"].abs()),
        unit,
        stake="stake",
        eligible=alerts["current"] & alerts["finding"],
        span=("first_date", "last_date"),
    )
    if cycle.previous is not None:  # a unit that was listed before can have a new episode too
        rows["new"] |= rows["headline"] & (rows["first_date"] > cycle.previous)
        cycle.changes = replace(cycle.changes, new=int(rows["new"].sum()))
    return rows


def track_record(study: "AnomalyStudy", cycle: Cycle) -> pd.DataFrame | None:
    """Each earlier finding as first issued, with its `outcome` in the data since.

    `others_again` is the share of all other units that have had a finding since that date.
    """
    layout, unit = study.layout_, study.layout_.unit
    dates = dict.fromkeys(["first_date", "last_date"], "M8[s]")
    types = {unit: "str", layout.group: "str", **dates, "excess": "float", "headline": bool}
    issued = cycle.earlier(types)
    issued = issued[issued.pop("headline")].drop_duplicates([unit, "first_date"], ignore_index=True)
    if issued.empty:
        return None
    findings = study.alerts_[study.alerts_["finding"]]
    now = findings[list(dates)].join(members(layout, findings).rename(unit).astype("str"))
    pairs = issued.reset_index().merge(now, on=unit, suffixes=("", "_now"))
    overlap = (pairs["first_date_now"] <= pairs["last_date"]) & (
        pairs["last_date_now"] >= pairs["first_date"]
    )
    heard = study.scores_.groupby(unit)["date"].max().rename(index=str)
    latest = now.groupby(unit)["last_date"].max().reindex(heard.index)
    cases = {
        "again": latest.reindex(issued[unit]).to_numpy() > issued["issued"],
        "withdrawn": ~issued.index.isin(pairs.loc[overlap, "index"]),
        "ended": heard.reindex(issued[unit]).to_numpy() > issued["issued"],
    }
    others = {
        when: (latest.drop(rows[unit], errors="ignore") > when).mean()
        for when, rows in issued.groupby("issued")
    }
    outcome = np.select([*cases.values()], [*cases], "unheard")
    record = issued.assign(outcome=outcome, others_again=issued["issued"].map(others))
    record = record[["issued", *record.columns.drop("issued")]]
    return record.sort_values("issued", ascending=False, kind="stable", ignore_index=True)
