"""Read any table with a numeric target, and decide which of its columns can be features."""

import math

import pandas as pd

from tailwatch.balancing import simulate
from tailwatch.balancing.params import Params
from tailwatch.errors import InputError
from tailwatch.tables import Column, Dataset, Table, given_or_simulated, read_table

# The columns are the user's own: the parameters name the only ones with a role.
INPUTS: dict[str, tuple[Column, ...]] = {"table": ()}

MIN_ROWS = 50
MIN_TARGET_VALUES = 3
_MOSTLY_UNIQUE = 0.9
_COARSE = 0.02
_NAMES_LISTED = 12


def target_name(params: Params) -> str:
    return params.target or simulate.TARGET


def load(params: Params) -> Dataset:
    """`frame` holds the target, the group if there is one, and the features by name."""
    target = target_name(params)
    ignored = [name for name in dict.fromkeys(params.ignore) if name != params.group]
    roles = [
        Column(target, "number", key=True),
        *([Column(params.group, "id", key=True)] if params.group else []),
    ]
    with given_or_simulated(params, simulate.write) as data:
        unwanted = [Column(name, "text", required=True) for name in ignored]
        table = read_table(data.table, [*roles, *unwanted], data, others=True)

    others = table.frame.drop(columns=[column.name for column in roles])
    reasons = {
        name: "as the parameters ask" if name in ignored else _uselessness(column)
        for name, column in others.items()
    }
    left_out = {name: reason for name, reason in reasons.items() if reason}
    frame = table.frame.drop(columns=list(left_out))
    _refuse_unfit(table, frame, params)
    features = [name for name in others if name not in left_out]
    if not features:
        raise InputError(
            f"{_files(table)}: no column is left to predict '{target}' from. "
            + " ".join([*_notes(left_out), "Add columns of numbers or of repeated categories."])
        )
    table = table.flag(
        row_groups(frame, params.group).duplicated() & frame.duplicated(),
        "same as an earlier row: kept, in that row's fold",
    )
    notes = (f"{target} is predicted from: {_listed(features)}.", *_notes(left_out))
    return Dataset(frame, {"table": table}, params.data is None, notes=notes)


def row_groups(frame: pd.DataFrame, group: str | None) -> pd.Series:
    """A label for each row; a fold must not split rows that share one.

    Without a `group` column these are identical rows, as a copy would give its twin away. But in a
    table so coarse that rows match by chance, each is an observation of its own.
    """
    if group:
        return frame[group]
    shares = (column.value_counts(normalize=True, dropna=False) for _, column in frame.items())
    chance_twins_per_row = len(frame) * math.prod((share**2).sum() for share in shares)
    return pd.util.hash_pandas_object(frame, index=chance_twins_per_row > _COARSE)


def _uselessness(column: pd.Series) -> str | None:
    """Why a column cannot be a feature, if it cannot."""
    distinct = column.nunique()
    if column.nunique(dropna=False) == 1:
        return "with the same value in every row"
    if column.dtype == "category":
        unique = distinct > max(_MOSTLY_UNIQUE * column.count(), 1)
        return "as text that hardly ever repeats, such as ids or dates" if unique else None
    counts_rows = distinct == len(column) == column.max() - column.min() + 1
    return "as a row counter" if counts_rows and (column % 1 == 0).all() else None


def _notes(left_out: dict[str, str]) -> tuple[str, ...]:
    return tuple(
        f"Left out {reason}: {_listed([name for name in left_out if left_out[name] == reason])}."
        for reason in dict.fromkeys(left_out.values())
    )


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return "; ".join(names[:_NAMES_LISTED]) + more


def _refuse_unfit(table: Table, frame: pd.DataFrame, params: Params) -> None:
    target, where = target_name(params), _files(table)
    needed = max(MIN_ROWS, 2 * params.search.folds * params.search.inner_folds)
    if len(frame) < needed:
        raise InputError(
            f"{where}: {len(frame)} rows have a value of '{target}', and a nested test needs"
            f" {needed}. Add rows."
        )
    if (values := frame[target].nunique()) < MIN_TARGET_VALUES:
        found = "has the same value in every row" if values == 1 else "has only two values"
        raise InputError(
            f"{where}: column '{target}' {found}. This study is for regression: set 'target' to a"
            " column that measures an amount."
        )
    units = row_groups(frame, params.group).nunique()
    if units < (needed := 2 * max(params.search.folds, params.search.inner_folds)):
        kind = f"values of '{params.group}'" if params.group else "different rows"
        raise InputError(
            f"{where}: there are {units} {kind}, and the folds need {needed}. Add data, or lower"
            " search.folds and search.inner_folds."
        )


def _files(table: Table) -> str:
    return ", ".join(source.name for source in table.sources)
