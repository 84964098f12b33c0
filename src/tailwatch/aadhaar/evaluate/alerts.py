"""The result tables: a score for every pincode-day, episodes, and early warnings."""

import numpy as np
import pandas as pd

from tailwatch.aadhaar.counts import (
    COUNTS,
    COVERAGE,
    KEY,
    VIEWS,
    days_since_previous,
    previous_rows,
)
from tailwatch.aadhaar.evaluate import fusion, reasons
from tailwatch.aadhaar.features.departures import EXPECTED
from tailwatch.aadhaar.params import Alerts, Params, ReferenceWeights, Weights
from tailwatch.errors import InputError

# An absent day is not a normal day, so an episode carries on across up to two of them.
LONGEST_STEP = 3
UNSCORED = "Not scored: too little history."


def scored(
    days: pd.DataFrame, recommended: pd.DataFrame, reference: pd.DataFrame, params: Params
) -> pd.DataFrame:
    """Every pincode-day with both methods' verdicts, the evidence, and a reason where it is due."""
    ours = fusion.fuse(days, recommended, params.weights, params.alerts)
    if ours["risk"].isna().all():
        raise InputError("'weights': no weighted engine can score this data. Give 'surprise' one.")
    theirs = fusion.fuse(days, reference, params.reference_weights, params.alerts)
    evidence = recommended.drop(columns=list(Weights.model_fields))
    scores = pd.concat([days, ours, theirs.add_prefix("reference_"), evidence], axis=1)
    due = scores[is_alert(scores) | scores["early_warning"]]
    reason = pd.Series(UNSCORED, scores.index, "str").where(scores["risk"].isna())
    reason[due.index] = reasons.explain(due, np.arange(len(due)))["reason"].to_numpy()
    return scores.assign(reason=reason)


def is_alert(scores: pd.DataFrame) -> pd.Series:
    """Whether each row is at Monitor or above."""
    return scores["level"] > "Normal"


def for_file(scores: pd.DataFrame) -> pd.DataFrame:
    """The columns of scores.csv."""
    verdicts = ["reference_risk", "reference_level", "risk", "level", "early_warning", "reason"]
    theirs = [f"reference_{name}" for name in (*ReferenceWeights.model_fields, "early_warning")]
    table = scores[[*KEY, "state", "district", *verdicts, *Weights.model_fields, *theirs, *COUNTS]]
    return table.join([scores[EXPECTED].astype(float).round(2), scores[COVERAGE]])


def episodes(scores: pd.DataFrame, settings: Alerts) -> pd.DataFrame:
    """A pincode's consecutive alert days as one row; current episodes first, then by peak risk."""
    alert = is_alert(scores).to_numpy()
    continues = alert[previous_rows(scores)] & (days_since_previous(scores) <= LONGEST_STEP)
    rows = scores[alert].assign(starts=~continues[alert]).sort_values("pincode", kind="stable")
    episode = rows["starts"].cumsum().to_numpy() - 1
    table = rows.groupby(episode).agg(
        pincode=("pincode", "first"),
        district=("district", "first"),
        state=("state", "first"),
        first_date=("date", "min"),
        last_date=("date", "max"),
        days=("date", "size"),
        peak_risk=("risk", "max"),
        level=("level", "max"),
    )
    table = table.join(reasons.explain(rows, episode))
    table["direction"] = np.where(table["observed"] >= table["expected"], "surge", "drop")
    table["current"] = table["last_date"] >= since(scores, settings.current_days)
    return table.sort_values(
        ["current", "peak_risk"], ascending=False, kind="stable", ignore_index=True
    )


def early_warnings(scores: pd.DataFrame, alerts: pd.DataFrame, settings: Alerts) -> pd.DataFrame:
    """The highest recent early warning of each pincode that has no current alert."""
    recent = scores["early_warning"] & (scores["date"] >= since(scores, settings.warning_days))
    rows = scores.loc[recent, [*KEY, "district", "risk", "rise", "reason"]]
    rows = rows[~rows["pincode"].isin(alerts.loc[alerts["current"], "pincode"])]
    ranked = rows.sort_values("risk", ascending=False, kind="stable")
    return ranked.drop_duplicates("pincode", ignore_index=True)


def course(scores: pd.DataFrame, alert: pd.Series, days_before: int = 28) -> pd.DataFrame:
    """Observed and expected updates behind one episode, for each calendar day around it."""
    start = alert["first_date"] - pd.Timedelta(days=days_before)
    end = alert["last_date"] + pd.Timedelta(days=7)
    rows = scores[scores["pincode"] == alert["pincode"]]
    rows = rows[rows["date"].between(start, end)]
    observed, expected = (
        values[:, VIEWS.index(alert["view"])] for values in reasons.in_views(rows)
    )
    in_episode = rows["date"].between(alert["first_date"], alert["last_date"])
    return (
        rows[["date"]].assign(observed=observed, expected=expected, in_episode=in_episode).dropna()
    )


def since(scores: pd.DataFrame, days: int) -> pd.Timestamp:
    """The first of the data's last so many days."""
    return scores["date"].max() - pd.Timedelta(days=days - 1)
