"""A simulated portfolio, reported monthly from 2010 to 2025.

Work advances at a pace that wanders and sometimes stalls, and spending follows it at a true cost
that nobody knows at the start. Managers move the date when the shortfall can no longer be denied,
and raise the budget when the money runs low. Neither is drawn from the features directly. The
rates and spreads are judgements, fitted to no data.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.random import Generator
from pyarrow import csv
from scipy.special import expit

from tailwatch.overruns.history import month_number, periods
from tailwatch.overruns.params import Data, Params, Status

FIRST, LAST = month_number("2010-01"), month_number("2025-12")
LOCKDOWN = range(month_number("2020-04"), month_number("2020-10"))
SECTORS = ("Roads", "Railways", "Power", "Petroleum", "Coal", "Water", "Urban", "Ports")
WORKS = ("Highway", "Rail line", "Power plant", "Pipeline", "Mine", "Canal", "Metro line", "Berth")
REGIONS = ("North", "South", "East", "West", "Central", "North-east")
AGENCIES = 40
_EARLIEST_START = FIRST - 48
_REPORTS_PER_PROJECT = 35  # fewer than the mean, so that there are always enough projects


def write(folder: Path, params: Params) -> Data:
    """Write `simulation.size` reports, untidy as a real export is."""
    rng = np.random.default_rng(params.seed)
    size = params.simulation.size
    projects = _projects(size // _REPORTS_PER_PROJECT + 20, rng)
    reports = pd.concat(_monthly_reports(projects, rng), ignore_index=True)
    reports = reports.sort_values(["project", "month"]).head(size - size // 500)
    reports = pd.concat([reports, reports.sample(size // 500, random_state=rng)])
    path = folder / "project_reports.csv"
    export = _export(_with_mistakes(reports, rng), projects, rng)
    csv.write_csv(pa.Table.from_pandas(export, preserve_index=False), path)
    return Data(reports=(path,), status=Status(running=("Ongoing",), completed=("Completed",)))


def _projects(count: int, rng: Generator) -> pd.DataFrame:
    agency, region = rng.integers(AGENCIES, size=count), rng.integers(len(REGIONS), size=count)
    sector = agency % len(SECTORS)
    cost = np.round(rng.lognormal(6.2, 1.1, count), 2)
    months = np.clip(rng.lognormal(3.9, 0.35, count) * (cost / 500) ** 0.12, 12, 150).round()
    ability = rng.normal(0, 0.15, AGENCIES)[agency] + rng.normal(0, 0.07, len(REGIONS))[region]
    optimism = rng.normal(0.05, 0.05, len(SECTORS))[sector]
    return pd.DataFrame({"agency": agency, "region": region, "sector": sector}).assign(
        cost=cost,
        start=rng.integers(_EARLIEST_START, LAST + 1, count),
        months=months,
        pace=100 / months * np.exp(ability + rng.normal(0, 0.22, count)),
        true_cost=cost * np.exp(optimism + rng.normal(-0.06, 0.16, count)),
        openness=rng.normal(0, 0.6, AGENCIES)[agency],
        measured=rng.random(count) < 0.045,
        dated=rng.random(count) < 0.3,
    )


def _monthly_reports(projects: pd.DataFrame, rng: Generator) -> Iterator[pd.DataFrame]:
    count = len(projects)
    fixed = {name: column.to_numpy() for name, column in projects.items()}
    cost, due = fixed["cost"].copy(), fixed["start"] + fixed["months"]
    built, spent, pace_drift = np.zeros(count), np.zeros(count), np.zeros(count)
    stalled, gone = np.zeros(count, bool), np.zeros(count, bool)
    for month in range(_EARLIEST_START, LAST + 1):
        live = np.flatnonzero((fixed["start"] <= month) & ~gone)
        draw = rng.random((5, len(live)))
        pace_drift[live] = 0.9 * pace_drift[live] + rng.normal(0, 0.13, len(live))
        stalled[live] = draw[0] < np.where(stalled[live], 0.85, 0.012)
        pace = fixed["pace"][live] * np.exp(pace_drift[live])
        work = np.minimum(pace * ~stalled[live] / (1 + (month in LOCKDOWN)), 100 - built[live])
        built[live] += work
        spent[live] += work / 100 * fixed["true_cost"][live] * rng.gamma(4, 1 / 4, len(live))
        done = built[live] >= 100 - 1e-9

        finish = month + (100 - built[live]) / fixed["pace"][live]
        shortfall, time_left = finish - due[live], np.maximum(due[live] - month, 0)
        pressure = fixed["openness"][live] - 2.4 - 0.9 * np.log1p(time_left) + shortfall / 12
        moves = ((shortfall > 1) & (draw[1] < expit(pressure))) | (draw[1] > 0.994)
        admitted = np.maximum(np.ceil(shortfall * rng.uniform(0.4, 1.2, len(live))), 3)
        due[live] = np.where(done, month, due[live] + moves * admitted)
        needed = spent[live] + (1 - built[live] / 100) * fixed["true_cost"][live]
        rises = (needed > 1.04 * cost[live]) & (draw[2] < expit(5 * spent[live] / cost[live] - 6.5))
        cost[live] = np.where(rises, needed, cost[live])

        gone[live] = done | (draw[3] < 0.001)  # a few leave the reports unfinished
        sent = (done | (draw[4] > 0.05)) & (month >= FIRST)
        rows = live[sent]
        state = {"cost": cost, "due": due, "spent": spent, "built": built}
        yield pd.DataFrame(
            {"project": rows, "month": month, "done": done[sent]}
            | {name: values[rows].round(2) for name, values in state.items()}
        )


def _with_mistakes(reports: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Blanks and typing errors, the same in both copies of a duplicated report."""
    draw = rng.random(reports.index.max() + 1)[reports.index]
    factor = np.select([draw < 0.0001, draw < 0.005], [100, 0], 1)
    return reports.assign(
        cost=(reports["cost"] * factor).round(2),
        spent=reports["spent"].mask(draw > 0.97).mask(draw > 0.999, reports["spent"] // 10),
        due=reports["due"].mask((draw > 0.5) & (draw < 0.52)),
    )


def _export(reports: pd.DataFrame, projects: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    reports = reports.sort_values("month", kind="stable", ignore_index=True)
    own = projects.iloc[reports["project"]].reset_index(drop=True)
    numbers, from_codes = reports["project"].to_numpy(), pd.Categorical.from_codes
    names = [f"{WORKS[sector]} {n + 1}" for n, sector in enumerate(projects["sector"])]
    spellings = [*SECTORS, *map(str.upper, SECTORS)]
    in_capitals = rng.random(len(projects)) < 0.1
    dated = own["dated"] | (reports["month"] > LAST - 48)
    columns = {
        "Project ID": from_codes(numbers, [f"{n + 1:06d}" for n in projects.index]),
        "Month": _months(reports["month"], "%Y-%m"),
        "Name": from_codes(numbers, names),
        "Sector": from_codes(own["sector"] + len(SECTORS) * in_capitals[numbers], spellings),
        "Agency": from_codes(own["agency"], [f"Agency {n + 1}" for n in range(AGENCIES)]),
        "Region": from_codes(own["region"], REGIONS),
        "Status": from_codes(reports["done"].astype(int), ["Ongoing", "Completed"]),
        "Start": _months(own["start"], "%m/%Y"),
        "Original Cost": own["cost"],
        "Cost": reports["cost"],
        "Expenditure": reports["spent"],
        "Physical Progress": reports["built"].where(own["measured"]),
        "Original Completion": _months(own["start"] + own["months"], "%m/%Y"),
        "Completion": _months(reports["due"].where(dated), "%m/%Y"),
    }
    return pd.DataFrame(columns)


def _months(numbers: pd.Series, form: str) -> pd.Categorical:
    codes, distinct = pd.factorize(numbers)
    labels = [*periods(distinct).strftime(form), "N.A."]
    return pd.Categorical.from_codes(codes % len(labels), labels)
