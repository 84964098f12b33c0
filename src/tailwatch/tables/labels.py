"""Ids, names and categories: text that stays text."""

import re
import unicodedata
from collections.abc import Callable, Collection
from decimal import Decimal

import numpy as np
import pandas as pd

from tailwatch.tables.headers import Kind
from tailwatch.tables.sheet import Stack, is_missing, is_no_label

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
_ASCII = "(?:[!-~]+(?: [!-~]+)*)?"  # single-spaced
_LETTER = r"[^\W\d]"
_ABBREVIATION = re.compile(rf"(?<={_LETTER})(?:\.(?![\d.])|'(?={_LETTER}))")  # L.L.C., Miller's
_SEPARATOR = re.compile(rf",(?!\d)|(?<={_LETTER}) ?- ?(?={_LETTER})")


def parse_labels(cells: Stack, kind: Kind) -> pd.Categorical:
    """One column's text from every file, with categories in an order that rows cannot change."""
    spellings = pd.concat([_tidy(one.values, kind) for one in cells.files], ignore_index=True)
    keys = _id_keys(spellings) if kind == "id" else spellings
    if kind == "category":
        keys = _mended(spellings, _category_key, "[0-9A-Za-z ]*").str.lower()
    numbers, distinct = pd.factorize(keys.mask(keys == ""), sort=True)
    categories = _usual(cells, spellings, numbers) if keys is not spellings else distinct
    codes = cells.per_row(numbers.astype(np.min_scalar_type(-len(numbers) - 1)))
    return pd.Categorical.from_codes(codes, categories, validate=False)


def spelt_like(labels: pd.Categorical, known: Collection[str], kind: Kind) -> pd.Categorical:
    """Ids or categories under the spellings that are known for them."""
    if kind not in ("id", "category") or not len(known):
        return labels
    texts = pd.Series([*known, *labels.categories], dtype="str")
    keys = _id_keys(texts) if kind == "id" else texts.map(_category_key)
    return labels.rename_categories(texts.groupby(keys).transform("first")[len(known) :].array)


def is_rounded_id(texts: pd.Series) -> pd.Series:
    """Long ids as a spreadsheet shows them, with the digits that told them apart cut off."""
    return _in_full(texts).str.fullmatch(r"[1-9](?:[.,][0-9]{1,9})?[Ee]\+[0-9]{2}")


def _in_full(texts: pd.Series) -> pd.Series:
    """Codes in scientific notation that has lost nothing: 6.00001e+05, or R's 1e+05."""

    def digits(text: str) -> str:
        mantissa, exponent = text.lower().split("e+")
        whole = len(mantissa) - 2 >= int(exponent) or ("e" in text and len(mantissa) <= 3)
        return f"{Decimal(text).normalize():f}" if whole else text

    short = texts.str.fullmatch(r"[1-9](?:\.[0-9]+)?[Ee]\+[0-9]{2}")
    return texts.mask(short, texts[short].map(digits).astype("str")) if short.any() else texts


def _id_keys(spellings: pd.Series) -> pd.Series:
    """P022, p022 and P 022 are one id. But aBc and aBC are two: such keys count on their case."""
    keys = spellings.str.lower().str.replace(" ", "")
    if keys.nunique() == spellings.nunique():
        return spellings
    regular = spellings.str.isupper() | spellings.str.islower() | spellings.str.istitle()
    irregular = spellings.str.replace(" ", "").mask(regular).groupby(keys).transform("nunique")
    return spellings if (irregular > 1).any() else keys


def _tidy(values: pd.Series, kind: Kind) -> pd.Series:
    tidy = _mended(values.mask(is_no_label(values), ""), _printable)
    if kind == "id":
        tidy = _in_full(tidy).mask(is_rounded_id(tidy), "")
    if kind == "pincode":
        tidy = _mended(_in_full(tidy).mask(is_missing(tidy), ""), _folded)
        tidy = tidy.str.replace("^([0-9]{3})[ ,.]([0-9]{3})", r"\1\2", regex=True)
        tidy = tidy.str.replace(",", "")
    if kind == "text":
        return tidy
    # Whole codes get exported as numbers: 110001.0 when one is blank, or 2,242.
    if kind == "pincode" or tidy.str.fullmatch(r"(?:[0-9]+(?:\.0)?)?").all():
        return tidy.str.replace(r"^([0-9]+)\.0+$", r"\1", regex=True)
    if tidy.str.fullmatch("(?:0|[1-9][0-9]{0,2}(?:[, ][0-9]{3})*)?").all():
        return tidy.str.replace("[, ]", "", regex=True)
    return tidy


def _mended(texts: pd.Series, mend: Callable[[str], str], usual: str = _ASCII) -> pd.Series:
    """Run Python on just the texts that need it."""
    unusual = ~texts.str.fullmatch(usual)
    return texts.mask(unusual, texts[unusual].map(mend).astype("str")) if unusual.any() else texts


def _printable(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def _category_key(text: str) -> str:
    """A name without case or punctuation. Signs and numbers stay: A+ is not A-, nor 1.5 15."""
    words = _SEPARATOR.sub(" ", _ABBREVIATION.sub("", _folded(text))).replace("&", " & ").split()
    return " ".join(words) or text


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY)


def _usual(cells: Stack, spellings: pd.Series, numbers: np.ndarray) -> pd.Index:
    """Each category's commonest spelling; in a tie, Power before POWER before power."""
    table = pd.DataFrame({"number": numbers, "text": spellings})[numbers >= 0]
    if table.drop_duplicates()["number"].duplicated().any():
        table["uses"] = cells.uses[numbers >= 0]
        table = table.groupby(["number", "text"], as_index=False).sum()
        table["one_case"] = table["text"].str.isupper() | table["text"].str.islower()
        table = table.sort_values(["uses", "one_case", "text"], ascending=[False, True, True])
    return pd.Index(table.drop_duplicates("number").sort_values("number")["text"].array)
