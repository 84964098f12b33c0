"""Read any table with a numeric target: which columns are features, and which rows share a fold."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tailwatch.balancing import simulate
from tailwatch.balancing.params import Data, Params, Reading
from tailwatch.common import fmt
from tailwatch.errors import InputError, did_you_mean
from tailwatch.tables import Column, Dataset, Table, breaks, given_or_simulated, read_table
from tailwatch.tables.breaks.policy import SEVERAL, files
from tailwatch.tables.breaks.units import FAR
from tailwatch.tables.headers import fold

# The columns are the user's own: the parameters name the only ones with a role.
INPUTS: dict[str, tuple[Column, ...]] = {"table": ()}

MIN_ROWS = 50
MIN_TARGET_VALUES = 3
MIN_TIMES = 4
_NAMES_LISTED = 12
_ASKED = "as the parameters ask"
_COPY = "same as an earlier row: kept, in that row's fold"
_TANGLED = "as dates whose rows cannot be kept together in the folds"
_MOSTLY_UNIQUE = 0.9
_COARSE = 0.02  # identical rows due by chance, per row, past which they are not copies
_LARGEST_SHARE = 0.5  # of the rows, that shared dates may tie together
_SURPRISING_LACK = 10  # repeats that a measurement would have had, for a lack of them to count
_ID_HEADER = re.compile(r"(?i:^(id|no|nr|index|key|row|serial)\W*$|[\W_]id$|^unnamed)|[a-z]I[Dd]$")
_DATE_HEADER = re.compile(r"(?i:(?<![a-z])(date|timestamp)(?![a-z])|^(day|week|month)$)|[a-z]Date")
_EXCEL_DAYS, _COMPACT_DAYS, _UNIX_SECONDS = (2e4, 8e4), (19e6, 21e6), (3e8, 4e9)


@dataclass(frozen=True, kw_only=True, repr=False)
class Loaded(Dataset):
    """A `Dataset`, with the `reading` for new rows and the `id` column that names rows, if any."""

    reading: Reading
    id: str | None


def target_name(params: Params) -> str:
    return params.target or simulate.TARGET


def time_name(frame: pd.DataFrame, params: Params) -> str | None:
    return params.time and header_named(params.time, frame, "time")


def feature_names(frame: pd.DataFrame, params: Params) -> list[str]:
    """The cleaned frame's columns to learn from. A date may be there only to shape the folds."""
    names = [name for name in frame if name not in (target_name(params), params.group)]
    if not (params.data and params.data.features):
        return names
    wanted = {header_named(name, names, "data.features") for name in params.data.features}
    return [name for name in names if name in wanted]


def load(params: Params) -> Loaded:
    """`frame` holds the target, the group if there is one, and the features by name."""
    with given_or_simulated(params, simulate.write) as data:
        table = _in_one_unit(_read(data, params), params)
        left_out = _left_out(table.frame, params)
        frame = table.frame.drop(columns=list(left_out))
        if problem := unfitness(frame, params):
            raise InputError(f"{table.sources[0].name}: {problem}")
        notes = tuple(_notes(frame, params, left_out))
        if not feature_names(frame, params):
            raise InputError(
                f"{table.sources[0].name}: no column is left to predict '{target_name(params)}'"
                f" from. Add columns of numbers or of repeated categories. {' '.join(notes[1:])}"
            )
        if not params.group:
            table = table.flag(twins(frame).duplicated(), _COPY)
        reading = Reading(**{key: value for key, value in data if key not in ("table", "new")})
        id = likeliest_id(table.frame.drop_duplicates()[list(left_out)])
        tables, simulated = {"table": table}, params.data is None
        dataset = Loaded(frame, tables, simulated, notes=notes, reading=reading, id=id)
        new = {"new": load_new(data.new, dataset, params)} if data.new else {}
        return replace(dataset, tables=tables | new)


def load_new(new: Any, dataset: Loaded, params: Params) -> Table:
    """Rows to predict, typed as the dataset's are. Only the features must be there."""
    data = dataset.reading.changed(new=new, features=())
    needed = feature_names(dataset.frame, params)
    old, named = dataset.tables["table"], [dataset.id] if dataset.id else []
    table = read_table(
        data.new or (),
        [Column(params.group, "id")] if params.group else [],
        data.changed(carry=tuple(dict.fromkeys([*named, *data.carry]))),
        own=True,
        others=dataset.frame.columns.__contains__,
        like=old,
        also_known=[target_name(params), *params.ignore],
        may_lack_mapped=True,
    )
    for key, names, found in (("", needed, table.frame), ("data.carry", data.carry, table.carried)):
        if absent := [name for name in names if name not in found]:
            why = f"{key} names" if key else f"{target_name(params)} is predicted from"
            raise InputError(
                f"{table.sources[0].name}: no column '{absent[0]}', which {why}."
                f"{did_you_mean(absent[0], table.ignored)} Add it, blank where it is unknown."
            )
    dates = table.frame.filter(list(dataset.frame.select_dtypes("M8"))).select_dtypes("float")
    table = table.with_frame(table.frame.assign(**{n: as_dates(c) for n, c in dates.items()}))
    for name in dataset.frame[needed].select_dtypes("float"):
        # New rows may be a few from one end of the table, so they must lie beyond all of it.
        known = _sizes(dataset.frame[name])
        by_file = _sizes(table.frame[name]).groupby(files(table)).transform
        typical = by_file("median").where(by_file("count") >= SEVERAL)
        shift = (typical - known.median()).mask(typical.between(known.min(), known.max()))
        table = breaks.unit_of_column(
            table, name, shift * (shift.abs() >= FAR), "than in the table"
        )
    return table


