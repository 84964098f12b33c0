"""Rank new rows, and know them again when they come back in the table with their target."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from tailwatch.balancing.load import feature_names, time_name
from tailwatch.balancing.models import most_used_columns
from tailwatch.base.additions import carried_headers
from tailwatch.cycles import Cycle, Tracker
from tailwatch.tables import Table

# Both are judgements.
PLACES = 20
MIN_LIFT = 2  # a row is singled out when it is this many times as likely to be rare as usual

PREDICTED = ("prediction", "low", "high", "rare_chance", "expected")
COLUMNS = ("rank", "row", *PREDICTED, "key", "usual")


class ImbalancedTracker(Tracker):
    """The predictions for `data.new`, likeliest to be rare first; `listed` is empty without any.

    A cycle is dated by the table's latest date under `time`. Without one, nothing is remembered.
    """

    kept = {"key": "str", "headline": bool} | dict.fromkeys((*PREDICTED, "usual"), float)

    def __init__(self, study: Any, folder: Path | None) -> None:
        self._study, self._model, self._dataset = study, study.model_, study.dataset_
        self._table, self.new = self._dataset.tables["table"], self._dataset.tables.get("new")
        self._target = study.examples_.target.sort_index()
        self._headers = own_headers(self.new or self._table)
        self.id = self._headers.get(self._dataset.id, self._dataset.id)
        times = self._dataset.frame.get(time_name(self._dataset.frame, study.params))
        date = times.max() if times is not None and times.dtype.kind == "M" else None
        super().__init__(Cycle(study.params, date, self._ids(), folder))

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """`listed` or, without new rows, the table's own as the cross-validation predicted them."""
        if self.new is not None:
            return self.listed
        own = self._table.frame.filter([self._dataset.id, *most_used_columns(self._model)])
        own = own.rename(columns=carried_headers(own, [*COLUMNS, "actual"]))
        rows = self._model.validated_[[*PREDICTED, "actual"]].join(own).reset_index(names="row")
        return _ranked(rows, "row")

    def to_issue(self) -> pd.DataFrame | None:
        return None if self.new is None else self.listed

    def _mark(self) -> pd.DataFrame:
        """Without skill, or without rare values, no row is singled out."""
        rows, model, usual = self._study.predict(), self._model, self._model.rare_share_
        if self.new is None:
            return rows
        rows = rows.assign(key=self._keys(self.new).array, usual=self._target.mean())
        shown = self.new.frame.filter(most_used_columns(model)).rename(columns=self._headers)
        rows = _ranked(rows.join(shown.drop(columns=list(rows), errors="ignore"), on="row"), "key")
        likely = rows["rare_chance"] >= min(MIN_LIFT * usual, (1 + usual) / 2)
        eligible = likely & model.gain_.skilful & (usual > 0)
        return self.cycle.mark(rows, "key", stake="rare_chance", eligible=eligible, places=PLACES)

    def _outcomes(self, issued: pd.DataFrame) -> pd.DataFrame:
        """Each `row` of the table that was predicted before, with the last prediction for it."""
        known = self._target.to_frame("actual").assign(rare=self._model.rarity.rows(self._target))
        keys = [self._by_values(self._dataset.frame)]
        if self._dataset.id:
            ids = self._table.frame.loc[known.index, self._dataset.id]
            keys.append(_by_id(ids))
            known.insert(0, "id", _as_text(ids))
        rows = known.join(pd.concat(keys).dropna().rename("key")).reset_index(names="row")
        rows = issued.drop_duplicates("key", keep="last").merge(rows, on="key")
        rows = rows[["row", *known, *issued]].drop_duplicates("row", keep="last")
        rows = rows.drop(columns="key").assign(held=rows.eval("low <= actual <= high"))
        return rows.sort_values("rare_chance", ascending=False, kind="stable")

    def _ids(self) -> pd.DataFrame:
        """The id of every row, old and new, by which a review may name it."""
        frames = [self._table.frame, self.new.carried] if self.new else [self._table.frame]
        ids = [_as_text(frame[self._dataset.id]) for frame in frames if self._dataset.id in frame]
        return pd.concat(ids, ignore_index=True).to_frame(self.id) if ids else pd.DataFrame()

    def _keys(self, new: Table) -> pd.Series:
        """A new row's id, or else its values. Ids that the table already has name nothing."""
        keys, id = self._by_values(new.frame), self._dataset.id
        if id in new.carried:
            named = _by_id(new.carried[id])
            if not named.isin(_by_id(self._table.frame[id]).dropna()).any():
                keys = named.fillna(keys)
        # A row that was learnt from is no forecast.
        return keys.mask(keys.isin(self._by_values(self._dataset.frame)), "known " + keys)

    def _by_values(self, rows: pd.DataFrame) -> pd.Series:
        values = rows[feature_names(self._dataset.frame, self._study.params)]
        values = values.astype(dict.fromkeys(values.select_dtypes("datetime"), "M8[s]"))
        hashes = pd.util.hash_pandas_object(values, index=False)
        return pd.Series([f"values {number:016x}" for number in hashes], rows.index, "str")


def own_headers(table: Table) -> dict[str, str]:
    """The name in a list of each of the user's columns."""
    return carried_headers([*table.carried, *table.frame], COLUMNS)


def _ranked(rows: pd.DataFrame, key: str) -> pd.DataFrame:
    rows = rows.sort_values(["rare_chance", "prediction", key], ascending=[False, False, True])
    return rows.assign(rank=range(1, len(rows) + 1))[["rank", *rows]].reset_index(drop=True)


def _as_text(ids: pd.Series) -> pd.Series:
    return ids.astype("str").str.removesuffix(".0")


def _by_id(ids: pd.Series) -> pd.Series:
    return "id " + _as_text(ids).str.casefold().str.lstrip("0")
