"""Plain names for the features."""

from tailwatch.tables import OWN

_PROGRESS = {
    "": "share {}",
    "_pace": "share {} per month, lately",
    "_pace_needed": "share to be {} per month to finish",
    "_behind_clock": "time used less share {}",
    "_months_short": "months short at the recent pace ({})",
    "_months_short_lifetime": "months short at the average pace ({})",
    "_months_idle": "months with nothing {}",
}
_RECORDS = {
    "slips": "delays",
    "cost_rises": "cost rises",
    "overdue": "missed dates",
    "pace": "pace",
    "finishes": "completions",
}
_MOTIONS = {"fin": "share spent", "exp": "spending", "phys": "share built"}

_FEATURES = {
    "months_to_deadline": "months to the deadline",
    "time_used": "share of planned time used",
    "spent_ahead_of_built": "share spent less share built",
    "months_late": "months behind the first date",
    "months_since_slip": "months since the last slip",
    "slip_speed": "months slipped per month",
    "usual_slips": "share of reports with a slip",
    "usual_cost_rises": "share of reports with a cost rise",
    "cost_growth_so_far": "cost growth so far",
    "last_cost_step": "latest change of cost",
    "cost_unrest": "cost change per month",
    "months_since_cost_rise": "months since the last cost rise",
    "size": "size",
    "age": "months since the start",
    "duration": "planned length",
    **{
        kind + end: text.format(kind)
        for kind in ("built", "spent")
        for end, text in _PROGRESS.items()
    },
    **{
        f"{group}_{measure}": f"{group} record of {text}"
        for group in ("agency", "region", "sector")
        for measure, text in _RECORDS.items()
    },
    **{f"V_{kind}_1m": f"speed of {text}" for kind, text in _MOTIONS.items()},
    **{f"V_{kind}_3m": f"speed of {text}, over three reports" for kind, text in _MOTIONS.items()},
    **{f"A_{kind}": f"acceleration of {text}" for kind, text in _MOTIONS.items()},
    "EWMA_V_fin": "smoothed speed of share spent",
    "Z_peer_V_fin": "speed of share spent, against the sector",
    "cost_revision_ratio": "cost against the original",
    "expenditure_to_baseline": "spending against cost",
    "schedule_deviation_months": "months behind the first date",
    "schedule_deviation_change": "latest change of date",
    "completion_date_drift": "all changes of date so far",
    "financial_physical_gap": "share spent less share built",
    "trajectory_risk_score": "trajectory risk score",
    "sector_clean": "sector",
    "scale_bucket": "cost tier",
    "C_base": "cost",
    "project_age_months": "months since the start",
    "observation_number": "reports so far",
}


def plain(feature: str) -> str:
    return _FEATURES.get(feature, feature.removeprefix(OWN))