def _in_one_unit(table: Table, params: Params) -> Table:
    """Settle any file whose numbers are far from those of the first."""
    unused = _left_out(table.frame, params) if len(table.sources) > 1 else list(table.frame)
    for name, values in table.frame.drop(columns=list(unused)).select_dtypes("float").items():
        sizes = _sizes(values) - _sizes(values)[files(table) == 0].median()
        table = breaks.unit_of_rows(table, [name], sizes.to_numpy(), "than in the other files")
    return table


def _sizes(values: pd.Series) -> pd.Series:
    return pd.Series(breaks.magnitudes(values.abs()))


def _read(data: Data, params: Params) -> Table:
    ignored = [name for name in dict.fromkeys(params.ignore) if name != params.group]
    defined = [
        Column(target_name(params), "number", key=True),
        *([Column(params.group, "id", key=True)] if params.group else []),
        *(Column(name, "text", required=True) for name in ignored),
    ]
    table = read_table(data.table, defined, data, others=True)
    dates = {n: as_dates(table.frame[n]) for n in table.inferred if holds_dates(table.frame[n])}
    table = table.with_frame(table.frame.assign(**dates))
    if not (time := time_name(table.frame, params)):
        return table
    if table.frame[time].dtype.kind not in "fM":
        raise InputError(f"'time' names '{time}', which must hold dates or numbers.")
    table = table.set_aside(table.frame[time].isna(), f"no {time}")
    if table.frame[time].dtype.kind != "M":
        return table
    table = breaks.repeated_events(table, time, list(table.frame.select_dtypes("number")))
    return breaks.stray_dates(table, time)


def _left_out(frame: pd.DataFrame, params: Params) -> dict[str, str]:
    """Why each column that will not be in the cleaned frame is not."""
    named = bool(params.data and params.data.features)
    features = feature_names(frame, params)
    roles = [target_name(params), params.group, time_name(frame, params)]
    distinct = frame.drop_duplicates()
    reasons: dict[str, str | None] = {}
    for name in (name for name in frame if name not in roles):
        if name in params.ignore or (name not in features and frame[name].dtype.kind != "M"):
            reasons[name] = _ASKED
        elif not named:
            reasons[name] = uselessness(distinct[name])
    found = {name: reason for name, reason in reasons.items() if reason}
    tangled = row_groups(frame.drop(columns=list(found)), params).tangled
    return found | {name: _TANGLED for name in tangled if not (named and name in features)}


def _notes(frame: pd.DataFrame, params: Params, left_out: dict[str, str]) -> Iterator[str]:
    def listed(names: Iterable[str]) -> str:
        return fmt.listing(map(repr, names), most=_NAMES_LISTED)  # quoted, for their commas

    yield f"{target_name(params)} is predicted from: {listed(feature_names(frame, params))}."
    if dates := row_groups(frame, params).dates:
        yield (
            f"Rows with the same day in {listed(dates)} share a fold, and only its place in the"
            " week, day and year is learnt from. To test forecasts, name it as 'time'."
        )
    for reason in dict.fromkeys(left_out.values()):
        yield f"Left out {reason}: {listed(name for name in left_out if left_out[name] == reason)}."


def unfitness(frame: pd.DataFrame, params: Params) -> str | None:
    """What keeps these rows from a nested test, and the remedy."""
    target, time = target_name(params), time_name(frame, params)
    needed = max(MIN_ROWS, 2 * params.search.folds * params.search.inner_folds)
    if len(frame) < needed:
        return f"{len(frame)} rows have a '{target}', and a nested test needs {needed}. Add rows."
    if (values := frame[target].nunique()) < MIN_TARGET_VALUES:
        found = "has the same value in every row" if values == 1 else "has only two values"
        return (
            f"column '{target}' {found}. This study is for regression: set 'target' to a column"
            " that measures an amount."
        )
    if time:
        times = frame[time].nunique()
        problem = f"'{time}' has {times} values, and forward folds need {MIN_TIMES}. Remove 'time'."
        return problem if times < MIN_TIMES else None
    groups = row_groups(frame, params).numbers.max() + 1
    if groups < (needed := fewest_groups(params)):
        kind = f"values of '{params.group}'" if params.group else "different rows"
        return (
            f"there are {groups} {kind}, and the folds need {needed}. Add data, or lower"
            " search.folds and search.inner_folds."
        )
    return None


