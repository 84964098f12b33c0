"""What was understood from the files, in words for a terminal."""

from collections.abc import Iterator

from tailwatch.tables.dataset import Dataset
from tailwatch.tables.table import Table


def describe(dataset: Dataset) -> str:
    lines = ["Simulated data: the parameter file has no 'data:'."] if dataset.simulated else []
    for name, table in dataset.tables.items():
        lines.append(f"{name}: {', '.join(source.name for source in table.sources)}")
        lines += (f"  {line}" for line in _table_lines(dataset, name, table))
    if dataset.period:
        lines.append("Period: {} to {}".format(*(str(end)[:10] for end in dataset.period)))
    return "\n".join([*lines, *dataset.repairs, *dataset.notes])


def _table_lines(dataset: Dataset, name: str, table: Table) -> Iterator[str]:
    used, read = len(table.frame), table.rows_read
    yield f"{read:,} rows read = {used:,} used + {read - used:,} set aside"
    for verb, reasons in (
        ("set aside", dataset.reasons("aside")),
        ("flagged", dataset.reasons("flags")),
    ):
        for entry in reasons[reasons["input"] == name].itertuples():
            yield f"  {entry.rows:,} {verb}: {entry.reason}"
    yield from table.provenance
    sources = {ours: theirs for source in table.sources for ours, theirs in source.used.items()}
    yield "Columns used: " + ", ".join(
        ours if theirs == [ours] else f"{ours} (from {' or '.join(theirs)})"
        for ours, theirs in sources.items()
    )
    if table.absent:
        yield f"Optional columns absent: {', '.join(table.absent)}"
    if table.ignored:
        yield f"Columns ignored: {', '.join(table.ignored)}"
