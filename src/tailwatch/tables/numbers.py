"""Numbers as people type them."""

import re
import unicodedata
from collections.abc import Collection
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tailwatch.tables.headers import Column
from tailwatch.tables.sheet import MISSING, Cells, edited, matches

_SIGN = "[$€£¥₹₦₩₱]"
_CURRENCY = rf"(?:US|[RAC])?{_SIGN}|Rs\.?|INR|USD|EUR|GBP|BRL"
# The power of ten that a word after a number stands for.
_SCALES = {"thousand": 3, "kt": 3, "lakh": 5, "lac": 5, "crore": 7, "cr": 7}
_SCALES |= {"million": 6, "mn": 6, "mln": 6, "mio": 6, "billion": 9, "bn": 9}
_AFTER_MONEY = _SCALES | {"k": 3, "l": 5, "m": 6, "mm": 6, "b": 9}  # elsewhere, 12 m is metres
_UNITS = _SCALES | dict.fromkeys(("t", "mt", "ton", "tonne", "tn", "dwt", "mw"), 0)
_LETTERS = {"T": 0, "k": 3, "K": 3, "M": 6, "MM": 6, "B": 9}
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_GROUPED = "[1-9][0-9]{0,2}(?:G[0-9]{3})+|[1-9][0-9]?(?:G[0-9]{2})+G[0-9]{3}"
_NUMBER = f"[+-]?(?:(?:[0-9]+|{_GROUPED})(?:D[0-9]*)?|D[0-9]+){_EXPONENT}"  # D: the decimal mark
_PLAIN = f"[+-]?[0-9.,]*{_EXPONENT}"
_MAY_BE_AMOUNT = f"(?:[-+(−–]? ?(?:{_CURRENCY}))?[^A-Za-z:]+{_EXPONENT}[^0-9]*"
_FEWEST_ROUND = 3  # a judgement: values such as 12.000 that are more than a coincidence
_FAR_SMALLER = 100  # a judgement: 950 belongs beside 1.2K, but 52 does not beside 48 Cr
_LARGEST = 1e30  # the models compute in 32-bit floats


class Numerals:
    """A column's distinct values as read with a decimal `point`, and with a decimal `comma`.

    Amounts such as 48 Cr are read in the scale that the header or `unit` names, if any.
    `evidence` is the decimal mark that the values themselves show, if they show one.
    """

    def __init__(self, cells: Cells, column: Column | None = None, unit: str = "") -> None:
        self.cells, self.scale = cells, _scale_in(cells.header) or _scale_in(unit)
        if (dressed := ~cells.missing & ~matches(cells.values, _PLAIN)).any():
            dressed &= matches(cells.values, _MAY_BE_AMOUNT)
        self.bare = edited(cells.values, dressed, partial(_bare, self.scale, column is not None))
        self.missing = cells.missing | matches(self.bare, "") if dressed.any() else cells.missing
        self.point, self.comma = _floats(self.bare, ".", ","), _floats(self.bare, ",", ".")
        self.fits = ~np.isnan(self.point) | ~np.isnan(self.comma)
        self.dotted = np.abs(self.comma) > np.abs(self.point)  # 1.234, which fits both
        self.ambiguous = self.dotted | (np.abs(self.comma) < np.abs(self.point))
        only_point, only_comma = (np.isnan(n[self.fits]).sum() for n in (self.comma, self.point))
        self.evidence: str | None = None
        if cells.native_numbers or only_point >= max(only_comma, 1):
            self.evidence = "point"
        elif only_comma or (column and column.large and self.dotted.any()):
            self.evidence = "comma"

    def values(self, mark: str | None) -> np.ndarray:
        """One number per distinct value; missing where it is not one. None: marks are thousands."""
        with_comma = mark == "comma" if mark else self.dotted
        numbers = np.where(with_comma, self.comma, self.point)
        return np.where(np.abs(numbers) > _LARGEST, np.nan, numbers + 0.0)  # -0 becomes 0

    def checked(self, mark: str | None, column: Column) -> np.ndarray:
        """As `values`, but a cell that is neither missing nor fit for the column stops the run."""
        refuse, whole, numbers = self.cells.refuse, column.kind == "count", self.values(mark)
        correct = "Correct it, or leave it blank if it is unknown."
        remedy = f"{correct} If it is garbled, set data.encoding."
        refuse(~self.missing & ~self.fits, "is not a number", remedy)
        refuse(np.fmin(np.abs(self.point), np.abs(self.comma)) > _LARGEST, "is too large", correct)
        problem = f"does not fit a decimal {mark}, which the column is read with"
        remedy = "Write every number the same way, and check data.decimal if you set it."
        refuse(np.isnan(numbers) & ~self.missing, problem, remedy)
        if not (mark or whole):
            remedy = "Set data.decimal to point or comma in the parameter file."
            refuse(self.ambiguous, "could hold a decimal mark or a thousands mark", remedy)
        if whole or not column.negative:
            refuse(numbers < 0, "is negative", correct)
        if whole:
            refuse(numbers % 1 > 0, "is not a whole count", "Correct it, or set data.decimal.")
        return numbers

    def refuse_other_units(self, alike: Collection["Numerals"]) -> None:
        """Stop at a second currency, or where 48 Cr stands beside 52 in an `alike` column."""
        if self.bare is (texts := self.cells.values):
            return
        signed = matches(texts, f".*{_SIGN}.*")
        for sign in re.findall(_SIGN, texts[signed.argmax()]):
            other = signed & ~matches(texts, f".*[{sign}].*")
            self.cells.refuse(other, f"is not in {sign} like the rest", "Convert to one currency.")
        scaled = self.fits & matches(self.bare, ".*e.*") & ~matches(texts, ".*[0-9]e.*")
        for one in alike if scaled.any() and not self.scale else ():
            ours, theirs = (np.abs(n.values(n.evidence or "point")) for n in (self, one))
            plain = ~matches(one.bare, ".*e.*") & (theirs > 0)
            if (_FAR_SMALLER * theirs[plain].max(initial=0) < ours[scaled & (ours > 0)]).all():
                problem = f"has no scale, unlike {self.cells.example(scaled)}"
                one.cells.refuse(plain, problem, "Write it in every cell, or name it in a header.")


