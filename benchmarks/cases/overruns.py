"""The overruns study: features beside plain pandas, and the whole report at scale."""

import os
from functools import partial
from pathlib import Path
from timeit import repeat, timeit

from benchmarks.harness import Case, Peer

USUAL = 443_000


def prepare_panel(folder: Path) -> None:
    from tailwatch.overruns import load
    from tailwatch.overruns.params import Params

    load.load(Params(simulation={"size": USUAL})).frame.to_parquet(folder / "panel.parquet")


def features_and_outcomes(folder: Path) -> float:
    import pandas as pd

    from tailwatch.overruns import outcomes
    from tailwatch.overruns.features import reference
    from tailwatch.overruns.params import Overrun

    panel = pd.read_parquet(folder / "panel.parquet")

    def work() -> None:
        reference.build(panel, (150, 1000))
        outcomes.label(panel, 12, Overrun())

    return min(repeat(work, repeat=3, number=1))


def prepare_reports(folder: Path, size: int) -> None:
    from tailwatch.overruns import simulate
    from tailwatch.overruns.params import Params

    file = simulate.write(folder, Params(simulation={"size": size})).reports[0]
    (folder / "params.yaml").write_text(f"study: overruns\ndata:\n  reports: {file.name}\n")


def whole_report(folder: Path) -> float:
    """From the CSV to the page, with an empty cache and folds chosen from the data."""
    from tailwatch.build.run import build

    os.environ["TAILWATCH_CACHE"] = str(folder / "cache")
    return timeit(lambda: build(folder / "params.yaml", folder / "out"), number=1)


CASES = [
    Case(
        f"Overruns features and outcomes, {USUAL:,} reports",
        prepare_panel,
        features_and_outcomes,
        peers=(Peer("plain pandas groupby", "overruns_groupby.py", target=10),),
    ),
    *(
        Case(
            f"Overruns report, {size:,} reports",
            partial(prepare_reports, size=size),
            whole_report,
            limit_seconds=limit,
            scale=True,
        )
        for size, limit in ((USUAL, 60), (10 * USUAL, None))
    ),
]
