"""The imbalanced study's charts, each titled with what it shows."""

import pandas as pd

from tailwatch.common import fmt
from tailwatch.imbalanced import LeaningRegressor
from tailwatch.report import Chart, draw

_CHANCE_BANDS = {0.05: "Under 5%", 0.2: "5% to 20%", 0.5: "20% to 50%", 2: "50% or more"}


def choice(model: LeaningRegressor) -> Chart:
    """The errors, in the model's own cross-validation, on which it chose to lean or not."""
    rows, gain = model.validated_, model.gain_
    names = {"mean": "The average", "expected": "Blend", "leaned": "Blend, leaning"}
    names["leaned" if gain.helps else "expected"] += " (used)"
    squared = rows[list(names)].sub(rows["actual"], axis="index") ** 2
    errors = pd.DataFrame({"All rows": squared.mean(), "Rare rows": squared[rows["rare"]].mean()})
    errors = errors**0.5
    errors.loc["Best constant added"] = errors.loc["leaned"] / [1, gain.over_shift.value]
    errors = errors.dropna(subset="Rare rows") if gain.rare_units else errors[["All rows"]][:2]
    beats = "clearly beats" if gain.helps else "is not shown to beat"
    title = f"On rare rows, leaning {beats} adding one constant to all rows"
    if not (gain.skilful and gain.rare_units):
        title = f"The blend {'clearly beats' if gain.skilful else beats} guessing the average"
    values = errors.rename(index=names).rename_axis("Model")
    return draw.bars(values, f"{title} (typical miss)")


def chances(rows: pd.DataFrame) -> Chart:
    edges, labels = [0, *_CHANCE_BANDS], list(_CHANCE_BANDS.values())
    bands = pd.cut(rows["rare_chance"], edges, right=False, labels=labels)
    counts = bands.value_counts(sort=False).rename("Rows").rename_axis("Chance of a rare value")
    title = f"The {fmt.plural(len(rows), 'row')}, by the chance of a rare value"
    return draw.bars(counts.to_frame(), title, fmt.count)
