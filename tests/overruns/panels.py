"""Small panels, spelt out or drawn at random."""

import numpy as np
import pandas as pd

from tailwatch import Overruns
from tailwatch.overruns import load, outcomes
from tailwatch.overruns.history import History
from tailwatch.overruns.params import Overrun, Params

QUICK = {"recommended": {"trees": 10}, "reference": {"trees": 10, "min_child_samples": 10}}


def assembled(reports):
    """The panel of a frame whose dates are YYYY-MM text."""
    types = dict.fromkeys(("project_id", *load.LABELS), "category")
    types |= dict.fromkeys(("month", *load.DATES), "datetime64[s]")
    types |= dict.fromkeys(load.NUMBERS, float)
    typed = reports.astype({name: types[name] for name in reports})
    return load.assemble(typed).reset_index(drop=True)


def one_project(month, **columns):
    columns = {"project_id": "A", "cost": 100, "completion": "2030-01"} | columns
    return assembled(pd.DataFrame({"month": month, **columns}))


def drawn(seed, projects=12, months=30):
    """Irregular reports with blanks, in which a project due soon tends to slip."""
    rng, rows = np.random.default_rng(seed), []
    for project in range(projects):
        first = int(rng.integers(months - 3))
        cost, due, spent = 100.0 * rng.integers(1, 20), first + rng.integers(4, 40), 0.0
        last = min(months, first + rng.integers(3, 50))
        for month in range(first, last):
            cost *= rng.choice([1, 1.02, 1.2, 0.9], p=[0.95, 0.03, 0.01, 0.01])
            due += rng.choice([-1, 2, 9]) * (rng.random() < (0.3 if due - month < 4 else 0.02))
            spent += cost * rng.uniform(0, 0.04)
            done = month == last - 1 < months - 1 and rng.random() < 0.7
            if done or month == first or rng.random() < 0.75:
                rows.append(
                    {
                        "project_id": f"P{project:03d}",
                        "month": _month(month),
                        "name": f"Work {project}",
                        "cost": round(cost, 2) if rng.random() < 0.95 else 0,
                        "completion": _month(due) if rng.random() < 0.95 else None,
                        "expenditure": round(spent, 2) if rng.random() < 0.9 else None,
                        "physical_progress": round(min(100, 90 * spent / cost), 1),
                        "sector": "Roads" if project % 4 else "Rail",
                        "agency": f"Agency {project % 3}",
                        "status": "Completed" if done else "Running",
                    }
                )
    return pd.DataFrame(rows)


def history_of(frame, horizon=12):
    described = Overruns().describe(frame)
    return History(frame, described, outcomes.label(frame, horizon, Overrun()), horizon)


def fitted(reports, **settings):
    return Overruns(**QUICK | settings).fit(reports)


def one_fold(month):
    return [{"test_from": month, "test_to": month}]


def params_for(reports, folder, data=None, **settings):
    folder.mkdir(exist_ok=True)
    reports.to_csv(folder / "reports.csv", index=False)
    data = {"reports": folder / "reports.csv"} | (data or {})
    return Params().changed(data=data, **QUICK | settings)


def loaded(reports, folder, **settings):
    return load.load(params_for(reports, folder, **settings))


def _month(number):
    return str(pd.Period("2015-01", "M") + int(number))


def two_phases(seed, design, build, projects=120, months=60):
    """Quarterly reports. In each, a project's cost and date may each step up, at its phase's rate.

    A phase is (chance, months of delay, share of cost). Every third project is in design.
    """
    rng, quarters = np.random.default_rng(seed), months // 3
    in_design = np.arange(projects) % 3 == 0
    chance, delay, growth = np.where(in_design[:, None], design, build).T[..., None]
    slips, rises = (rng.random((2, projects, quarters)) < chance).cumsum(axis=2)
    reports = {
        "project_id": np.repeat(np.arange(projects), quarters),
        "month": [_month(3 * quarter) for quarter in range(quarters)] * projects,
        "cost": (100 * (1 + growth) ** rises).ravel(),
        "completion": [_month(due) for due in (600 + delay * slips).ravel()],
        "Phase": np.repeat(np.where(in_design, "Design", "Build"), quarters),
    }
    return pd.DataFrame(reports)
