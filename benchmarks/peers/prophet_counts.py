# /// script
# dependencies = ["prophet==1.6.0", "pandas>=2.2", "joblib>=1.5"]
# ///
"""Prophet on the log counts of each unit and of their total, with the public holidays.

The time is that of scoring every row of the log on all cores. Prophet is spared the simulation of
its intervals there: a score is a residual over the residuals' spread.

It then answers the questions of events.py. It is fitted on the four years before each, and a count
outside its 99% interval is a finding. It sees only the series in question, which favours it: a day
is quiet if the total is, whatever the units did.
"""

import json
import logging
import runpy
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from prophet import Prophet
from prophet.make_holidays import make_holidays_df

SHARED = Path(__file__).parents[3] / "shared"
EVENTS = SHARED / "data/counts/events"


def series(file):
    """A column for each unit, and `*` for their total, which makes up for absent units."""
    log = pd.read_csv(file, dtype={"unit": str}, parse_dates=["date"])
    counts = log.pivot(index="date", columns="unit", values="count")
    return np.log1p(counts.assign(**{"*": counts.mean(axis=1) * counts.shape[1]}))


def rows(logs):
    return pd.DataFrame({"ds": logs.index, "y": logs.to_numpy()}).dropna()


def fitted(logs, country, **settings):
    logging.getLogger("cmdstanpy").disabled = True
    years = range(logs.index[0].year, logs.index[-1].year + 2)
    holidays = make_holidays_df(years, country).assign(lower_window=-1, upper_window=1)
    is_daily = logs.index.diff().min() == pd.Timedelta(days=1)
    return Prophet(holidays=holidays if is_daily else None, **settings).fit(rows(logs))


def scores(logs):
    residuals = (
        rows(logs)["y"].to_numpy() - fitted(logs, "US", uncertainty_samples=0).predict().yhat
    )
    return residuals / residuals.std()


def findings(logs, question):
    logs = logs[question.as_of - pd.DateOffset(years=4) : question.as_of]
    model = fitted(logs[logs.index < question.since], question.country, interval_width=0.99)
    asked = rows(logs[question.since :])
    np.random.seed(0)  # noqa: NPY002  (Prophet draws from the global generator)
    found = model.predict(asked).merge(asked)
    found = found[~found["y"].between(found["yhat_lower"], found["yhat_upper"])]
    return found.assign(
        unit=question.unit, last_date=found["ds"], excess=found["y"] - found["yhat"]
    )


def answers():
    is_right = runpy.run_path(str(SHARED / "tools/events.py"))["is_right"]
    asked = pd.read_csv(
        EVENTS / "questions.csv", dtype={"unit": str}, parse_dates=["since", "as_of"]
    )
    logs = {name: series(EVENTS / f"{name}.csv.gz") for name in asked["log"].unique()}
    right = [is_right(q, findings(logs[q.log][q.unit], q), 1) for q in asked.itertuples()]
    return asked.assign(right=right)


def tally(graded):
    events, quiet = (right for _, right in graded["right"].groupby(graded["answer"] == "quiet"))
    return f"{events.sum()} of {len(events)} events and {quiet.sum()} of {len(quiet)} quiet days"


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    start = perf_counter()
    Parallel(-1)(delayed(scores)(logs) for _, logs in series(folder / "log.csv").items())
    seconds = perf_counter() - start
    note = f"ours {tally(pd.read_csv(folder / 'answers.csv'))}; Prophet {tally(answers())}"
    print(json.dumps({"seconds": seconds, "note": note}))
