"""Logs that name the cargo in a column, or that give a call a row for each product."""

import re
import unicodedata
from collections import Counter
from difflib import get_close_matches

import numpy as np
import pandas as pd

from tailwatch.cargo.load.calls import (
    OTHER_CARGO,
    SEPARATORS,
    cargo_columns,
    in_order,
    labels,
    tonnes,
)
from tailwatch.cargo.params import TARGETS
from tailwatch.tables.headers import fold

FEWEST_OF_A_TYPE = 3  # calls; a rarer name may be a misspelling, and is pooled if not
MOST_TYPES = 20
_MOST_SPELLINGS = 200
_SPELT_ALIKE = 0.88
_RARER = 10  # a misspelling repeated by habit is still this much rarer than the right name
_BETWEEN_PRODUCTS = re.compile("[/+;]")


def respelt(names: pd.Series, log: pd.Series) -> pd.Series:
    """Each cargo as its sorted products, spelt as the `log` usually spells them."""
    written: Counter[str] = Counter()
    for name, calls in log.value_counts().items():
        written.update(dict.fromkeys(_products(str(name)), calls))
    uses: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for product in sorted(written, key=lambda product: (-written[product], product)):
        uses[_key(product)] += written[product]
        spelling.setdefault(_key(product), product)
    common = [key for key, n in uses.most_common(_MOST_SPELLINGS) if n >= FEWEST_OF_A_TYPE]

    def spelt(product: str) -> str:
        key = _key(product)
        least = _RARER * uses[key] if uses[key] >= FEWEST_OF_A_TYPE else 0
        rivals = [other for other in common if uses[other] > least and _may_be_slip(key, other)]
        [meant] = get_close_matches(key, rivals, 1, _SPELT_ALIKE) or [key]
        return spelling.get(meant, product)

    tidy = {
        name: SEPARATORS["cargo"].join(sorted(set(map(spelt, _products(name))))) or None
        for name in names.dropna().unique()
    }
    return names.astype("str").map(tidy).astype("str").astype("category")


def by_named_type(rows: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The rows with a column of tonnes for each common cargo, and those columns' names."""
    moved = {target: tonnes(rows, target) for target in TARGETS if cargo_columns(rows, target)}
    name, weight = rows["cargo"].astype("str"), pd.DataFrame(moved).sum(axis=1)
    sizes = weight[weight > 0].groupby(name).agg(["size", "sum"])
    common = sizes[sizes["size"] >= FEWEST_OF_A_TYPE].nlargest(MOST_TYPES, "sum").index
    types = list(dict.fromkeys([*common, OTHER_CARGO]))
    kind = name.where(name.isin(types), OTHER_CARGO)
    columns, names = {}, {}
    for target, amounts in moved.items():
        for slot, cargo in enumerate(types, start=1):
            if (part := amounts.where(kind == cargo, 0)).any() or slot == 1:
                columns[f"{target}{slot}"], names[f"{target}{slot}"] = part, cargo
    return rows.drop(columns=cargo_columns(rows)).assign(**columns), names


def call_of(rows: pd.DataFrame) -> pd.Series:
    """For each row, the first row of the call that it belongs to."""
    own, vessel = rows.index.to_series(), labels(rows, "vesselid")
    if "cargo" in rows:
        vessel = vessel.mask(vessel == "", labels(rows, "vesseldwt"))
    keys = [rows["eta"], vessel.mask(vessel == "")]
    first = own.groupby(keys).transform("min").fillna(own).astype(int)
    if "cargo" in rows:
        return first
    # With no name to go by, rows are one call's products only if each fills other columns.
    filled = rows[cargo_columns(rows)] > 0
    shared = (filled.groupby(first).transform("sum") > 1).any(axis=1)
    return first.where(filled.any(axis=1).groupby(first).transform("all") & ~shared, own)


def joined(rows: pd.DataFrame, call: pd.Series, lists: dict[str, str]) -> pd.DataFrame:
    """A row for each `call`, with its tonnes added and the names in `lists` put together."""
    several = call.duplicated(keep=False)
    if not several.any():
        return rows
    parts = rows[several]
    groups = (in_order(parts) if "eta" in parts else parts).groupby(call)
    how = {"ata": "min", "atd": "max"} | dict.fromkeys(cargo_columns(rows), "sum")
    calls = groups.agg({name: how.get(name, "first") for name in rows})
    for name in rows.columns.intersection(list(lists)):
        calls[name] = _listed(parts[name], call, lists[name])
    whole = pd.concat([rows[~several], calls]).sort_index().rename_axis("row")
    return whole.astype(dict.fromkeys(rows.select_dtypes("category"), "category"))


def _listed(names: pd.Series, call: pd.Series, separator: str) -> pd.Series:
    found: dict[int, set[str]] = {}
    given = names.dropna()
    for row, text in zip(call[given.index], np.asarray(given), strict=True):
        found.setdefault(row, set()).update(text.split(separator))
    return pd.Series(
        {row: separator.join(sorted(each)) for row, each in found.items()}, dtype="str"
    )


def _products(name: str) -> list[str]:
    return [product for part in _BETWEEN_PRODUCTS.split(name) if (product := part.strip())]


def _key(product: str) -> str:
    letters = unicodedata.normalize("NFKD", product)
    return fold(re.sub("[\u0300-\u036f]", "", letters))


def _may_be_slip(key: str, other: str) -> bool:
    """Ethanol is not methanol, nor diesel S10 diesel S50."""
    return key[:1] == other[:1] and re.findall(r"\d+", key) == re.findall(r"\d+", other)
