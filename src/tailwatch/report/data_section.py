"""The section of every page that accounts for the rows read."""

import pandas as pd

from tailwatch.common import fmt
from tailwatch.report import show
from tailwatch.report.fields import Field
from tailwatch.report.markup import Html
from tailwatch.tables import Dataset
from tailwatch.tables.dataset import Ledger

LEDGER_FILES: dict[Ledger, str] = {"aside": "set_aside", "flags": "flagged"}
_MOST_NAMES = 12


def data_section(dataset: Dataset) -> Html:
    accounts = dataset.accounts()
    read, used, aside = (fmt.count(accounts[name].sum()) for name in ("read", "used", "set_aside"))
    period = dataset.period and "The data runs from {} to {}.".format(*map(_when, dataset.period))
    counts = {name: Field(name.replace("_", " ").capitalize()) for name in accounts}
    origins = (sentence for table in dataset.tables.values() for sentence in table.provenance)
    parts = [
        show.text(f"{read} rows read = {used} used + {aside} set aside.", period),
        show.points(*dataset.notes),
        show.table(accounts, counts, caption="Rows by input") if len(accounts) > 1 else None,
        _reasons(dataset, "aside", "Rows set aside"),
        _reasons(dataset, "flags", "Rows kept that look wrong"),
        show.note(*dict.fromkeys(origins), *_columns(dataset)),
    ]
    return Html("".join(filter(None, parts)))


def _when(moment: object) -> str:
    monthly = isinstance(moment, pd.Period) and moment.freqstr == "M"
    return fmt.month(moment) if monthly else fmt.day(moment)


def _reasons(dataset: Dataset, ledger: Ledger, caption: str) -> Html | None:
    fields = {"input": Field("Input")} if len(dataset.tables) > 1 else {}
    fields |= {"reason": Field("Reason"), "rows": Field("Rows")}
    file = f"{LEDGER_FILES[ledger]}.csv"
    return show.table(dataset.reasons(ledger), fields, caption=caption, file=file)


def _columns(dataset: Dataset) -> list[str]:
    sentences = []
    for name, table in dataset.tables.items():
        where = f" from {name}" if len(dataset.tables) > 1 else ""
        lists = {"Optional columns absent": table.absent, "Columns ignored": table.ignored}
        sentences += [
            f"{kind}{where}: {fmt.listing(names, most=_MOST_NAMES)}."
            for kind, names in lists.items()
            if names
        ]
    return sentences
