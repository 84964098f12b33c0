"""The overruns study: features beside plain pandas."""

from pathlib import Path
from timeit import repeat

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


CASES = [
    Case(
        f"Overruns features and outcomes, {USUAL:,} reports",
        prepare_panel,
        features_and_outcomes,
        peers=(Peer("plain pandas groupby", "overruns_groupby.py"),),
    ),
]
