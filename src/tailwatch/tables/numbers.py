"""Numbers as people type them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tailwatch.tables.sheet import Cells, is_missing

_CURRENCY = r"(?:US|[RAC])?[$€£Ł¥₹₦₩₱]|Rs\.?|INR|USD|EUR|GBP|BRL"  # Ł is £ in Windows-1250
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_GROUPED = r"[1-9][0-9]{0,2}(?:G[0-9]{3})+|[1-9][0-9]?(?:G[0-9]{2})+G[0-9]{3}"
_NUMBER = rf"[+-]?(?:(?:[0-9]+|{_GROUPED})(?:D[0-9]*)?|D[0-9]+){_EXPONENT}"
_PLAIN = rf"-?[0-9]+(?:\.[0-9]+)?{_EXPONENT}"
# Each convention's decimal mark, then its thousands mark.
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_PATTERNS = {
    name: _NUMBER.replace("D", f"[{mark}]").replace("G", f"[{group}]")
    for name, (mark, group) in _MARKS.items()
}
_ENOUGH_TO_BE_ROUND = 3
_LARGEST = 1e30  # the models compute in 32-bit floats


def looks_numeric(texts: pd.Series) -> pd.Series:
    if (plain := texts.str.fullmatch(_PLAIN)).all() or not texts.str.contains("[0-9]").any():
        return plain
    return _bare(texts).str.fullmatch("(?:{point})|(?:{comma})".format(**_PATTERNS))


def _bare(texts: pd.Series) -> pd.Series:
    """The digits, marks and sign, without currency, percent or spacing."""
    dressed = ~texts.str.fullmatch(f"(?:{_PLAIN})?")
    if not dressed.any():
        return texts
    bare = (
        texts[dressed]
        .str.normalize("NFKC")
        .str.replace("[−–]", "-", regex=True)
        .str.replace(rf"^([-+(]?) ?(?:{_CURRENCY}) ?| ?(?:{_CURRENCY}|%|/-)$", r"\1", regex=True)
        .str.replace(r"[ '’]([0-9]{3})", r"\1", regex=True)
        .str.replace(r"^\((.+)\)$", r"-\1", regex=True)
        .str.replace(r"^([0-9.,]+)-$", r"-\1", regex=True)
    )
    return texts.mask(dressed, bare)


@dataclass(frozen=True)
class Numerals:
    """A number column before its decimal mark is settled."""

    cells: Cells
    bare: pd.Series
    missing: pd.Series
    fits: dict[str, pd.Series]
    large: bool

    @classmethod
    def scan(cls, cells: Cells, *, large: bool = False) -> Self:
        bare, missing = _bare(cells.values), cells.missing
        if bare is not cells.values:  # as in "$ -"
            missing = missing | is_missing(bare) & ~cells.values.str.contains("[0-9]")
        fits = {name: ~missing & bare.str.fullmatch(form) for name, form in _PATTERNS.items()}
        return cls(cells, bare, missing, fits, large)

    @cached_property
    def evidence(self) -> str | None:
        """The convention that the values themselves show, if they show one."""
        only_point = int((self.fits["point"] & ~self.fits["comma"]).sum())
        only_comma = int((self.fits["comma"] & ~self.fits["point"]).sum())
        if self.cells.native_numbers or only_point > 0 and only_point >= only_comma:  # noqa: RUF021
            return "point"
        return "comma" if only_comma or self.large and self._with(".").any() else None  # noqa: RUF021

    @property
    def dots_look_like_thousands(self) -> bool:
        """No program writes the decimals 12.500 beside 950, and few write only 12.000, 7.500."""
        dotted = self.bare[self._with(".")]
        undotted = self.fits["point"] & ~self._with(".")
        if self.evidence or dotted.empty:
            return False
        return bool(dotted.str.endswith("0").any() if undotted.any() else _round(dotted))

    def _with(self, mark: str) -> pd.Series:
        return self.bare.str.contains(mark, regex=False) & (self.fits["point"] | self.fits["comma"])

    def values(self, convention: str | None) -> np.ndarray:
        """One number per distinct value; missing where it is not one. None: marks are thousands."""
        if convention is None:
            digits, fits = self.bare.str.replace("[.,]", "", regex=True), self.fits["point"]
        else:
            mark, group = _MARKS[convention]
            digits = self.bare.str.replace(group, "").str.replace(mark, ".")
            fits = self.fits[convention]
        numbers = digits.where(fits).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
        return np.where(np.abs(numbers) > _LARGEST, np.nan, numbers + 0.0)  # -0 becomes 0

    def checked(self, convention: str | None, *, whole: bool) -> np.ndarray:
        """As `values`, but a cell that is neither a number nor missing stops the run."""
        self.cells.refuse(
            ~(self.missing | self.fits["point"] | self.fits["comma"]),
            "is not a number",
            "Correct it, or leave the cell blank if the value is unknown.",
        )
        _refuse_mixed_currencies(self.cells, self.bare)
        if convention is not None:
            self.cells.refuse(
                ~(self.missing | self.fits[convention]),
                f"does not fit a decimal {convention}, which the column is read with",
                "Write every number the same way, and check data.decimal if you set it.",
            )
        elif not whole:
            self.cells.refuse(
                self.marked,
                "could hold a decimal mark or a thousands mark",
                "Set data.decimal to point or comma in the parameter file.",
            )
        numbers = self.values(convention)
        too_large = np.isnan(numbers) & ~self.missing
        self.cells.refuse(too_large, "is too large", "Correct it or leave it blank.")
        return numbers

    @property
    def marked(self) -> pd.Series:
        return self._with(".") | self._with(",")


def file_convention(columns: Sequence[Numerals], delimiter: str | None) -> str | None:
    """The convention for columns such as 1,234 that fit both: the rest of the file decides."""
    shown = {column.evidence for column in columns} - {None}
    if shown:
        return shown.pop() if len(shown) == 1 else None
    doubt = delimiter == ";" or any(column.dots_look_like_thousands for column in columns)
    return None if doubt else "point"


def _round(dotted: pd.Series) -> bool:
    return len(dotted) >= _ENOUGH_TO_BE_ROUND and bool(dotted.str.endswith("00").all())


def _refuse_mixed_currencies(cells: Cells, bare: pd.Series) -> None:
    signs = cells.values[cells.values != bare].str.extract("([$€£Ł¥₹₦₩₱])", expand=False).dropna()
    if signs.nunique() > 1:
        other = cells.values.index.isin(signs.index[signs != signs.iloc[0]])
        cells.fail(other, f"is not in {signs.iloc[0]} like the rest", "Convert to one currency.")