def header_named(name: str, headers: Iterable[str], key: str) -> str:
    """The header that the parameter `key` means, in whatever case and spacing."""
    headers = list(headers)
    found = [name] if name in headers else [h for h in headers if fold(h) == fold(name)]
    if not found:
        raise InputError(f"'{key}': there is no column '{name}'.{did_you_mean(name, headers)}")
    return found[0]


def uselessness(column: pd.Series) -> str | None:
    """Why a column cannot be a feature, if it cannot. Copies of whole rows must be left out."""
    if column.nunique(dropna=False) == 1:
        return "with the same value in every row"
    if column.dtype == "category":
        rare = column.nunique() > max(_MOSTLY_UNIQUE * column.count(), 1)
        return "as text that hardly ever repeats, such as ids" if rare else None
    is_counter = column.dtype.kind == "f" and _counts_rows(column.dropna())
    return "as a row counter" if is_counter else None


def likeliest_id(unused: pd.DataFrame) -> str | None:
    """The column, of those not learnt from, that names each row: by its header, if one says so."""

    def names_rows(column: pd.Series) -> bool:
        if column.nunique() <= _MOSTLY_UNIQUE * len(column) or column.dtype.kind == "M":
            return False
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        return numbers.isna().mean() > 0.5 or _counts_rows(numbers.dropna())

    found = [str(name) for name, column in unused.items() if names_rows(column)]
    return min(found, key=lambda name: not _ID_HEADER.search(name), default=None)


def _counts_rows(numbers: pd.Series) -> bool:
    """Whole numbers packed so closely that a measurement would often repeat, and yet these do not.

    So a counter stays one in any row order, and however many rows have been deleted.
    """
    distinct = np.unique(numbers)
    if len(distinct) < max(_MOSTLY_UNIQUE * len(numbers), _SURPRISING_LACK) or (distinct % 1).any():
        return False
    gaps = np.sort(np.diff(distinct))
    usual_gap = gaps[: int(_MOSTLY_UNIQUE * len(gaps))].mean()
    due, repeats = len(numbers) / (2 * usual_gap), len(numbers) - len(distinct)
    lacking = due >= _SURPRISING_LACK and repeats <= due / _SURPRISING_LACK
    return lacking or bool(_ID_HEADER.search(str(numbers.name)))


def holds_dates(column: pd.Series) -> bool:
    """Whether its numbers are dates: as 20240131 or, under a header that says so, as a count."""
    if column.dtype.kind != "f" or (numbers := column.dropna()).empty:
        return False
    likely = numbers.between(*_COMPACT_DAYS).all() or _DATE_HEADER.search(str(column.name))
    return bool(likely and as_dates(numbers).notna().all())


def as_dates(numbers: pd.Series) -> pd.Series:
    """Each number as the date that its size suggests, if any."""
    days, compact, seconds = (
        numbers.where(numbers.between(*span))
        for span in (_EXCEL_DAYS, _COMPACT_DAYS, _UNIX_SECONDS)
    )
    dates = pd.to_datetime(compact, format="%Y%m%d", errors="coerce").astype("M8[s]")
    dates = dates.fillna(pd.to_datetime(days, unit="D", origin="1899-12-30").astype("M8[s]"))
    return dates.fillna(pd.to_datetime(seconds, unit="s").astype("M8[s]"))


class Groups(NamedTuple):
    """A number for each row, and the date columns whose rows are, and cannot be, kept together."""

    numbers: np.ndarray
    dates: list[str]
    tangled: list[str]


def fewest_groups(params: Params) -> int:
    return 2 * max(params.search.folds, params.search.inner_folds)


def row_groups(frame: pd.DataFrame, params: Params) -> Groups:
    """Rows are tied by `group`, or else by being copies, and then by each date that they share.

    Numbers follow the order of the rows. Under `time`, folds are cut by time and no date is tied.
    """
    numbers = pd.factorize(frame[params.group] if params.group else twins(frame))[0]
    dates, tangled = [], []
    for name in [] if params.time else frame.select_dtypes("datetime"):
        tied = _tied(numbers, pd.factorize(frame[name].dt.normalize())[0])
        sizes = np.bincount(tied)
        if len(sizes) >= fewest_groups(params) and sizes.max() <= _LARGEST_SHARE * len(frame):
            numbers = tied
            dates.append(name)
        else:
            tangled.append(name)
    return Groups(numbers, dates, tangled)


def twins(frame: pd.DataFrame) -> pd.Series:
    """One label for identical rows, unless the table is so coarse that rows match by chance."""
    shares = (column.value_counts(normalize=True, dropna=False) for _, column in frame.items())
    chance_twins_per_row = len(frame) * math.prod((share**2).sum() for share in shares)
    return pd.util.hash_pandas_object(frame, index=chance_twins_per_row > _COARSE)


def _tied(groups: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The groups, merged wherever they have a day in common."""
    dated, nodes = days >= 0, groups.max() + days.max() + 2
    links = (groups[dated], groups.max() + 1 + days[dated])
    graph = coo_array((np.ones(dated.sum()), links), shape=(nodes, nodes))
    return pd.factorize(connected_components(graph, directed=False)[1][groups])[0]
