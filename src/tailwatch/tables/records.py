"""Take out the rows that are no records: blanks, repeated headers, notes, totals and averages.

A word is no proof: Total is also a company, and "Total outage" a remark. A labelled row is proven
to be a total if it equals the sum or mean of the rows it covers, or if it cannot be a record.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tailwatch.tables.breaks import FEW, MOSTLY, ROUNDING, SEVERAL
from tailwatch.tables.dates import looks_like_dates
from tailwatch.tables.numbers import Numerals
from tailwatch.tables.sheet import Cells, Sheet, matches

_SUM = (
    r"(?:grand |sub[- ]?|overall )?(?:totals?|sum|totaa?l[et]?|totais|totaux|summe|soma|suma)"
    "|gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme|ergebnis|sous-total|razem"
    "|итого|всего|合计|总计|小计|合計|कुल|योग"
)
_MEAN = (
    r"(?:grand |overall )?(?:average|avg\.?|mean)|média|promedio|moyenne|mittelwert|durchschnitt"
)
_WORD = f"(?:{_SUM}|{_MEAN}|median|count|min|max|overall|all)"
_MARK = r"[ -/:-@\[-`–—]"
_EXACT = f"{_MARK}*{_WORD}(?: geral| general| général)?{_MARK}*"
_LEADING, _TRAILING = f"{_MARK}*{_WORD}{_MARK}.*", f".*{_MARK}{_WORD}{_MARK}*"


def records(sheet: Sheet, totals: str | None = None, *, only_blanks: bool = False) -> Sheet:
    """The sheet's records. `totals` is the user's choice for `totals_row` in `data.breaks`."""
    empty = [matches(cells.values, "") for cells in sheet.columns]
    kept = ~_rows_where(sheet, empty)
    found = {} if sheet.header_line else {"blank row": ~kept}  # in a frame, `row` is the position
    suspect = np.zeros_like(kept)
    if not only_blanks:
        headers = [np.asarray(cells.values.array == cells.header) for cells in sheet.columns]
        found["repeated header row"] = _rows_where(sheet, headers) & kept
        kept &= ~found["repeated header row"]
        found["note or heading"] = _notes(sheet, empty, kept)
        kept &= ~found["note or heading"]
        proven, suspect = _totals(sheet, kept)
        found["totals row"] = {None: proven, "mend": suspect, "keep": np.zeros_like(kept)}[totals]
        kept &= ~found["totals row"]
    aside = {line: why for why, rows in found.items() for line in sheet.lines[rows]}
    columns = sheet.columns if kept.all() else [cells.rows(kept) for cells in sheet.columns]
    return replace(sheet, columns=columns, aside=aside, like_totals=[*sheet.lines[suspect & kept]])


def _rows_where(sheet: Sheet, chosen: list[np.ndarray]) -> np.ndarray:
    """Rows that hold a chosen value in every column."""
    if not all(values.any() for values in chosen):
        return np.zeros(len(sheet.lines), bool)
    return np.all(list(map(Cells.per_row, sheet.columns, chosen)), axis=0)


def _notes(sheet: Sheet, empty: list[np.ndarray], data: np.ndarray) -> np.ndarray:
    """Rows that hold nothing but some words, which no fuller row has in that column."""
    notes, width = np.zeros_like(data), len(sheet.columns)
    if width < FEW or sum(values.any() for values in empty) < width - 1:
        return notes
    lone = data & (sum(map(Cells.per_row, sheet.columns, empty)) == width - 1)
    for cells in sheet.columns if lone.any() and (data & ~lone).any() else ():
        words = ~_held(cells, data & ~lone) & ~cells.missing & ~Numerals(cells).fits
        if words.any() and not looks_like_dates(cells, words):
            notes |= lone & cells.per_row(words)
    return notes


def _totals(sheet: Sheet, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of these rows are proven to sum up others, and which at least look as if they did."""
    proven, doubtful = np.zeros((2, len(rows)), bool)
    labelled = [one for cells in sheet.columns for one in _labelled(cells, rows)]
    numbers = [_numbers(cells) for cells in sheet.columns] if labelled else []
    # The surest labels first, so that the rest are judged against data alone.
    for cells, exact, chosen in sorted(labelled, key=lambda one: (not one[1], one[2].sum())):
        data = rows & ~proven & ~np.any([at for c, _, at in labelled if c is cells], axis=0)
        if not ((chosen := chosen & ~proven).any() and data.any()):
            continue
        varying = (n for n in numbers if np.ptp(np.nan_to_num(n[data])))
        amounts = [n for n in varying if np.isfinite(n[chosen]).any()]
        label = cells.values[cells.codes[chosen][:1]].str.lower()
        if _adds_up(amounts, chosen, data, mean=matches(label, f".*(?:{_MEAN}).*").item()):
            proven |= chosen
        else:
            proven[chosen], sparse = _no_records(sheet, cells, chosen, data, exact=exact)
            doubtful[chosen] |= sparse
            if matches(label, _SUM).item():
                doubtful |= chosen & any(np.nanmin(n[chosen]) > np.nanmax(n[data]) for n in amounts)
    proven |= _bare_total(sheet, rows & ~proven)
    return proven, doubtful | proven


