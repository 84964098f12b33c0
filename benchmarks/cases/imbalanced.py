"""SMOGN beside two packages, the nested search beside a loop, and the study beside FLAML."""

import json
from functools import partial
from pathlib import Path
from time import perf_counter
from timeit import Timer

from benchmarks.harness import HERE, Case, Peer

# The target of each is its first column.
REAL = HERE.parents[1] / "shared" / "data" / "imbalanced"


def write_table(folder: Path, rows: int, columns: int) -> None:
    """Numbers only, which is all that imbreg takes, and a log-normal target `y`."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    table["y"] = np.exp(0.6 * table["x0"] + 0.4 * table["x1"] + rng.normal(0, 0.3, rows))
    table.to_csv(folder / "table.csv", index=False)


def write_real(folder: Path, name: str) -> None:
    import pandas as pd

    table = pd.read_csv(REAL / f"{name}.csv").select_dtypes("number").astype(float)
    table.rename(columns={table.columns[0]: "y"}).to_csv(folder / "table.csv", index=False)


def write_split(folder: Path, name: str | None) -> None:
    """A real table, or the simulated one, with a quarter of its distinct rows kept for the test."""
    import pandas as pd

    from tailwatch.balancing.simulate import repairs
    from tailwatch.imbalanced import beyond_fences

    table = pd.read_csv(REAL / f"{name}.csv") if name else repairs(2000, 0).drop(columns="Job")
    table = table.rename(columns={table.columns[0]: "y"}).drop_duplicates()
    test = table.assign(rare=beyond_fences(table["y"])).sample(frac=0.25, random_state=0)
    table.drop(test.index).to_csv(folder / "table.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)


def whole_study(folder: Path) -> float:
    """The model, its predictions and all its evidence. The peer is given as long."""
    import pandas as pd

    from tailwatch import Imbalanced, parallel

    parallel.configure()
    start = perf_counter()
    study = Imbalanced(target="y").fit(folder / "table.csv")
    predicted = study.predict(pd.read_csv(folder / "test.csv").drop(columns=["y", "rare"]))
    study.evaluate().scores.to_csv(folder / "scores.csv")
    seconds = perf_counter() - start
    predicted.assign(seconds=seconds).to_csv(folder / "ours.csv", index=False)
    return seconds


def resample(folder: Path) -> float:
    import pandas as pd

    from tailwatch.imbalanced import SMOGN

    features = pd.read_csv(folder / "table.csv")
    target = features.pop("y")
    smogn = SMOGN(k_neighbors=8, perturbation=0.05, threshold=0.8, random_state=0)
    calls, seconds = Timer(lambda: smogn.fit_resample(features, target)).autorange()
    return seconds / calls


def write_discharges(folder: Path) -> None:
    """The simulated port's discharges, and the candidates that the cargo study tries."""
    from tailwatch.cargo import baselines, load
    from tailwatch.cargo.params import Params

    params = Params()
    features, tonnes = baselines.examples(load.load(params).frame, "discharge")
    features.assign(y=tonnes).to_csv(folder / "table.csv", index=False)
    candidates = baselines.ReferenceMethod(params.reference, params.seed).candidates()
    (folder / "candidates.json").write_text(json.dumps(candidates))


def search(folder: Path, prune: bool) -> float:
    """With `prune`, as the cargo study runs it; without, all 480 fits that the peer makes."""
    import pandas as pd

    from tailwatch import parallel
    from tailwatch.imbalanced import (
        LDS,
        SMOGN,
        BalancedSearchCV,
        BoostedTrees,
        Treatment,
        nested_search,
    )

    features = pd.read_csv(folder / "table.csv")
    tonnes = features.pop("y")
    smogn = SMOGN(k_neighbors=8, perturbation=0.05, coefficient=1.6, random_state=0)
    inner = BalancedSearchCV(
        BoostedTrees(n_estimators=300),
        json.loads((folder / "candidates.json").read_text()),
        treatments={"reference": Treatment(smogn, LDS(bin_width=1000, max_count=1000))},
        prune=prune,
    )
    parallel.configure()
    start = perf_counter()
    nested_search(inner, features, tonnes)
    return perf_counter() - start


RESAMPLERS = (
    Peer("smogn 0.1.2", script="smogn_resample.py"),
    Peer("imbreg 0.1.3", script="imbreg_resample.py"),
)
FLAML = Peer("FLAML 2.8.0", script="flaml_same_budget.py")
CASES = [
    *(
        Case(
            f"SMOGN, {rows:,} rows by {columns} columns",
            partial(write_table, rows=rows, columns=columns),
            resample,
            RESAMPLERS,
        )
        for rows, columns in ((666, 5), (4_000, 8), (28_000, 59))
    ),
    *(
        Case(f"SMOGN, {name}", partial(write_real, name=name), resample, RESAMPLERS)
        for name in ("Abalone", "cpuSm")
        if REAL.is_dir()
    ),
    *(
        Case(
            f"Imbalanced study, {name or 'simulated repairs'}",
            partial(write_split, name=name),
            whole_study,
            (FLAML,),
        )
        for name in (("Abalone", "availPwr", "cpuSm") if REAL.is_dir() else (None,))
    ),
    Case(
        "Nested 4 x 4 x 30 search, pruned",
        write_discharges,
        partial(search, prune=True),
        (Peer("the obvious loop", script="smogn_search_loop.py"),),
    ),
    Case("Nested 4 x 4 x 30 search, every fit", write_discharges, partial(search, prune=False)),
]
