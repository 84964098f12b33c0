"""The page's words for units, groups and measures, from the user's own headers."""

import re

from tailwatch.anomalies.layout import Layout
from tailwatch.anomalies.params import Period, Weights
from tailwatch.tables import Table

# A measure cannot share its name with one of the result's own columns.
_TAKEN = {"risk", "level", "rise", "reason", "plant", "kind", "size", *Weights.model_fields}


def layout(table: Table, measures: list[str], period: Period) -> Layout:
    names = [f"{name} count" if name in _TAKEN else name for name in measures or ["events"]]
    used = table.sources[0].used
    words = {name: name.replace("_", " ") for name in names}
    words |= {name: noun(used[name][0]) or name for name in ("unit", "group") if name in used}
    words |= {f"{name}s": plural(words.get(name, name)) for name in ("unit", "group")}
    return Layout({name: [name] for name in names}, period=period, words=words)


def noun(header: str) -> str:
    """What a column names; empty if that is not plain.

    >>> noun("Branch_ID"), noun("StoreName"), noun("ATM no."), noun("id"), noun("c17")
    ('branch', 'store', 'ATM', '', '')
    """
    parts = re.split(r"[\s_.-]+|(?<=[a-z])(?=[A-Z])", header)
    parts = [p for p in parts if p.lower() not in ("", "id", "name", "code", "no", "number", "key")]
    text = " ".join(part if part.isupper() and len(part) <= 3 else part.lower() for part in parts)
    return text if re.fullmatch("[A-Za-z ]{3,24}", text) else ""


def plural(word: str) -> str:
    """
    >>> [plural(word) for word in ("branch", "county", "bay", "state", "stores")]
    ['branches', 'counties', 'bays', 'states', 'stores']
    """
    if re.search("(ss|us|x|ch|sh)$", word):
        return f"{word}es"
    return re.sub("(?<=[^aeiou])y$", "ie", word).removesuffix("s") + "s"
