"""The kind of a column that no study defines, judged from what its cells hold."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.tables.dates import looks_like_dates
from tailwatch.tables.grid import Cells
from tailwatch.tables.headers import Kind
from tailwatch.tables.numbers import looks_numeric

_MOSTLY = 0.8
_STRAY = 0.02
_FEW_NUMBERS = 20
_FEW_WORDS = 5
_PADDED_CODES = 0.05
_SERIAL_DIGITS = 7
_SERIAL_HEADER = re.compile(
    r"(?<![a-z])(id|no|nr|number|code|ref|imo|mmsi|account|tel|fax|mobile)\b|phone", re.IGNORECASE
)


def infer(files: Sequence[Cells]) -> Kind:
    """Numbers, times or categories, whichever loses least."""
    texts = pd.concat([cells.values for cells in files], ignore_index=True)
    uses = np.concatenate([cells.uses for cells in files])
    filled = ~np.concatenate([cells.missing for cells in files])
    texts, uses = texts[filled], uses[filled]
    numeric = looks_numeric(texts).to_numpy()
    if texts.empty:
        return "number"
    if looks_like_dates(texts):
        return "time"
    if not numeric.any() or _are_codes(
        texts[numeric], uses[numeric], files[0].header, numeric.all()
    ):
        return "category"
    words = uses[~numeric].sum() / uses.sum()
    if texts[numeric].nunique() <= _FEW_NUMBERS:  # 1, 2, 3, 4 and 5+ are all kept as categories
        return "number" if words <= _STRAY else "category"
    few_words = texts[~numeric].nunique() <= _FEW_WORDS
    return "number" if few_words or words <= 1 - _MOSTLY else "category"


def _are_codes(numbers: pd.Series, uses: np.ndarray, header: str, all_numeric: bool) -> bool:
    """Digits that name a thing and measure nothing, such as 007 or a phone number."""
    if not numbers.str.fullmatch(r"\+?[0-9]+").all():
        return False
    padded = numbers.str.fullmatch(r"[0+][0-9]+").to_numpy()
    if padded.sum() > 1 and uses[padded].sum() >= _PADDED_CODES * uses.sum():
        return True
    widths = numbers.str.len()
    if not _SERIAL_DIGITS <= widths.min() == widths.max() or len(numbers) < _MOSTLY * uses.sum():
        return False
    same_prefix = numbers.str[:3].nunique() == 1
    return same_prefix or not all_numeric or bool(_SERIAL_HEADER.search(header))
