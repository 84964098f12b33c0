"""Every unit-day with its verdict, and the user's own columns in the lists."""

import numpy as np
import pandas as pd

from tailwatch.anomalies.alerts import reasons
from tailwatch.anomalies.layout import Layout, named
from tailwatch.anomalies.models import fusion
from tailwatch.anomalies.params import AnomalyParams, Weights
from tailwatch.errors import InputError
from tailwatch.tables import CARRIED

UNSCORED = "Not scored: too little history, or no count."


def judged(
    layout: Layout, days: pd.DataFrame, engines: pd.DataFrame, params: AnomalyParams
) -> pd.DataFrame:
    """The days with their verdicts, the evidence, and a reason where one is due."""
    verdicts = fusion.verdicts(layout, days, engines, params.weights, params.alerts)
    if verdicts["risk"].isna().all():
        raise InputError("'weights': no weighted engine can score this data. Give 'surprise' one.")
    scores = pd.concat([days, verdicts, engines.drop(columns=verdicts, errors="ignore")], axis=1)
    due = scores[fusion.is_alert(scores) | scores["early_warning"]]
    codes, said = pd.factorize(reasons.explain(layout, due, np.arange(len(due)))["reason"])
    reason = np.where(scores["risk"].isna(), len(said), -1)
    reason[due.index] = codes
    return scores.assign(reason=pd.Categorical.from_codes(reason, [*said, UNSCORED]))


def for_file(layout: Layout, scores: pd.DataFrame) -> pd.DataFrame:
    """The columns of scores.csv."""
    verdicts = ["risk", "level", "early_warning", "reason", *Weights.model_fields]
    table = scores[[*layout.key, *layout.areas, *verdicts, *layout.measures]]
    expected = scores[named("expected", layout.measures)].astype(float).round(2)
    coverage = scores.filter([f"{name}_coverage" for name in layout.families])
    return pd.concat([table, expected, coverage], axis=1)


def carried_names(scores: pd.DataFrame, taken: pd.Index) -> dict[str, str]:
    """The header under which each carried column is listed."""
    headers = {name: name.removeprefix(CARRIED) for name in scores if name.startswith(CARRIED)}
    return {name: header + " (yours)" * (header in taken) for name, header in headers.items()}


def with_carried(layout: Layout, alerts: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Each episode with the carried values that its unit last had by the episode's end."""
    names = carried_names(scores, alerts.columns)
    if not names:
        return alerts.copy(deep=False)
    ends = alerts[[layout.unit, "last_date"]].sort_values("last_date")
    found = pd.merge_asof(
        ends, scores[[*layout.key, *names]], left_on="last_date", right_on="date", by=layout.unit
    )
    return alerts.join(found[list(names)].set_axis(ends.index).rename(columns=names))
