"""Totals, subtotals and averages, wherever they stand.

A word is no proof: Total is also a company, and "Total outage" a remark. A labelled row is proven
to be a total if it equals the sum or mean of the rows it covers, or if it cannot be a record.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.tables.breaks.policy import FEW, MOSTLY, ROUNDING, SEVERAL, sentence, settle
from tailwatch.tables.dates import looks_like_dates
from tailwatch.tables.numbers import Numerals, looks_numeric
from tailwatch.tables.sheet import Cells, Sheet, is_missing
from tailwatch.tables.table import Table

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


def summary_rows(sheet: Sheet, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of these rows are proven to sum up others, and which only look as if they did."""
    proven, doubtful = np.zeros((2, len(rows)), bool)
    labelled = [one for cells in sheet.columns for one in _labelled(cells, rows)]
    numbers = [_numbers(cells) for cells in sheet.columns] if labelled else []
    # The surest labels first, so that the rest are judged against data alone.
    for cells, exact, chosen in sorted(labelled, key=lambda one: (not one[1], one[2].sum())):
        data = rows & ~proven & ~np.any([at for c, _, at in labelled if c is cells], axis=0)
        if not ((chosen := chosen & ~proven).any() and data.any()):
            continue
        amounts = [
            n for n in numbers if np.isfinite(n[chosen]).any() and np.ptp(np.nan_to_num(n[data]))
        ]
        label = cells.values.iloc[cells.codes[chosen][:1]].str.lower()
        if _adds_up(amounts, chosen, data, mean=label.str.contains(_MEAN).item()):
            proven |= chosen
        else:
            proven[chosen], sparse = _no_records(sheet, cells, chosen, data, exact=exact)
            doubtful[chosen] |= sparse
            if label.str.fullmatch(_SUM).item():
                doubtful |= chosen & any(np.nanmin(n[chosen]) > np.nanmax(n[data]) for n in amounts)
    return proven | _bare_total(sheet, rows & ~proven), doubtful & ~proven


def told_of_totals(table: Table, left_in: pd.Series) -> Table:
    """Say which totals were set aside in reading, and settle the rows like them that are left."""
    for rows in (rows.index for reason, rows in table.aside if reason == "totals row"):
        seen = fmt.say("{rows:# row is a total|# rows are totals} of others", rows=len(rows))
        table = table.repaired(sentence(table, "totals_row", rows, seen, "mend"))
    left_in = left_in[table.frame.index]
    seen = fmt.say("{rows:# row is|# rows are} labelled as a total", rows=left_in.sum())
    return settle(table, "totals_row", "doubtful", left_in, seen)


def _labelled(cells: Cells, rows: np.ndarray) -> Iterator[tuple[Cells, bool, np.ndarray]]:
    """The rows of each exact label, then those that start with one, then those that end so."""
    labels = cells.values.str.lower()
    # The cheapest first: most columns have no label.
    for pattern in ("[^ -@]", _WORD, f"^(?:{_EXACT}|{_LEADING}|{_TRAILING})$"):
        if (labels := labels[labels.str.contains(pattern)]).empty:
            return
    exact = labels.str.fullmatch(_EXACT)
    leading = ~exact & labels.str.fullmatch(_LEADING)
    for label, group in labels[exact].groupby(labels):
        yield cells, label != "all", rows & np.isin(cells.codes, group.index)
    for form in (form for form in (leading, ~exact & ~leading) if form.any()):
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
    words = sum((c.per_row(_is_word(c.values))[rows] for c in others), np.zeros(rows.sum()))
    sparse = (lacking >= max(1, len(usual) / FEW)) & (words <= (1 if exact else 0))
    bare = sparse & exact & (lacking > 1)  # Max or All Saints may just lack a region
    if label.per_row(label.missing)[data].mean() > 1 - MOSTLY:  # a column of remarks
        return bare & (words == 0), sparse & (words == 0)
    beside = label.values.iloc[np.unique(label.codes[data])]
    dates = looks_like_dates(beside)
    figures = dates or looks_numeric(beside).all()
    none = bare | (sparse & figures) | (dates & (words == 0))
    none |= exact and (dates or (figures and label is sheet.columns[0]))
    # A label is judged by all its rows, so that one gap in a real row does not remove it.
    shares = pd.DataFrame({"none": none, "sparse": sparse}).groupby(label.codes[rows])
    return tuple(shares.transform("mean").to_numpy().T >= MOSTLY)


def _bare_total(sheet: Sheet, rows: np.ndarray) -> np.ndarray:
    """A last row with no label, which holds only sums."""
    last = np.zeros(len(rows), bool)
    if rows.sum() > SEVERAL:
        row = np.flatnonzero(rows)[-1]
        texts = pd.Series([cells.values.iloc[cells.codes[row]] for cells in sheet.columns])
        if "" in texts.tolist() and not _is_word(texts).any():
            filled = (_numbers(c) for c, text in zip(sheet.columns, texts, strict=True) if text)
            sums = [np.isclose(2 * n[row], np.nansum(n[rows])) for n in filled if abs(n[row]) > 0]
            last[row] = sum(sums) >= max(1, len(sums) / FEW)
    return last


def _numbers(cells: Cells) -> np.ndarray:
    scan = Numerals.scan(cells)
    return cells.per_row(scan.values(scan.evidence or "point"))


def _is_word(texts: pd.Series) -> np.ndarray:
    """Text that is neither a number, a date in figures, nor a mark for a missing value."""
    return (texts.str.match(r"[^0-9]*\pL") & ~looks_numeric(texts) & ~is_missing(texts)).to_numpy()
