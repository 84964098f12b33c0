"""The log and the reference search, in sentences and tables."""

import pandas as pd

from tailwatch.cargo.evaluate import describe
from tailwatch.cargo.figures import names
from tailwatch.cargo.params import TARGETS, Params
from tailwatch.report import Field, fmt, show
from tailwatch.report.markup import Html

_COLUMNS = {
    "vesseldwt": "deadweight",
    "vesselid": "vessel",
    "vesseltype": "vessel type",
    "traveltype": "travel type",
    "previousportid": "previous port",
    "nextportid": "next port",
    "stevedorenames": "stevedores",
    "earliesteta": "earliest ETA",
    "latesteta": "latest ETA",
    "cargo": "cargo",
    "ata": "arrival",
    "atd": "departure",
}


def vessel_types(table: pd.DataFrame, log: pd.DataFrame) -> Html | None:
    fields = {
        "vessel_type": Field("Vessel type"),
        "calls": Field("Calls", fmt.count),
        "deadweight": Field("Median deadweight (t)", names.amount),
    }
    for target in (target for target in TARGETS if f"{target}_calls" in table):
        fields |= {
            f"{target}_calls": Field(f"Calls that {target}", fmt.count),
            f"{target}_total": Field(f"Total {target} (t)", names.amount),
            f"{target}_median": Field(f"Median {target} (t)", names.amount),
        }
    blanks = {
        kind: ", ".join(f"{_COLUMNS[r.column]} {fmt.count(r.blank)}" for r in rows.itertuples())
        for kind, rows in describe.missing_values(log).groupby("vessel_type")
    }
    table = table.assign(blank=[blanks.get(kind, "none") for kind in table["vessel_type"]])
    fields["blank"] = Field("Missing values")
    return show.table(table, fields, caption="Calls and cargo by vessel type")


def search(params: Params, log: pd.DataFrame) -> list[str]:
    settings, revised = params.reference, describe.revised_after_arrival(log)
    size = (
        f"In each of {params.backtest.folds} outer folds it tried"
        f" {fmt.plural(settings.candidates, 'candidate setting')} of"
        f" {fmt.plural(settings.trees, 'tree')} on {settings.inner_folds} inner folds, and kept"
        " the one with the lowest median miss. Candidate 0 is the published setting."
    )
    doubt = (
        f"The latest ETA is after the actual arrival in {fmt.percent(revised)} of calls. The ETA"
        " range may therefore be written afterwards, and only the reference uses it."
    )
    cut = "That is less than its usual search, so it does not stand for the published method."
    return [size, "" if settings.in_full else cut, doubt if revised > 0 else ""]


def folds(table: pd.DataFrame) -> Html | None:
    fields = {
        "target": Field("Tonnes to", str.capitalize),
        "fold": Field("Fold", fmt.count),
        "calls": Field("Calls", fmt.count),
        "candidate": Field("Candidate chosen", fmt.count),
    }
    methods = table.columns.drop(list(fields))
    fields |= {name: Field(f"{names.method(name)} (t)", names.amount) for name in methods}
    return show.table(table, fields, caption="Median miss in each outer fold")


def final_settings(table: pd.DataFrame) -> Html | None:
    fields = {
        "target": Field("Tonnes to", str.capitalize),
        "candidate": Field("Candidate", fmt.count),
        "max_depth": Field("Depth", fmt.count),
        "learning_rate": Field("Learning rate", fmt.rounded),
        "subsample": Field("Rows per tree", fmt.percent),
        "colsample_bytree": Field("Columns per tree", fmt.percent),
        "min_child_weight": Field("Least leaf weight", fmt.count),
        "reg_lambda": Field("Lambda", fmt.rounded),
        "gamma": Field("Gamma", fmt.rounded),
    }
    caption = "The final reference model, from one more search on the whole log"
    return show.table(table, fields, caption=caption)
