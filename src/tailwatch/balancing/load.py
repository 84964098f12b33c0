"""Read any table with a numeric target: which columns are features, and which rows share a fold."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph

from tailwatch.balancing import simulate
from tailwatch.balancing.params import Data, Params, Reading
from tailwatch.common import fmt
from tailwatch.errors import InputError, did_you_mean
from tailwatch.tables import Column, Dataset, Table, breaks, given_or_simulated, read_table, scales
from tailwatch.tables.breaks import SEVERAL, files
from tailwatch.tables.headers import fold

# The columns are the user's own: the parameters name the only ones with a role.
INPUTS: dict[str, tuple[Column, ...]] = {"table": ()}

# All are judgements.
MIN_ROWS, MIN_TIMES = 50, 4
_NAMES_LISTED = 12
_UNIQUE = 0.9  # the share of different values from which a column hardly ever repeats
_COARSE = 0.02  # identical rows due by chance, per row, past which they are not copies
_SURPRISING_LACK = 10  # repeats that a measurement would have had, for a lack of them to count
_ID_HEADER = re.compile(r"(?i:^(id|no|nr|index|key|row|serial)\W*$|[\W_]id$|^unnamed)|[a-z]I[Dd]$")
_DATE_HEADER = re.compile(r"(?i:(?<![a-z])(date|timestamp)(?![a-z])|^(day|week|month)$)|[a-z]Date")
_EXCEL_DAYS, _COMPACT_DAYS, _UNIX_SECONDS = (2e4, 8e4), (19e6, 21e6), (3e8, 4e9)


@dataclass(frozen=True, kw_only=True, repr=False)
class Loaded(Dataset):
    """A `Dataset`, with the `id` column that names its rows, if any."""

    id: str | None


def target_name(params: Params) -> str:
    return params.target or simulate.TARGET


def time_name(frame: pd.DataFrame, params: Params) -> str | None:
    return params.time and _header(params.time, list(frame), "time")


def feature_names(frame: pd.DataFrame, params: Params) -> list[str]:
    """The cleaned frame's columns to learn from. A date may be there only to shape the folds."""
    names = [name for name in frame if name not in (target_name(params), params.group)]
    wanted = params.data.features if params.data else ()
    headers = {_header(name, names, "data.features") for name in wanted}
    return [name for name in names if name in headers or not wanted]


def _header(name: str, headers: list[str], key: str) -> str:
    """The header that the parameter `key` means, in whatever case and spacing."""
    if not (found := [header for header in headers if fold(header) == fold(name)]):
        raise InputError(f"'{key}': there is no column '{name}'.{did_you_mean(name, headers)}")
    return name if name in found else found[0]


def load(params: Params) -> Loaded:
    """`frame` holds the target, the group if there is one, and the features by name."""
    with given_or_simulated(params, simulate.write) as data:
        table = _read(data, params)
        left_out = _left_out(table.frame, params)
        if len(table.sources) > 1:
            for name in table.frame.drop(columns=list(left_out)).select_dtypes("float"):
                sizes = scales.magnitudes(table.frame[name].abs())
                sizes = sizes - pd.Series(sizes[files(table) == 0]).median()
                table = scales.unit_of_rows(table, [name], sizes, "than in the other files")
        frame = table.frame.drop(columns=list(left_out))
        notes = tuple(_notes(frame, params, left_out))
        if problem := unfitness(frame, params, " ".join(notes[1:])):
            raise InputError(f"{table.sources[0].name}: {problem}")
        if not params.group:
            copies = _twins(frame).duplicated()
            table = table.flag(copies, "same as an earlier row: kept, in that row's fold")
        ids = [name for name in left_out if _names_rows(table.frame.drop_duplicates()[name])]
        id = min(ids, key=lambda name: not _ID_HEADER.search(name), default=None)
        dataset = Loaded(frame, {"table": table}, params.data is None, notes=notes, id=id)
        new = {"new": load_new(data.new, dataset, params)} if data.new else {}
        return replace(dataset, tables=dataset.tables | new)


