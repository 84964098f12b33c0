"""Reading a large log into the typed table."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Case, Peer
from tailwatch.tables import Column, read_table

ROWS = 2_000_000
PINCODES = 19_400
COLUMNS = (
    Column("date", "date", key=True),
    Column("state", "category"),
    Column("district", "category"),
    Column("pincode", "pincode", key=True),
    Column("bio_age_5_17", "count", required=True),
    Column("bio_age_17_", "count", required=True),
)


def prepare(folder: Path) -> None:
    """A file with the size and shape of the national Aadhaar counts."""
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
    frame = pd.DataFrame({column.name: v for column, v in zip(COLUMNS, values, strict=True)})
    frame.to_csv(folder / "counts.csv", index=False)


def read(folder: Path) -> float:
    """The best of three, as for the peer."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        read_table([folder / "counts.csv"], COLUMNS)
        times.append(time.perf_counter() - start)
    return min(times)


CASES = [
    Case("Reading 2 million rows", prepare, read, (Peer("pandas.read_csv", "plain_reading.py", 2),))
]
