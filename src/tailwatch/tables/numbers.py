"""Numbers as people type them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tailwatch.tables.headers import Column
from tailwatch.tables.sheet import Cells, is_missing

_SIGN = "[$€£¥₹₦₩₱]"
_CURRENCY = rf"(?:US|[RAC])?{_SIGN}|Rs\.?|INR|USD|EUR|GBP|BRL"
_AFFIXES = rf"^([-+(]?) ?(?:{_CURRENCY}) ?| ?(?:{_CURRENCY}|%|/-|M/T)$"
# The power of ten that a word after a number stands for.
_SCALES = {"thousand": 3, "kt": 3, "lakh": 5, "lac": 5, "crore": 7, "cr": 7}
_SCALES |= {"million": 6, "mn": 6, "mln": 6, "mio": 6, "billion": 9, "bn": 9}
_AFTER_MONEY = _SCALES | {"k": 3, "l": 5, "m": 6, "mm": 6, "b": 9}  # elsewhere, 12 m is metres
_UNITS = _SCALES | dict.fromkeys(("t", "mt", "ton", "tonne", "tn", "dwt", "mw"), 0)
_LETTERS = {"T": 0, "k": 3, "K": 3, "M": 6, "MM": 6, "B": 9}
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
_FAR_SMALLER = 100  # a judgement: 950 belongs beside 1.2K, but 52 does not beside 48 Cr
_LARGEST = 1e30  # the models compute in 32-bit floats


def looks_numeric(texts: pd.Series) -> pd.Series:
    if (plain := texts.str.fullmatch(_PLAIN)).all() or not texts.str.contains("[0-9]").any():
        return plain
    return _bare(texts).str.fullmatch("(?:{point})|(?:{comma})".format(**_PATTERNS))


def _scale_in(text: str) -> int:
    """The power of ten that a header or a unit names.

    >>> _scale_in("Cost (Rs crore)"), _scale_in("£m"), _scale_in("Depth (m)")
    (7, 6, 0)
    """
    pattern = rf"(?:(?:{_CURRENCY}) ?([klmb]|mm)|(?<![a-z])({'|'.join(_SCALES)})s?)(?![a-z])"
    found = re.search(pattern, text, re.IGNORECASE)
    return _AFTER_MONEY[(found[1] or found[2]).lower()] if found else 0


def _bare(texts: pd.Series, scale: int = 0, defined: bool = False) -> pd.Series:
    """The digits, marks and sign, in units of 10 ** scale: $4.8M is 4.8e6.

    12B could be a berth, so it is a number only in a column that a study has `defined` as one.
    """
    dressed = ~texts.str.fullmatch(f"(?:{_PLAIN})?")
    if not dressed.any():
        return texts
    bare = (
        texts[dressed]
        .str.normalize("NFKC")
        .str.replace("[−–]", "-", regex=True)
        .str.replace(_AFFIXES, r"\1", regex=True)
        .str.replace(r"[ '’]([0-9]{3})", r"\1", regex=True)
        .str.replace(r"^\((.+)\)$", r"-\1", regex=True)
        .str.replace(r"^([0-9.,]+)-$", r"-\1", regex=True)
    )
    worded = bare[bare.str.fullmatch(r"[-+0-9.,]+ ?[A-Za-z]+\.?")]
    if len(worded):
        word = worded.str.replace("[^A-Za-z]", "", regex=True)
        folded = word.str.lower().str.replace("(..)s$", r"\1", regex=True)
        plain = folded.map(_UNITS).mask(word.isin(["Mt", "T"]))  # megatonnes; a model's name
        plain = plain.fillna(word.map(_LETTERS if defined else {}))
        money = texts[worded.index].str.contains(_CURRENCY) | (scale > 0)
        power = folded.map(_AFTER_MONEY).where(money, plain).dropna().astype(int)
        digits = worded[power.index].str.replace(r" ?[A-Za-z]+\.?", "", regex=True)
        bare[power.index] = digits.where(power == 0, digits + "e" + (power - scale).astype("str"))
    return texts.mask(dressed, bare)


@dataclass(frozen=True)
class Numerals:
    """A number column before its decimal mark is settled."""

    cells: Cells
    bare: pd.Series
    missing: pd.Series
    fits: dict[str, pd.Series]
    large: bool
    scale: int

    @classmethod
    def scan(cls, cells: Cells, column: Column | None = None, unit: str = "") -> Self:
        """Amounts such as 48 Cr are read in the scale that the header or `unit` names, if any."""
        scale = _scale_in(cells.header) or _scale_in(unit)
        bare, missing = _bare(cells.values, scale, column is not None), cells.missing
        if bare is not cells.values:  # as in "$ -"
            missing = missing | is_missing(bare) & ~cells.values.str.contains("[0-9]")
        fits = {name: ~missing & bare.str.fullmatch(form) for name, form in _PATTERNS.items()}
        return cls(cells, bare, missing, fits, bool(column and column.large), scale)

    @cached_property
    def evidence(self) -> str | None:
        """The convention that the values themselves show, if they show one."""
        only_point = int((self.fits["point"] & ~self.fits["comma"]).sum())
        only_comma = int((self.fits["comma"] & ~self.fits["point"]).sum())
        if self.cells.native_numbers or only_point >= max(only_comma, 1):
            return "point"
        return "comma" if only_comma or (self.large and self.marked(".").any()) else None

    @property
    def dots_look_like_thousands(self) -> bool:
        """No program writes the decimals 12.500 beside 950, and few write only 12.000, 7.500."""
        dotted = self.bare[self.marked(".")]
        undotted = self.fits["point"] & ~self.marked(".")
        if self.evidence or dotted.empty:
            return False
        if undotted.any():
            return bool(dotted.str.endswith("0").any())
        return len(dotted) >= _ENOUGH_TO_BE_ROUND and bool(dotted.str.endswith("00").all())

    def marked(self, marks: str) -> pd.Series:
        return self.bare.str.contains(f"[{marks}]") & (self.fits["point"] | self.fits["comma"])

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

    def checked(self, convention: str | None, column: Column) -> np.ndarray:
        """As `values`, but a cell that is neither missing nor fit for the column stops the run."""
        refuse, whole = self.cells.refuse, column.kind == "count"
        correct = "Correct it, or leave it blank if it is unknown."
        wrong = ~(self.missing | self.fits["point"] | self.fits["comma"])
        refuse(wrong, "is not a number", f"{correct} If it is garbled, set data.encoding.")
        if convention is not None:
            problem = f"does not fit a decimal {convention}, which the column is read with"
            remedy = "Write every number the same way, and check data.decimal if you set it."
            refuse(~(self.missing | self.fits[convention]), problem, remedy)
        elif not whole:
            remedy = "Set data.decimal to point or comma in the parameter file."
            refuse(self.marked(".,"), "could hold a decimal mark or a thousands mark", remedy)
        numbers = self.values(convention)
        refuse(np.isnan(numbers) & ~self.missing, "is too large", correct)
        if whole or not column.negative:
            refuse(numbers < 0, "is negative", correct)
        if whole:
            refuse(numbers % 1 > 0, "is not a whole count", "Correct it, or set data.decimal.")
        return numbers

    def refuse_other_units(self, alike: Sequence[Self]) -> None:
        """Stop at a second currency, or where 48 Cr stands beside 52 in an `alike` column."""
        if self.bare is (texts := self.cells.values):
            return
        signed = texts.str.contains(_SIGN)
        for sign in re.findall(_SIGN, texts.iloc[signed.argmax()]):
            other = signed & ~texts.str.contains(sign, regex=False)
            self.cells.refuse(other, f"is not in {sign} like the rest", "Convert to one currency.")
        scaled = self.bare.str.contains("e") & ~texts.str.contains("[0-9]e")
        for one in alike if scaled.any() and not self.scale else ():
            ours, theirs = (np.abs(n.values(n.evidence or "point")) for n in (self, one))
            plain = ~one.bare.str.contains("e") & (theirs > 0)
            if (_FAR_SMALLER * theirs[plain].max(initial=0) < ours[scaled & (ours > 0)]).all():
                problem = f"has no scale, unlike '{self.cells.first(scaled)[1]}'"
                one.cells.refuse(plain, problem, "Write it in every cell, or name it in a header.")