def load_new(new: Any, dataset: Loaded, params: Params) -> Table:
    """Rows to predict, typed as the dataset's are. Only the features must be there."""
    reading = {key: value for key, value in params.data or () if key not in ("table", "features")}
    data, needed = Reading().changed(**reading | {"new": new}), feature_names(dataset.frame, params)
    target = target_name(params)
    table = read_table(
        data.new or (),
        [Column(params.group, "id")] if params.group else [],
        data.changed(carry=tuple(dict.fromkeys(filter(None, [dataset.id, *data.carry])))),
        own=True,
        others=dataset.frame.columns.__contains__,
        like=dataset.tables["table"],
        also_known=[target, *params.ignore],
        may_lack_mapped=True,
    )
    for name in (name for name in needed if name not in table.frame):
        raise InputError(
            f"{table.sources[0].name}: no column '{name}', which {target} is predicted from."
            f"{did_you_mean(name, table.ignored)} Add it, blank where it is unknown."
        )
    sources = (*table.sources, *dataset.tables["table"].sources)
    for name in data.carry:  # new rows may lack a column that the table has
        _header(name, [h for one in sources for h in (*one.used, *one.ignored)], "data.carry")
    dates = table.frame.filter(list(dataset.frame.select_dtypes("M8"))).select_dtypes("float")
    table = table.with_frame(table.frame.assign(**{n: _as_dates(c) for n, c in dates.items()}))
    # New rows may be a few from one end of the table, so another unit must lie beyond all of it.
    amounts = list(dataset.frame[needed].select_dtypes("float"))
    known, sizes = (np.log10(t.frame[amounts].abs().replace(0, np.nan)) for t in (dataset, table))
    by_file = sizes.groupby(files(table)).transform
    typical = by_file("median").where(by_file("count") >= SEVERAL)
    shifts = (typical - known.median())[(typical < known.min()) | (typical > known.max())]
    for name, shift in shifts[shifts.abs() >= scales.FAR].dropna(axis="columns", how="all").items():
        table = scales.unit_of_column(table, name, shift, "than in the table")
    return table


def _read(data: Data, params: Params) -> Table:
    defined = [Column(target_name(params), "number", key=True)]
    defined += [Column(params.group, "id", key=True)] if params.group else []
    ignored = [name for name in dict.fromkeys(params.ignore) if name != params.group]
    defined += [Column(name, "text", required=True) for name in ignored]
    table = read_table(data.table, defined, data, others=True)
    dates = {n: _as_dates(table.frame[n]) for n in table.inferred if _holds_dates(table.frame[n])}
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
    """Why each column that will not be in the cleaned frame is not. A named feature stays."""
    features, distinct, reasons = feature_names(frame, params), frame.drop_duplicates(), {}
    stay = [target_name(params), params.group, time_name(frame, params)]
    stay += features if params.data and params.data.features else []
    for name, column in distinct.drop(columns=stay, errors="ignore").items():
        if name in params.ignore or (name not in features and column.dtype.kind != "M"):
            reasons[name] = "as the parameters ask"
        elif column.nunique(dropna=False) == 1:
            reasons[name] = "with the same value in every row"
        elif column.dtype == "category" and column.nunique() > max(_UNIQUE * column.count(), 1):
            reasons[name] = "as text that hardly ever repeats, such as ids"
        elif column.dtype.kind == "f" and _counts_rows(column.dropna()):
            reasons[name] = "as a row counter"
    kept = frame.drop(columns=list(reasons))
    stay += row_groups(kept, params)[1]
    tangled = [] if params.time else [name for name in kept.select_dtypes("M8") if name not in stay]
    return reasons | dict.fromkeys(tangled, "as dates that the folds cannot keep together")


def _notes(frame: pd.DataFrame, params: Params, left_out: dict[str, str]) -> Iterator[str]:
    def listed(names: Iterable[str]) -> str:
        return fmt.listing(map(repr, names), most=_NAMES_LISTED)  # quoted, for their commas

    yield f"{target_name(params)} is predicted from: {listed(feature_names(frame, params))}."
    if dates := row_groups(frame, params)[1]:
        yield (
            f"Rows with the same day in {listed(dates)} share a fold, and only its place in the"
            " week, day and year is learnt from. To test forecasts, name it as 'time'."
        )
    for reason in dict.fromkeys(left_out.values()):
        yield f"Left out {reason}: {listed(name for name in left_out if left_out[name] == reason)}."


