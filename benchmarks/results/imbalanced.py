"""The imbalanced study on each table, and the geometric means over them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailwatch import Imbalanced
from tailwatch.balancing.evaluate import estimate
from tailwatch.balancing.figures import label
from tailwatch.balancing.models import TREATMENTS
from tailwatch.balancing.params import Params
from tailwatch.common import fmt

RATIOS = {
    "Rare rows, to the naive rule": ("rare_rmse", "over_naive"),
    "Rare rows, to the best constant": ("rare_rmse", "over_shift"),
    "Rare rows, to plain": ("rare_rmse", "ratio"),
    "All rows, to plain": ("rmse", "ratio"),
}


def tables(params: dict[str, Params]) -> Iterator[pd.DataFrame]:
    tested = {name: Imbalanced(given).fit().evaluate() for name, given in params.items()}
    rows = []
    for name, evidence in tested.items():
        verdict, held = evidence.study.verdict_, evidence.coverage["held"]
        ratios = {
            heading: fmt.interval(**vars(estimate(verdict.scores, "recommended", *ratio)))
            for heading, ratio in RATIOS.items()
            if "constant" not in heading
        }
        rows.append(
            {
                "Table": name,
                "Rows": fmt.count(len(verdict.rows)),
                "Rare": verdict.rows["rare"].sum(),
            }
            | ratios
            | {"Ranges held": fmt.percent(held[0]), "In the top tenth": fmt.percent(held[1])}
            | {"Answer": verdict.answer}
        )
    yield pd.DataFrame(rows)

    def mean(method: str, ratio: tuple[str, str]) -> str:
        values = [estimate(evidence.scores, method, *ratio).value for evidence in tested.values()]
        return fmt.number(np.exp(np.nanmean(np.log(values))), 3)

    yield pd.DataFrame(
        {"Method": label(method)} | {heading: mean(method, r) for heading, r in RATIOS.items()}
        for method in ("recommended", "naive", *TREATMENTS, "expected")
    )
