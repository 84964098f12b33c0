"""Ids, names and categories: text that stays text."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.tables.grid import Cells
from tailwatch.tables.headers import Kind
from tailwatch.tables.numbers import is_missing

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")


def parse_labels(files: Sequence[Cells], kind: Kind) -> pd.Categorical:
    """One column's text from every file, with categories in an order that rows cannot change."""
    spellings = pd.concat([_tidy(cells.values, kind) for cells in files], ignore_index=True)
    keys = spellings.map(_category_key) if kind == "category" else spellings
    numbers, _ = pd.factorize(keys.mask(keys == ""), sort=True)
    uses = np.concatenate([np.bincount(c.codes, minlength=len(c.values)) for c in files])
    starts = np.cumsum([0, *(len(cells.values) for cells in files)])
    small = numbers.astype(np.min_scalar_type(-len(numbers) - 1))
    codes = np.concatenate(
        [small[start:][c.codes] for start, c in zip(starts, files, strict=False)]
    )
    return pd.Categorical.from_codes(codes, _usual(spellings, numbers, uses), validate=False)


def _tidy(values: pd.Series, kind: Kind) -> pd.Series:
    tidy = values.map(_printable).astype("str")
    if kind == "pincode":
        tidy = tidy.mask(is_missing(tidy), "").str.normalize("NFKC")
        tidy = tidy.str.replace("[ ,]", "", regex=True)
    # One blank makes pandas and spreadsheets export whole codes as 110001.0.
    if kind == "pincode" or (kind != "text" and _exported_as_floats(tidy)):
        tidy = tidy.str.replace(r"^([0-9]+)\.0+$", r"\1", regex=True)
    return tidy


def _exported_as_floats(texts: pd.Series) -> bool:
    return bool(texts.str.fullmatch(r"(?:[0-9]+(?:\.0)?)?").all())


def _printable(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def _category_key(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY)


def _usual(spellings: pd.Series, numbers: np.ndarray, uses: np.ndarray) -> pd.Index:
    """Each category's commonest spelling; in a tie, Power before POWER before power."""
    table = pd.DataFrame({"number": numbers, "text": spellings, "uses": uses})[numbers >= 0]
    if table["number"].duplicated().any():
        table = table.groupby(["number", "text"], as_index=False)["uses"].sum()
        table["one_case"] = table["text"].str.isupper() | table["text"].str.islower()
        table = table.sort_values(["uses", "one_case", "text"], ascending=[False, True, True])
    return pd.Index(
        table.drop_duplicates("number").sort_values("number")["text"], name=None
    ).rename(None)