def _labelled(cells: Cells, rows: np.ndarray) -> Iterator[tuple[Cells, bool, np.ndarray]]:
    """The rows of each exact label, then those that start with one, then those that end so."""
    if matches(cells.values, "[ -@]*").all():  # figures, as most columns are
        return
    labels = cells.values.str.lower()
    if (labels := labels[matches(labels, f"(?:.*{_MARK})?{_WORD}(?:{_MARK}.*)?")]).empty:
        return
    exact = matches(labels, _EXACT)
    leading = ~exact & matches(labels, _LEADING)
    for label, group in labels[exact].groupby(labels):
        yield cells, label != "all", rows & np.isin(cells.codes, group.index)
    for form in (f for f in (leading, ~exact & ~leading & matches(labels, _TRAILING)) if f.any()):
        yield cells, False, rows & np.isin(cells.codes, labels.index[form])


def _adds_up(amounts: list[np.ndarray], rows: np.ndarray, data: np.ndarray, *, mean: bool) -> bool:
    """Whether the rows hold the sums, or means, of the data: as a whole, or block by block."""
    agreeing, how, within = (0, "mean", SEVERAL * ROUNDING) if mean else (0, "sum", ROUNDING)
    for values in amounts if data.sum() >= 2 * rows.sum() else ():
        ours, theirs = pd.Series(values[rows]), pd.Series(values[data])
        # However they are grouped, each level of totals adds up to the data.
        levels = np.arange(1, min(FEW, len(ours)) + 1)
        agrees = np.isclose(ours.sum(), levels * theirs.sum(), within).any()
        if mean:  # each row must hold it: any large sample of records has the mean of the rest
            agrees = np.isclose(ours, theirs.mean(), within).all()
        for block in (np.cumsum(rows) - rows, np.cumsum(rows)):  # the rows above, the rows below
            covered = theirs.groupby(block[data]).agg([how, "count"]).query("count > 1")[how]
            agrees |= np.isclose(ours, covered.reindex(block[rows]), within).mean() >= MOSTLY
        agreeing += agrees and ours.any()
    # Codes and years have the same mean in any rows, so one mean that agrees is no proof.
    return agreeing >= max(1, len(amounts) / (1 if mean else FEW))


def _no_records(
    sheet: Sheet, label: Cells, rows: np.ndarray, data: np.ndarray, *, exact: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each row: whether it cannot be a record; and whether it lacks what records have."""
    others = [cells for cells in sheet.columns if cells is not label]
    usual = [c for c in others if c.per_row(c.missing)[data].mean() <= 1 - MOSTLY]
    lacking = sum((c.per_row(c.missing)[rows] for c in usual), np.zeros(rows.sum()))
    words = np.zeros(rows.sum())
    for cells in others:
        if words.min() < 2:  # only 0, 1 or more matters
            words += _has_word(cells.rows(rows))
    sparse = (lacking >= max(1, len(usual) / FEW)) & (words <= (1 if exact else 0))
    bare = sparse & exact & (lacking > 1)  # Max or All Saints may just lack a region
    if label.per_row(label.missing)[data].mean() > 1 - MOSTLY:  # a column of remarks
        return bare & (words == 0), sparse & (words == 0)
    dates = looks_like_dates(label, beside := _held(label, data))
    figures = dates or Numerals(label).fits[beside].all()
    none = bare | (sparse & figures) | (dates & (words == 0))
    none |= exact and (dates or (figures and label is sheet.columns[0]))
    # A label is judged by all its rows, so that one gap in a real row does not remove it.
    shares = pd.DataFrame({"none": none, "sparse": sparse}).groupby(label.codes[rows])
    return tuple(shares.transform("mean").to_numpy().T >= MOSTLY)


def _bare_total(sheet: Sheet, rows: np.ndarray) -> np.ndarray:
    """A last row with no label, which holds only sums."""
    last = np.zeros_like(rows)
    if rows.sum() > SEVERAL:
        row = len(rows) - 1 - int(rows[::-1].argmax())
        filled = [cells for cells in sheet.columns if cells.values[cells.codes[row]]]
        if len(filled) < len(sheet.columns) and not any(_has_word(c.rows([row])) for c in filled):
            amounts = (n for n in map(_numbers, filled) if abs(n[row]) > 0)
            sums = [np.isclose(2 * n[row], np.nansum(n[rows])) for n in amounts]
            last[row] = sum(sums) >= max(1, len(sums) / FEW)
    return last


def _held(cells: Cells, rows: np.ndarray) -> np.ndarray:
    """Which values these rows hold."""
    return np.bincount(cells.codes[rows], minlength=len(cells.values)) > 0


def _numbers(cells: Cells) -> np.ndarray:
    numerals = Numerals(cells)
    return cells.per_row(numerals.values(numerals.evidence or "point"))


def _has_word(cells: Cells) -> np.ndarray:
    """Rows with text that is neither a number, a date in figures, nor a mark for no value."""
    letters = np.array([bool(re.match(r"\D*[^\W\d_]", text)) for text in cells.values])
    return cells.per_row(letters & ~cells.missing & ~Numerals(cells).fits)
