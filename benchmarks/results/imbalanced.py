"""The imbalanced study on each table, and the geometric means over them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailwatch import Imbalanced
from tailwatch.balancing.findings import METHOD_NAMES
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
        backtest, scores = evidence.backtest, evidence.scores

        def both(figures: pd.Series) -> str:
            return f"{figures['recommended']:.2f}; {figures['leaned']:.2f}"

        on_rare = scores.query("metric == 'rare_rmse'").set_index("method")
        rows.append(
            {
                "Table": name,
                "Rows": fmt.count(len(backtest)),
                "Rare": backtest["rare"].sum(),
                "Answer": evidence.study.answer_,
                "Folds that leaned": backtest.query("chosen == 'leaned'")["fold"].nunique(),
                "Total, to the actual": both(
                    backtest[on_rare.index].sum() / backtest["actual"].sum()
                ),
                "Rare rows, to plain": both(on_rare["ratio"]),
                "All rows, to plain": both(
                    scores.query("metric == 'rmse'").set_index("method")["ratio"]
                ),
                "Leaning, to the best constant": fmt.interval(
                    *on_rare.loc["leaned"].filter(like="over_shift")
                ),
                "Ranges held": fmt.percent(evidence.coverage["held"][0]),
            }
        )
    yield pd.DataFrame(rows)

    def mean(method: str, ratio: tuple[str, str]) -> str:
        metric, column = ratio
        scores = pd.concat(evidence.scores for evidence in tested.values())
        values = scores[column][(scores["method"] == method) & (scores["metric"] == metric)]
        return fmt.number(np.exp(np.nanmean(np.log(values))), 3)

    yield pd.DataFrame(
        {"Method": name} | {heading: mean(method, ratio) for heading, ratio in RATIOS.items()}
        for method, name in METHOD_NAMES.items()
        if method not in ("plain", "mean")
    )
