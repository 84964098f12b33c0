"""What the contract needs to know of each study, on its small simulated export."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge

import tailwatch
from tailwatch.build.job import Job
from tailwatch.common.registry import CHECKOUT, STUDIES


@dataclass(frozen=True)
class Case:
    name: str
    # The input that `predict` takes; without one, the rows of the main input's latest `time`.
    held_out: str | None
    time: str
    # A column of new rows that names each, and its name in the predictions; else their position.
    item: tuple[str, str] | None
    # The rows to come, their columns that are learnt from, and what was said before them.
    future: Callable
    outcomes: list[str]
    said: Callable
    # The main input with its signal taken out, and whether a fitted study claims to see any.
    noise: Callable
    claims: Callable
    feature: Callable
    model: object
    needs: dict = field(default_factory=dict)
    in_time: dict = field(default_factory=dict)

    @property
    def Study(self):
        return getattr(tailwatch, self.name.capitalize())

    def study(self, carry=(), **settings):
        reading = exported(self.name)[0] | ({"carry": carry} if carry else {})
        return self.Study(small(self.name), data=reading, **self.needs | settings)

    @property
    def inputs(self):
        return dict(exported(self.name)[1])

    @property
    def columns(self):
        return STUDIES[self.name].room("load").INPUTS

    @property
    def main(self):
        return self.inputs[self.Study.main_input]

    def with_main(self, frame):
        return self.inputs | {self.Study.main_input: frame}


@cache
def small(name):
    return Job.read(CHECKOUT / "tests" / STUDIES[name].package / "small.yaml").params


@cache
def exported(name):
    """The settings for reading the simulator's files, and each file as pandas reads it."""
    with TemporaryDirectory() as folder:
        data = STUDIES[name].room("simulate").write(Path(folder), small(name))
        given = {key: getattr(data, key) for key in data.model_fields_set if getattr(data, key)}
        files = {
            key: value
            for key, value in given.items()
            if isinstance(value, tuple) and isinstance(value[0], Path)
        }
        frames = {key: pd.read_csv(paths[0], thousands=",") for key, paths in files.items()}
    return {key: value for key, value in given.items() if key not in files}, frames


def backtest(study, query, columns):
    return study.evaluate().backtest.query(query)[columns].reset_index(drop=True)


def aimless_projects(reports, rng):
    """Every project's cost and date take a step up with the same chance each month."""
    reports = reports.drop_duplicates(["Project ID", "Month"]).sort_values("Month")
    steps = pd.Series(rng.random(len(reports)) < 0.04, reports.index)
    steps = steps.groupby(reports["Project ID"]).cumsum()
    cost = reports.groupby("Project ID")["Original Cost"].transform("first") * 1.1**steps
    due = pd.PeriodIndex([pd.Period("2040-01")] * len(reports)) + 6 * steps.to_numpy()
    kept = reports[["Project ID", "Month", "Sector", "Agency"]]
    return kept.assign(Cost=cost, Completion=due.astype(str), Status="Ongoing")


def overruns_claims(study):
    paired = study.evaluate().pooled
    beats_base_rate = paired.verdict("brier", "recommended", "base_rate") == "better"
    return beats_base_rate or study.model_.risk_is_proven_


def random_tonnes(calls, rng):
    moving = {name: rng.uniform(1e3, 2e3, len(calls)) for name in ("discharge1", "load1")}
    return calls.drop(columns=calls.filter(regex="discharge|load")).assign(**moving)


def plain_counts(rows, rng):
    counts = rows.filter(regex="age|withdrawals|disputes")
    rows = rows.assign(**{name: rng.negative_binomial(5, 0.2, len(rows)) for name in counts})
    return rows.drop_duplicates(list(rows.filter(regex="date|pincode|branch")))


def first_risks(study):
    return study.score()[["risk"]].head(3000)


def counts_case(name, outcomes):
    """Units are judged beside the others of their day, so only later days make a batch."""
    return Case(
        name,
        held_out=None,
        time="date",
        item=None,
        future=lambda rows: (
            pd.to_datetime(rows["date"], dayfirst=name == "aadhaar").rank(pct=True) > 0.85
        ),
        outcomes=outcomes,
        said=first_risks,
        noise=plain_counts,
        feature=lambda days: days["date"].dt.day,
        model=IsolationForest(n_estimators=10),
        claims=lambda study: (
            study.predict().query("finding")["view"].str.match("bio|with|disp").any()
        ),
    )


CASES = [
    counts_case("aadhaar", ["bio_age_17_"]),
    counts_case("counts", ["withdrawals"]),
    Case(
        "overruns",
        held_out=None,
        time="Month",
        item=("Project ID", "project_id"),
        future=lambda reports: reports["Month"] > "2016-06",
        outcomes=["Cost", "Expenditure"],
        said=lambda study: backtest(study, "fold == 1", ["recommended", "reference", "delay_p80"]),
        in_time={"folds": [{"test_from": "2016-06", "test_to": "2016-06"}]},
        noise=aimless_projects,
        claims=overruns_claims,
        feature=lambda panel: panel["cost"] % 7,
        model=LogisticRegression(),
    ),
    Case(
        "cargo",
        held_out="expected",
        time="eta",
        item=None,
        future=lambda calls: calls["eta"].rank(pct=True) > 0.85,
        outcomes=[f"{way}{n}" for way in ("discharge", "load") for n in (1, 2, 3, 4)],
        said=lambda study: backtest(
            study, "split == 'chronological'", ["recommended", "reference", "low", "high"]
        ),
        noise=random_tonnes,
        claims=lambda study: study.evaluate().checks[0].status == "pass",
        feature=lambda calls: calls["eta"].dt.day_of_week,
        model=Ridge(),
    ),
    Case(
        "imbalanced",
        needs={"target": "Repair cost"},
        held_out="new",
        time="Age, years",
        item=None,
        future=lambda jobs: jobs["Age, years"].rank(pct=True) > 0.85,
        outcomes=["Repair cost"],
        said=lambda study: backtest(study, "fold > 0", ["recommended", "smogn", "low", "high"]),
        in_time={"time": "Age, years"},
        noise=lambda jobs, rng: jobs.assign(**{"Repair cost": rng.lognormal(size=len(jobs))}),
        claims=lambda study: study.evaluate().balancing_helps,
        feature=lambda jobs: jobs["Duty"] * jobs["Days overdue"],
        model=Ridge(),
    ),
]
