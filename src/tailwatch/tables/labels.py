"""Ids, names and categories: text that stays text."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal

import numpy as np
import pandas as pd

from tailwatch.tables.headers import Kind
from tailwatch.tables.sheet import MISSING, NO_LABEL, Cells, edited, matches

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
_ASCII = "(?:[!-~]+(?: [!-~]+)*)?"  # single-spaced
_LETTER = r"[^\W\d]"
_ABBREVIATION = re.compile(rf"(?<={_LETTER})(?:\.(?![\d.])|'(?={_LETTER}))")  # L.L.C., Miller's
_SEPARATOR = re.compile(rf",(?!\d)|(?<={_LETTER}) ?- ?(?={_LETTER})")
_SCIENTIFIC = r"[1-9](?:[.,][0-9]+)?[Ee]\+[0-9]{2}"


def parse_labels(cells: Cells, kind: Kind, known: Collection[str] = ()) -> pd.Categorical:
    """A column's text, with categories in an order that rows cannot change.

    Ids and categories take the spellings that are `known` for them.
    """
    spellings = pd.concat([_tidy(one.values, kind) for one in cells.files], ignore_index=True)
    keys = _keys(spellings, kind)
    numbers, names = pd.factorize(keys.mask(keys == ""), sort=True)
    if keys is not spellings:
        names = _usual(cells, spellings, numbers)
    if len(known):
        texts = pd.Series([*known, *names], dtype="str")
        names = texts.groupby(_keys(texts, kind)).transform("first")[len(known) :].array
    codes = cells.per_row(numbers.astype(np.min_scalar_type(-len(numbers) - 1)))
    return pd.Categorical.from_codes(codes, names, validate=False)


def is_rounded_id(texts: pd.Series) -> np.ndarray:
    """Long ids as a spreadsheet shows them, with the digits that told them apart cut off."""
    return matches(edited(texts, matches(texts, _SCIENTIFIC), _in_full), _SCIENTIFIC)


def _in_full(text: str) -> str:
    """A code in scientific notation that has lost nothing: 6.00001e+05, or R's 1e+05."""
    mantissa, exponent = text.lower().split("e+")
    whole = len(mantissa) - 2 >= int(exponent) or ("e" in text and len(mantissa) <= 3)
    return f"{Decimal(text).normalize():f}" if whole and "," not in text else text


def _keys(spellings: pd.Series, kind: Kind) -> pd.Series:
    """What the spellings of one id or category have in common."""
    if kind == "category":
        return edited(spellings, ~matches(spellings, "[0-9A-Za-z ]*"), _category_key).str.lower()
    keys = spellings.str.lower().str.replace(" ", "")
    if kind != "id" or keys.nunique() == spellings.nunique():
        return spellings
    # P022, p022 and P 022 are one id. But aBc and aBC are two: such keys count on their case.
    regular = spellings.str.isupper() | spellings.str.islower() | spellings.str.istitle()
    irregular = spellings.str.replace(" ", "").mask(regular).groupby(keys).transform("nunique")
    return spellings if (irregular > 1).any() else keys


def _tidy(values: pd.Series, kind: Kind) -> pd.Series:
    tidy = edited(values, matches(values, MISSING if kind == "pincode" else NO_LABEL), lambda _: "")
    tidy = edited(tidy, ~matches(tidy, _ASCII), _printable)
    if kind in ("id", "pincode"):
        tidy = edited(tidy, matches(tidy, _SCIENTIFIC), _in_full)
    if kind == "pincode":
        return edited(tidy, ~matches(tidy, "[0-9]*"), _pincode)
    if kind == "id":
        tidy = edited(tidy, matches(tidy, _SCIENTIFIC), lambda _: "")
    # Whole codes get exported as numbers: 110001.0 when one is blank, or 2,242.
    for form in (r"[0-9]*|[0-9]+\.0", "0?|[1-9][0-9]{0,2}(?:[, ][0-9]{3})*"):
        if kind != "text" and matches(tidy, form).all():
            tidy = tidy.str.replace(r"\.0$|[, ]", "", regex=True)
    return tidy


def _pincode(text: str) -> str:
    """600 001, 600.001, 6,00,001 and 600001.0 are all 600001."""
    joined = re.sub("^([0-9]{3})[ .]([0-9]{3})", r"\1\2", unicodedata.normalize("NFKC", text))
    return re.sub(r"^([0-9]+)\.0+$", r"\1", joined.replace(",", ""))


def _printable(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def _category_key(text: str) -> str:
    """A name without case or punctuation. Signs and numbers stay: A+ is not A-, nor 1.5 15."""
    folded = unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY)
    words = _SEPARATOR.sub(" ", _ABBREVIATION.sub("", folded)).replace("&", " & ").split()
    return " ".join(words) or text


def _usual(cells: Cells, spellings: pd.Series, numbers: np.ndarray) -> pd.Index:
    """Each category's commonest spelling; in a tie, Power before POWER before power."""
    table = pd.DataFrame({"number": numbers, "text": spellings})[numbers >= 0]
    if table["number"].duplicated().any():
        table["uses"] = cells.uses[numbers >= 0]
        table = table.groupby(["number", "text"], as_index=False).sum()
        table["one_case"] = table["text"].str.isupper() | table["text"].str.islower()
        table = table.sort_values(["uses", "one_case", "text"], ascending=[False, True, True])
    return pd.Index(table.drop_duplicates("number").sort_values("number")["text"].array)
