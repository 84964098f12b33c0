"""SMOGN beside two other packages, and the nested search beside the obvious loop."""

import json
from functools import partial
from pathlib import Path
from time import perf_counter
from timeit import Timer

from benchmarks.harness import Case, Peer


def write_table(folder: Path, rows: int, columns: int) -> None:
    """Numbers only, which is all that imbreg takes, and a log-normal target `y`."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    table["y"] = np.exp(0.6 * table["x0"] + 0.4 * table["x1"] + rng.normal(0, 0.3, rows))
    table.to_csv(folder / "table.csv", index=False)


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
    from tailwatch.cargo import load
    from tailwatch.cargo.models import reference
    from tailwatch.cargo.params import Params

    params = Params()
    features, tonnes = reference.examples(load.load(params).frame, "discharge")
    features.assign(y=tonnes).to_csv(folder / "table.csv", index=False)
    candidates = reference.Reference(params.reference, params.seed).candidates()
    (folder / "candidates.json").write_text(json.dumps(candidates))


def search(folder: Path) -> float:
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
    )
    parallel.configure()
    start = perf_counter()
    nested_search(inner, features, tonnes)
    return perf_counter() - start


RESAMPLERS = (
    Peer("smogn 0.1.2", script="smogn_resample.py", target=100),
    Peer("imbreg 0.1.3", script="imbreg_resample.py", target=3),
)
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
    Case(
        "Nested 4 x 4 x 30 search",
        write_discharges,
        search,
        (Peer("the obvious loop", script="smogn_search_loop.py", target=10),),
        limit_seconds=60,
    ),
]
