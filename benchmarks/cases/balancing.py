"""The imbalanced study's `fit` and `predict` beside untuned LightGBM, in CPU seconds."""

from functools import partial
from pathlib import Path
from time import process_time
from timeit import repeat

from benchmarks.cases.imbalanced import REAL, write_split
from benchmarks.harness import Case, Peer


def write_repairs(folder: Path, rows: int) -> None:
    """Simulated repairs, and a third as many to test on."""
    from tailwatch.balancing.simulate import TARGET, repairs
    from tailwatch.imbalanced import beyond_fences

    table, test = (
        repairs(size, seed).drop(columns="Job").rename(columns={TARGET: "y"})
        for seed, size in enumerate([rows, rows // 3])
    )
    table.to_csv(folder / "table.csv", index=False)
    test.assign(rare=beyond_fences(test["y"])).to_csv(folder / "test.csv", index=False)


def fit_and_predict(folder: Path) -> float:
    """From frames in memory, as for the peer. The best of three runs leaves imports out."""
    import pandas as pd

    from tailwatch import Imbalanced

    table, test = (pd.read_csv(folder / f"{name}.csv") for name in ("table", "test"))
    new, predicted = test.drop(columns=["y", "rare"]), []

    def run() -> None:
        predicted.append(Imbalanced(target="y").fit(table).predict(new))

    seconds = min(repeat(run, timer=process_time, repeat=3, number=1))
    predicted[0].assign(seconds=seconds).to_csv(folder / "ours.csv", index=False)
    return seconds


LIGHTGBM = (Peer("untuned LightGBM", script="lightgbm_untuned.py"),)
CASES = [
    *(
        Case(
            f"Imbalanced fit and predict, {rows:,} simulated rows",
            partial(write_repairs, rows=rows),
            fit_and_predict,
            LIGHTGBM,
        )
        for rows in (800, 8_000, 80_000)
    ),
    *(
        Case(
            f"Imbalanced fit and predict, {name}",
            partial(write_split, name=name),
            fit_and_predict,
            LIGHTGBM,
        )
        for name in ("a1", "Abalone", "availPwr", "cpuSm")
        if REAL.is_dir()
    ),
]
