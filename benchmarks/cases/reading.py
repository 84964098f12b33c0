"""Reading a large log into the typed table."""

from pathlib import Path
from statistics import median
from timeit import repeat

from benchmarks.harness import Case, Peer

ROWS = 2_000_000
PINCODES = 19_400
KINDS = {
    "date": "date",
    "state": "category",
    "district": "category",
    "pincode": "pincode",
    "bio_age_5_17": "count",
    "bio_age_17_": "count",
}


def prepare(folder: Path) -> None:
    """A file with the size and shape of the national Aadhaar counts."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    place = rng.integers(PINCODES, size=ROWS)
    days = pd.date_range("2025-09-01", periods=120).strftime("%d-%m-%Y")
    counts = rng.negative_binomial(1, 0.05, size=(2, ROWS))
    values = [
        days[np.sort(rng.integers(len(days), size=ROWS))],
        pd.Index([f"State number {n}" for n in range(36)])[place * 36 // PINCODES],
        pd.Index([f"District {n}" for n in range(970)])[place // 20],
        110_001 + 37 * place,
        *counts,
    ]
    frame = pd.DataFrame(dict(zip(KINDS, values, strict=True)))
    frame.to_csv(folder / "counts.csv", index=False)


def read(folder: Path) -> float:
    from tailwatch.tables import Column, read_table

    columns = [Column(name, kind, key=True) for name, kind in KINDS.items()]
    return median(repeat(lambda: read_table([folder / "counts.csv"], columns), repeat=9, number=1))


CASES = [
    Case("Reading 2 million rows", prepare, read, (Peer("pandas.read_csv", "plain_reading.py"),))
]
