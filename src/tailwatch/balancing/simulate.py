"""Simulated repair bills: most are small, and a few hidden faults make very large ones."""

from pathlib import Path

import numpy as np
import pandas as pd

from tailwatch.balancing.params import Data, Params

TARGET = "Repair cost"
_LOG_COST = {"Pump": 6.4, "Conveyor": 6.6, "Compressor": 6.9, "Turbine": 7.3}


def repairs(size: int, seed: int) -> pd.DataFrame:
    """One row per repair. Wear drives the bill, and the chance of a fault that doubles it."""
    rng = np.random.default_rng(seed)
    machine = rng.choice(list(_LOG_COST), size, p=[0.4, 0.3, 0.2, 0.1])
    age = rng.gamma(3, 2.5, size)
    duty = rng.beta(4, 2, size)
    overdue = rng.exponential(40, size)
    wear = 0.05 * age * duty + 0.003 * overdue
    vibration = 2 * np.exp(wear + rng.normal(0, 0.25, size))
    hidden_fault = rng.random(size) < 0.25 * wear
    usual = pd.Series(machine).map(_LOG_COST) + wear + rng.normal(0, 0.25, size)
    return pd.DataFrame(
        {
            TARGET: (np.exp(usual) * np.where(hidden_fault, 2, 1)).round(),
            "Job": [f"J{number:06d}" for number in range(size)],
            "Machine": machine,
            "Site": rng.choice(["North", "East", "Harbour"], size),
            "Age, years": age.round(1),
            "Duty": duty.round(2),
            "Days overdue": overdue.round().astype(int),
            "Vibration [mm/s]": vibration.round(2),
        }
    )


def write(folder: Path, params: Params) -> Data:
    """Write the table as exported, with gaps, shouting and grouped digits, and the jobs to come."""
    table = repairs(params.simulation.size, params.seed)
    rng = np.random.default_rng([params.seed, 1])
    unbilled, unmeasured, shouted = rng.random((3, len(table))) < [[0.01], [0.06], [0.1]]
    table[TARGET] = table[TARGET].map("{:,.0f}".format).mask(unbilled)
    table["Vibration [mm/s]"] = table["Vibration [mm/s]"].mask(unmeasured)
    table["Machine"] = table["Machine"].mask(shouted, table["Machine"].str.upper())
    file, new = folder / "repairs.csv", folder / "booked.csv"
    table.to_csv(file, index=False)
    booked = repairs(params.simulation.new, params.seed + 1).drop(columns=TARGET)
    booked.assign(Job=[f"J{len(table) + n:06d}" for n in booked.index]).to_csv(new, index=False)
    return Data(table=(file,), new=(new,) if len(booked) else None)