def decimal_mark(columns: Collection[Numerals], delimiter: str | None) -> str | None:
    """The mark that a file's columns agree on, or else a point where nothing speaks against it."""
    if shown := {one.evidence for one in columns} - {None}:
        return shown.pop() if len(shown) == 1 else None
    for one in columns:
        # No program writes the decimals 12.500 beside 950, and few write only 12.000 and 7.500.
        digits, mixed = one.comma[one.dotted], (one.fits & ~one.dotted).any()
        is_round = len(digits) >= _FEWEST_ROUND and (digits % 100 == 0).all()
        if is_round or (mixed and (digits % 10 == 0).any()):
            return None
    return None if delimiter == ";" else "point"


def _floats(texts: pd.Series, mark: str, group: str) -> np.ndarray:
    """The numbers written with this decimal mark and this thousands mark; NaN for other texts."""
    fits = matches(texts, _NUMBER.replace("D", f"[{mark}]").replace("G", f"[{group}]"))
    digits = pc.replace_substring(pc.if_else(fits, pa.array(texts), "nan"), group, "")
    return np.asarray(pc.replace_substring(digits, mark, ".").cast(pa.float64()))


def _scale_in(text: str) -> int:
    """The power of ten that a header or a unit names.

    >>> _scale_in("Cost (Rs crore)"), _scale_in("£m"), _scale_in("Depth (m)")
    (7, 6, 0)
    """
    pattern = rf"(?:(?:{_CURRENCY}) ?([klmb]|mm)|(?<![a-z])({'|'.join(_SCALES)})s?)(?![a-z])"
    found = re.search(pattern, text, re.IGNORECASE)
    return _AFTER_MONEY[(found[1] or found[2]).lower()] if found else 0


def _bare(scale: int, defined: bool, text: str) -> str:
    """The digits, marks and sign, in units of 10 ** scale: $4.8M is 4.8e6, and "$ -" is nothing.

    12B could be a berth, so it is a number only in a column that a study has `defined` as one.
    """
    bare = re.sub("[−–]", "-", unicodedata.normalize("NFKC", text))
    bare = re.sub(rf"^([-+(]?) ?(?:{_CURRENCY}) ?| ?(?:{_CURRENCY}|%|/-|M/T)$", r"\1", bare)
    bare = re.sub("[ '’](?=[0-9]{3})", "", bare)
    bare = re.sub(r"^\((.+)\)$|^([0-9.,]+)-$", r"-\1\2", bare)
    if not (worded := re.fullmatch(r"([-+0-9.,]+) ?([A-Za-z]+)\.?", bare)):
        return "" if re.fullmatch(MISSING, bare) else bare
    digits, word = worded.groups()
    singular = re.sub("(?<=..)s$", "", word.lower())
    if scale or re.search(_CURRENCY, text):
        power = _AFTER_MONEY.get(singular)
    elif word in _LETTERS or word == "Mt":  # megatonnes are not tonnes
        power = _LETTERS.get(word) if defined else None
    else:
        power = _UNITS.get(singular)
    if power is None:
        return bare
    return f"{digits}e{power - scale}" if power else digits
