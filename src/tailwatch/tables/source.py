"""What was read from each file or sheet, and the sentences that say so."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tailwatch.common import fmt
from tailwatch.tables.grid import Origin

_MOST_NAMES = 12


@dataclass(frozen=True)
class Source:
    """A file or sheet: the row number in it of each row read, and the headers used and ignored."""

    name: str
    origin: Origin
    lines: np.ndarray
    used: dict[str, list[str]]
    ignored: list[str]


def describe_sources(sources: Sequence[Source]) -> list[str]:
    origins = [source.origin for source in sources]
    lists: dict[str, Iterable[str]] = {
        "Sheets read": (origin.sheet for origin in origins if origin.sheet),
        "Sheets not read": (name for origin in origins for name in origin.unread_sheets),
        "Text encoding": (_encoding_name(origin.encoding) for origin in origins if origin.encoding),
        "Dated by name or title": (
            f"{s.name} ({s.origin.month})" for s in sources if s.origin.month
        ),
    }
    for column in dict.fromkeys(name for source in sources for name in source.used):
        lists[f"No column {column}, so its values are unknown, in"] = [
            source.name for source in sources if column not in source.used
        ]
    named = {label: list(dict.fromkeys(names)) for label, names in lists.items()}
    return [
        f"{label}: {fmt.listing(names, most=_MOST_NAMES)}."
        for label, names in named.items()
        if names
    ]


def _encoding_name(codec: str) -> str:
    return re.sub(r"^CP(?=125)", "Windows-", codec.removesuffix("-sig").upper())
