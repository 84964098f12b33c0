"""Count alerts from a file: beside PyOD and Prophet, and as the log grows longer or wider."""

import runpy
from functools import partial
from pathlib import Path
from time import perf_counter

from benchmarks.harness import HERE, Case, Peer

SHARED = HERE.parents[1] / "shared"
REAL = SHARED / "data" / "counts"


def write_planted(folder: Path) -> None:
    """The simulated branches, with the audit's plants in their later days."""
    import numpy as np

    from tailwatch import Counts
    from tailwatch.anomalies import evaluate

    study = Counts(simulation={"size": 400_000, "anomalies": 0}, audit={"plants": 2400})
    dataset = study.load()
    days, rng = dataset.frame, np.random.default_rng(0)
    later = days["date"] > "2025-02-02"
    copy = next(evaluate.copies(dataset.layout, days, later, study.params.audit, rng))
    copy[["date", "unit", "group", *dataset.layout.measures]].to_csv(
        folder / "log.csv", index=False
    )
    truth = copy.loc[later, ["date", "unit"]].assign(anomaly=copy["plant"] >= 0)
    truth.to_csv(folder / "truth.csv", index=False)


def write_covid(folder: Path) -> None:
    import pandas as pd

    log = pd.read_csv(REAL / "covid_states.csv.gz")
    log.rename(columns={"state": "unit"}).to_csv(folder / "log.csv", index=False)
    rows = log.merge(pd.read_csv(REAL / "covid_labels.csv"), how="left")
    rows = rows.query("date > '2020-08-31' and label != 'unclear'")
    truth = rows[["date"]].assign(unit=rows["state"], anomaly=rows["label"] == "anomaly")
    truth.to_csv(folder / "truth.csv", index=False)


def write_chicago(folder: Path) -> None:
    """With our answers to the questions on known events, which the peer sets beside its own."""
    import pandas as pd

    pd.read_csv(REAL / "events" / "chicago_l.csv.gz").to_csv(folder / "log.csv", index=False)
    grade = runpy.run_path(str(SHARED / "tools" / "events.py"))["grade"]
    grade(REAL / "events").to_csv(folder / "answers.csv", index=False)


def write_noise(days: int, units: int, measures: int, folder: Path) -> None:
    """Negative binomial counts with quiet weekends, of which 1 in 500 is five times as large."""
    import numpy as np
    import pandas as pd

    rng, shape = np.random.default_rng(0), (days, units, measures)
    dates = pd.date_range(end="2025-12-31", periods=days)
    means = np.where(dates.dayofweek < 5, 1, 0.6)[:, None, None] * rng.lognormal(4, 1, shape[1:])
    means *= rng.gamma(20, 1 / 20, shape) * np.where(rng.random(shape) < 0.002, 5, 1)
    index = pd.MultiIndex.from_product([dates, [f"U{n}" for n in range(units)]])
    log = pd.DataFrame(rng.poisson(means).reshape(-1, measures), index).add_prefix("measure_")
    log.to_csv(folder / "log.csv", index_label=["date", "unit"])


def alerts(folder: Path, holidays: str | None = None) -> float:
    """From the file to every row's risk and the findings."""
    import pandas as pd

    from tailwatch import Counts

    measures = pd.read_csv(folder / "log.csv", nrows=0).columns.difference(
        ["date", "unit", "group"]
    )
    start = perf_counter()
    study = Counts(data={"measures": list(measures)}, holidays=holidays).fit(folder / "log.csv")
    scores, _ = study.score(), study.predict()
    seconds = perf_counter() - start
    scores[["date", "unit", "risk"]].to_csv(folder / "ours.csv", index=False)
    return seconds


PYOD = (Peer("PyOD 3.6.7 Isolation Forest", "pyod_counts.py"),)
PROPHET = (Peer("Prophet 1.6.0", "prophet_counts.py"),)
SHAPES = {
    "3 units over 5 years": (1826, 3, 1),
    "3 units over 50 years": (18_260, 3, 1),
    "10,000 rows of 40 measures": (200, 50, 40),
    "10,000 rows of 200 measures": (200, 50, 200),
}
CASES = [
    Case("Count alerts, 400,000 simulated unit-days", write_planted, alerts, PYOD),
    *(Case(f"Count alerts, {n}", partial(write_noise, *s), alerts) for n, s in SHAPES.items()),
]
if REAL.is_dir():
    CASES += [
        Case("Count alerts, Covid reports", write_covid, alerts, PYOD),
        Case("Count alerts, Chicago rail", write_chicago, partial(alerts, holidays="US"), PROPHET),
    ]
