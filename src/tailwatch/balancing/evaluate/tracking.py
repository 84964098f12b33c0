"""Rank new rows, and know them again when they come back in the table with their target."""

import pandas as pd

from tailwatch.balancing.features import fingerprints
from tailwatch.balancing.load import Loaded, feature_names, target_name, time_name
from tailwatch.balancing.params import Params
from tailwatch.cycles import Cycle
from tailwatch.imbalanced import Rarity

PLACES = 20
# A row is worth a look when it is this many times as likely to be rare as the average row.
LEAST_LIFT = 2
_MARKS = ("headline", "new", "dismissed", "review", "review_note")
COLUMNS = ("rank", "key", "usual", "stake", "issued", *_MARKS)
_ISSUED = {"key": "str", "headline": bool} | dict.fromkeys(
    ("prediction", "low", "high", "rare_chance", "expected", "usual"), float
)


def data_date(dataset: Loaded, params: Params) -> pd.Timestamp | None:
    """The latest date under `time`. A table without one has no cycles."""
    time = time_name(dataset.frame, params)
    return dataset.frame[time].max() if time and dataset.frame[time].dtype.kind == "M" else None


def ids(dataset: Loaded) -> pd.Series:
    """The id of every row, old and new."""
    new = dataset.tables.get("new")
    found = [dataset.tables["table"].frame, *([new.carried] if new else [])]
    texts = (_as_text(frame[dataset.id]) for frame in found if dataset.id in frame)
    return pd.concat(texts, ignore_index=True)


def new_keys(dataset: Loaded, params: Params) -> pd.Series:
    """What each new row will be known by: its id, or else its values.

    Ids that the table already has, as a counter that starts again would, name nothing.
    """
    new, keys = dataset.tables["new"], _by_values(dataset.tables["new"].frame, dataset, params)
    if dataset.id in new.carried:
        named = _by_id(new.carried[dataset.id])
        if not named.isin(_by_id(dataset.tables["table"].frame[dataset.id]).dropna()).any():
            keys = named.fillna(keys)
    # A row that was learnt from is no forecast.
    return keys.mask(keys.isin(_by_values(dataset.frame, dataset, params)), "known " + keys)


def ranked(rows: pd.DataFrame, cycle: Cycle, usual_chance: float, skilful: bool) -> pd.DataFrame:
    """Without skill, or without rare values, no row is singled out."""
    rows = rows.sort_values(["rare_chance", "prediction", "key"], ascending=[False, False, True])
    rows.insert(0, "rank", range(1, len(rows) + 1))
    likely = rows["rare_chance"] >= min(LEAST_LIFT * usual_chance, (1 + usual_chance) / 2)
    eligible = likely & skilful & (usual_chance > 0)
    marked = cycle.mark(rows, "key", stake="rare_chance", eligible=eligible, places=PLACES)
    return marked.reset_index(drop=True)


def track_record(cycle: Cycle, dataset: Loaded, params: Params, rarity: Rarity) -> pd.DataFrame:
    """Each `row` of the table that was predicted before, with the last prediction `issued`."""
    frame, target = dataset.frame, dataset.frame[target_name(params)]
    keys = [_by_values(frame, dataset, params)]
    known = pd.DataFrame({"actual": target, "rare": rarity.rows(target)})
    if dataset.id:
        named = dataset.tables["table"].frame.loc[frame.index, dataset.id]
        keys.append(_by_id(named))
        known.insert(0, "id", _as_text(named))
    rows = known.join(pd.concat(keys).dropna().rename("key")).reset_index(names="row")
    said = cycle.earlier(_ISSUED).drop_duplicates("key", keep="last")
    rows = said.merge(rows, on="key").drop_duplicates("row", keep="last").drop(columns="key")
    rows = rows.assign(held=rows["actual"].between(rows["low"], rows["high"]))
    leading = ["issued", "row", *known]
    rows = rows[[*leading, *rows.columns.drop(leading)]]
    return rows.sort_values(["issued", "rare_chance"], ascending=False, ignore_index=True)


def _as_text(ids: pd.Series) -> pd.Series:
    return ids.astype("str").str.removesuffix(".0")


def _by_id(ids: pd.Series) -> pd.Series:
    return "id " + _as_text(ids).str.casefold().str.lstrip("0")


def _by_values(rows: pd.DataFrame, dataset: Loaded, params: Params) -> pd.Series:
    values = rows[feature_names(dataset.frame, params)]
    values = values.astype(dict.fromkeys(values.select_dtypes("datetime"), "M8[s]"))
    return pd.Series([f"values {n:016x}" for n in fingerprints(values)], rows.index, "str")
