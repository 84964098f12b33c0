"""`make results`: print the manual's tables of results for the given parameter files.

Each study's module here has `tables(params)`, which takes `Params` by their file's stem and yields
frames whose cells are already written as the manual shows them.
"""

from collections import defaultdict
from importlib import import_module
from pathlib import Path

import click
import pandas as pd

from tailwatch import parallel
from tailwatch.build.job import Job


def markdown(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.fillna("").to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(files: tuple[Path, ...]) -> None:
    """Fit and evaluate each parameter file's study, and print each study's tables."""
    parallel.configure()
    by_study = defaultdict(dict)
    for job in map(Job.read, files):
        by_study[job.study.name][job.file.stem] = job.params
    for study, params in by_study.items():
        for table in import_module(f"benchmarks.results.{study}").tables(params):
            print(f"\n{study}\n\n{markdown(table)}", flush=True)


if __name__ == "__main__":
    main()
