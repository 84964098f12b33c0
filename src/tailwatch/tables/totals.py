"""Totals, subtotals and averages, wherever they stand.

A label is not enough: Total is also a company, and Average a rating. The rows that carry one must
also lack what data rows have, or add up as a total does.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from tailwatch.tables.numbers import Numerals, looks_numeric
from tailwatch.tables.sheet import Cells, Sheet, is_missing

_SUM = (
    r"(?:grand |sub[- ]?|overall )?(?:totals?|sum|totaa?l[et]?|totais|totaux|summe|soma|suma)"
    "|gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme|ergebnis|sous-total|razem"
    "|итого|всего|合计|总计|小计|合計|कुल|योग"
)
_OTHER = (
    r"(?:grand |overall )?(?:average|avg\.?|mean|median|count|min|max)|overall"
    "|média|promedio|moyenne|mittelwert|durchschnitt"
)
_WORD = f"(?:{_SUM}|{_OTHER}|all)"
_MARK = r"[ -/:-@\[-`–—]"
_EXACT = f"{_MARK}*{_WORD}(?: geral| general| général)?{_MARK}*"
_FORMS = (_EXACT, f"{_MARK}*{_WORD}{_MARK}.*", f".*{_MARK}{_WORD}{_MARK}*")
_ANY = "|".join(f"^(?:{form})$" for form in _FORMS)
_NEARLY_ALL = 0.9
_SPARSE = 1 / 3
_ROUNDING = 2e-3
_MOST_LEVELS = 3
_FEWEST_UNDER_A_BARE_TOTAL = 5


def summary_rows(grid: Sheet, rows: np.ndarray) -> np.ndarray:
    """Which of these rows sum up others."""
    found = np.zeros(len(rows), bool)
    labelled = [one for cells in grid.columns for one in _labelled(cells, rows)]
    # The surest labels first, so that the rest are judged against data alone.
    for cells, exact, chosen in sorted(labelled, key=lambda one: (not one[1], one[2].sum())):
        related = np.logical_or.reduce([other for c, _, other in labelled if c is cells])
        data = rows & ~found & ~related
        if (chosen := chosen & ~found).any() and data.any():
            found |= _Candidates(grid, cells, chosen, data).summaries(exact)
    return found | _bare_total(grid, rows & ~found)


def _labelled(cells: Cells, rows: np.ndarray) -> Iterator[tuple[Cells, bool, np.ndarray]]:
    """The rows of each exact label, then those that start with one, then those that end so."""
    labels = cells.values.str.lower()
    for pattern in ("[^ -@]", _WORD, _ANY):  # the cheapest first: most columns have no label
        if (labels := labels[labels.str.contains(pattern)]).empty:
            return
    exact = labels.str.fullmatch(_EXACT)
    leading = ~exact & labels.str.fullmatch(_FORMS[1])
    for label, group in labels[exact].groupby(labels):
        yield cells, label != "all", rows & np.isin(cells.codes, group.index)
    for form in (leading, ~exact & ~leading):
        if form.any():
            yield cells, False, rows & np.isin(cells.codes, labels.index[form])


class _Candidates:
    """Rows with one form of label, beside the rows of data."""

    def __init__(
        self, grid: Sheet, label: Cells | None, rows: np.ndarray, data: np.ndarray
    ) -> None:
        self.label, self.rows, self.data = label, rows, data
        self.others = [cells for cells in grid.columns if cells is not label]

    def summaries(self, exact: bool) -> np.ndarray:
        assert self.label
        found, codes = self.rows.copy(), self.label.codes[self.rows]
        among_values = self._share(self.label, _is_word(self.label.values)) < 1 - _NEARLY_ALL
        words = sum(_is_word(c.values)[c.codes[self.rows]] for c in self.others)
        gaps = self.gaps()
        sparse = gaps > 0 if exact else (gaps >= _SPARSE) & (words <= 1)
        at_foot = not self.data[self.rows.argmax() :].any() and len(set(codes)) == len(codes)
        closes = at_foot and not np.any(words) and self._only_numbers(exact)
        if (exact and among_values) or closes or self.adds_up() or (exact and self._averages()):
            return found
        # A label is judged by all its rows, so that one gap in a real row does not remove it.
        usual = pd.Series(sparse | (among_values & (words <= 1))).groupby(codes).transform("mean")
        found[self.rows] = usual >= _NEARLY_ALL
        return found

    def gaps(self) -> np.ndarray:
        """For each row, the share that it lacks of the cells that data rows nearly always have."""
        missing = ((cells, cells.missing.to_numpy()) for cells in self.others)
        usual = [m[c.codes[self.rows]] for c, m in missing if self._share(c, ~m) >= _NEARLY_ALL]
        return np.mean(usual, axis=0) if usual else np.zeros(self.rows.sum())

    def adds_up(self, within: float = _ROUNDING) -> bool:
        """However they are grouped, each level of totals adds up to the data."""
        if self.data.sum() < 2 * self.rows.sum():
            return False
        sums = [(np.nansum(n[self.rows]), np.nansum(n[self.data])) for n in self._numbers]
        levels = [ours / theirs for ours, theirs in sums if ours and theirs]
        most = min(_MOST_LEVELS, self.rows.sum())
        agree = sum(1 <= round(k) <= most and abs(k - round(k)) <= within for k in levels)
        return agree > 0 and agree >= _SPARSE * len(levels)

    def _averages(self) -> bool:
        """Whether each row holds the means of all the data, or of the rows since the last."""
        block = np.cumsum(self.rows) - self.rows
        for groups in (np.zeros_like(block), block):
            means = (
                (n[self.rows], pd.Series(n[self.data]).groupby(groups[self.data]).mean())
                for n in self._numbers
            )
            close = [
                np.allclose(n, mean.reindex(groups[self.rows]), 5 * _ROUNDING) for n, mean in means
            ]
            if close and np.mean(close) > 1 / 2:
                return True
        return False

    def _only_numbers(self, exact: bool) -> bool:
        """At the foot, 'Total for the year' beside numbers alone needs no more proof."""
        assert self.label
        texts = self.label.values[self.label.codes[self.rows]]
        totals = exact or texts.str.match(rf"(?i)(?:{_SUM})\b").all()
        dated = any(
            cells.values[cells.codes[self.rows]].str.match(r"\d+[-/]\d").any()
            for cells in self.others
        )
        return bool(totals and not dated)

    @cached_property
    def _numbers(self) -> list[np.ndarray]:
        """The columns that hold varying numbers, and a number in these rows."""
        scans = (Numerals.scan(cells) for cells in self.others)
        numbers = (scan.cells.per_row(scan.values(scan.evidence or "point")) for scan in scans)
        return [
            n
            for n in numbers
            if np.isfinite(n[self.rows]).any() and pd.Series(n[self.data]).std() > 0
        ]

    def _share(self, cells: Cells, chosen: np.ndarray) -> float:
        return float(chosen[cells.codes[self.data]].mean())


def _bare_total(grid: Sheet, rows: np.ndarray) -> np.ndarray:
    """A last row with no label, which holds only sums."""
    last = np.zeros(len(rows), bool)
    if rows.sum() > _FEWEST_UNDER_A_BARE_TOTAL:
        row = len(rows) - 1 - rows[::-1].argmax()
        texts = pd.Series([cells.values.iloc[cells.codes[row]] for cells in grid.columns])
        last[row] = "" in texts.tolist() and not _is_word(texts).any()
    if last.any() and not _Candidates(grid, None, last, rows & ~last).adds_up(within=1e-5):
        last[:] = False
    return last


def _is_word(texts: pd.Series) -> np.ndarray:
    """Text that is neither a number, a date in figures, nor a mark for a missing value."""
    return (texts.str.match(r"[^0-9]*\pL") & ~looks_numeric(texts) & ~is_missing(texts)).to_numpy()