def unfitness(frame: pd.DataFrame, params: Params, notes: str = "") -> str | None:
    """What keeps these rows from a nested test, and the remedy."""
    target, time, search = target_name(params), time_name(frame, params), params.search
    if len(frame) < (needed := max(MIN_ROWS, 2 * search.folds * search.inner_folds)):
        return f"{len(frame)} rows have a '{target}', and a nested test needs {needed}. Add rows."
    if (values := frame[target].nunique()) <= 2:
        found = "has the same value in every row" if values == 1 else "has only two values"
        return f"column '{target}' {found}. For regression, set 'target' to a measured amount."
    if time and (times := frame[time].nunique()) < MIN_TIMES:
        return f"'{time}' has {times} values, and forward folds need {MIN_TIMES}. Remove 'time'."
    if not time and (groups := row_groups(frame, params)[0].max() + 1) < _fewest_groups(params):
        kind = f"values of '{params.group}'" if params.group else "different rows"
        remedy = "Add data, or lower search.folds and search.inner_folds."
        return f"there are {groups} {kind}, and the folds need {_fewest_groups(params)}. {remedy}"
    if not feature_names(frame, params):
        remedy = "Add columns of numbers or of repeated categories."
        return f"no column is left to predict '{target}' from. {remedy} {notes}"
    return None


def _names_rows(column: pd.Series) -> bool:
    """Whether it could be an id: text or a counter that hardly ever repeats."""
    if column.nunique() <= _UNIQUE * len(column) or column.dtype.kind == "M":
        return False
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    return numbers.isna().mean() > 0.5 or _counts_rows(numbers.dropna())


def _counts_rows(numbers: pd.Series) -> bool:
    """Whole numbers packed so closely that a measurement would often repeat, and yet these do not.

    So a counter stays one in any row order, and however many rows have been deleted.
    """
    distinct = np.unique(numbers)
    if len(distinct) < max(_UNIQUE * len(numbers), _SURPRISING_LACK) or (distinct % 1).any():
        return False
    gaps = np.sort(np.diff(distinct))
    usual_gap = gaps[: int(_UNIQUE * len(gaps))].mean()
    due, repeats = len(numbers) / (2 * usual_gap), len(numbers) - len(distinct)
    lacking = due >= _SURPRISING_LACK and repeats <= due / _SURPRISING_LACK
    return lacking or bool(_ID_HEADER.search(str(numbers.name)))


def _holds_dates(column: pd.Series) -> bool:
    """Whether its numbers are dates: as 20240131 or, under a header that says so, as a count."""
    if column.dtype.kind != "f" or (numbers := column.dropna()).empty:
        return False
    likely = numbers.between(*_COMPACT_DAYS).all() or _DATE_HEADER.search(str(column.name))
    return bool(likely and _as_dates(numbers).notna().all())


def _as_dates(numbers: pd.Series) -> pd.Series:
    """Each number as the date that its size suggests, if any."""
    spans = _EXCEL_DAYS, _COMPACT_DAYS, _UNIX_SECONDS
    days, compact, seconds = (numbers.where(numbers.between(*span)) for span in spans)
    dates = pd.to_datetime(compact, format="%Y%m%d", errors="coerce").astype("M8[s]")
    dates = dates.fillna(pd.to_datetime(days, unit="D", origin="1899-12-30").astype("M8[s]"))
    return dates.fillna(pd.to_datetime(seconds, unit="s").astype("M8[s]"))


def row_groups(frame: pd.DataFrame, params: Params) -> tuple[np.ndarray, list[str]]:
    """A number for each row, the same for rows that share a fold, and the dates that tie rows.

    Rows are tied by `group`, or else by being copies, and then by each date that they share, unless
    that ties most of them together. Under `time`, folds are cut by time and no date is tied.
    """
    groups = pd.factorize(frame[params.group] if params.group else _twins(frame))[0]
    dates: list[str] = []
    for name in [] if params.time else frame.select_dtypes("datetime"):
        days = pd.factorize(frame[name].dt.normalize())[0]
        links = groups[days >= 0], len(frame) + days[days >= 0]
        graph = coo_array((np.ones(len(links[0])), links), shape=(2 * len(frame),) * 2)
        tied = pd.factorize(csgraph.connected_components(graph, directed=False)[1][groups])[0]
        if tied.max() + 1 >= _fewest_groups(params) and np.bincount(tied).max() <= len(frame) / 2:
            groups, dates = tied, [*dates, name]
    return groups, dates


def _fewest_groups(params: Params) -> int:
    return 2 * max(params.search.folds, params.search.inner_folds)


def _twins(frame: pd.DataFrame) -> pd.Series:
    """One label for identical rows, unless the table is so coarse that rows match by chance."""
    codes = [pd.factorize(column.array, use_na_sentinel=False)[0] for _, column in frame.items()]
    by_chance = len(frame) * math.prod(np.sum((np.bincount(c) / len(frame)) ** 2) for c in codes)
    rows = pd.DataFrame(np.transpose(codes), frame.index)
    return pd.util.hash_pandas_object(rows, index=by_chance > _COARSE)
