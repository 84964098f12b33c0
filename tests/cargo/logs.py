"""Small logs for the tests."""

import pandas as pd

from tailwatch import Cargo
from tailwatch.cargo import load, simulate
from tailwatch.cargo.params import Model, Params, Reference

QUICK_MODEL = Model(trees=20)
QUICK_REFERENCE = Reference(candidates=2, inner_folds=2, trees=10)


def raw(size=1500, seed=0):
    """A simulated log and the calls after it, both with their cargo, as they would be exported."""
    log, coming = simulate.port_calls(size, seed)
    return log, coming.reset_index(drop=True)


def written(folder, log, expected=None, data=None, **settings):
    """Parameters that name these frames as files."""
    files = {"calls": log} if expected is None else {"calls": log, "expected": expected}
    for key, frame in files.items():
        frame.to_csv(folder / f"{key}.csv", index=False)
    paths = {key: folder / f"{key}.csv" for key in files}
    return Params().changed(data=paths | (data or {}), **settings)


def read(folder, log, expected=None, **settings):
    """The log and the expected calls, as the study sees them."""
    dataset = load.load(written(folder, log, expected, **settings))
    return dataset.frame, dataset.expected()[0]


def plain(count=60, **columns):
    """A call a day, each of another ship."""
    days = pd.date_range("2024-01-01", periods=count)
    log = {"eta": days, "vesseldwt": 1000.0, "discharge1": 800.0, "vesselid": range(count)}
    return pd.DataFrame(log | columns)


def study(**settings):
    quick = {"model": QUICK_MODEL, "reference": QUICK_REFERENCE, "backtest": {"folds": 2}}
    return Cargo(**quick | settings)


def calls(**columns):
    """A cleaned log with just these columns."""
    return pd.DataFrame(columns).rename_axis("row")
