"""Count alerts from a file, beside PyOD, with each one's average precision."""

from pathlib import Path
from time import perf_counter

from benchmarks.harness import HERE, Case, Peer

REAL = HERE.parents[1] / "shared" / "data" / "counts"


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


def alerts(folder: Path) -> float:
    """From the file to every row's risk and the findings."""
    import pandas as pd

    from tailwatch import Counts

    measures = pd.read_csv(folder / "log.csv", nrows=0).columns.difference(
        ["date", "unit", "group"]
    )
    start = perf_counter()
    scores = Counts(data={"measures": list(measures)}).fit(folder / "log.csv").score()
    seconds = perf_counter() - start
    scores[["date", "unit", "risk"]].to_csv(folder / "ours.csv", index=False)
    return seconds


PYOD = (Peer("PyOD 3.6.7 Isolation Forest", "pyod_counts.py"),)
CASES = [Case("Count alerts, 400,000 simulated unit-days", write_planted, alerts, PYOD)]
if REAL.is_dir():
    CASES.append(Case("Count alerts, Covid reports", write_covid, alerts, PYOD))
