"""The Aadhaar study's two methods, beside a plain version of the reference.

Each is timed from the cleaned table to every row's risk and level.
"""

import os
from functools import partial
from pathlib import Path
from time import perf_counter

from benchmarks.harness import Case, Peer

ROWS = 800_000


def prepare(folder: Path) -> None:
    from tailwatch.aadhaar import simulate
    from tailwatch.aadhaar.params import Params

    # Days without updates have no row, so a little more is simulated than is wanted.
    simulate.write(folder, Params().changed(simulation={"size": round(ROWS * 1.017)}))


def _loaded(folder: Path, **settings):
    from tailwatch import Aadhaar

    study, inputs = Aadhaar(**settings), ("biometric", "demographic", "coordinates")
    return study, study.load({name: folder / f"{name}.csv" for name in inputs})


def recommended(folder: Path) -> float:
    """With the findings, which the reference does not have."""
    study, dataset = _loaded(folder)
    start = perf_counter()
    study.fit(dataset).score()
    return perf_counter() - start


def reference(folder: Path, **settings) -> float:
    """With the import of TensorFlow. Nothing is planted, and the cache is empty."""
    os.environ["TAILWATCH_CACHE"] = str(folder / "cache")
    from tailwatch import parallel

    parallel.configure()
    study, dataset = _loaded(folder, audit={"plants": 0}, **settings)
    study.fit(dataset)
    start = perf_counter()
    assert study.evaluate().reference["reference_risk"].count() > ROWS / 2
    return perf_counter() - start


# The plain code learns from every row, so it stands beside the case that does the same.
on_every_row = partial(reference, train_until="2025-12-17", model={"fit_rows": 1_000_000})
PLAIN = (Peer("plain pandas and Keras reference", "plain_aadhaar.py"),)
CASES = [
    Case("Aadhaar reference, 800,000 pincode-days, fitted on all", prepare, on_every_row, PLAIN),
    Case("Aadhaar reference, 800,000 pincode-days, default settings", prepare, reference),
    Case("Aadhaar recommended, 800,000 pincode-days", prepare, recommended),
]
