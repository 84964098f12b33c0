"""The Aadhaar study's recommended method beside a plain version of the reference."""

from pathlib import Path
from time import perf_counter

from benchmarks.harness import Case, Peer


def prepare(folder: Path) -> None:
    from tailwatch.aadhaar import simulate
    from tailwatch.aadhaar.params import Params

    # Days without updates have no row, so a little more is simulated than is wanted.
    simulate.write(folder, Params().changed(simulation={"size": round(800_000 * 1.017)}))


def recommended(folder: Path) -> float:
    """From the cleaned table to risk, levels and findings."""
    from tailwatch import Aadhaar

    study, inputs = Aadhaar(), ("biometric", "demographic", "coordinates")
    dataset = study.load({name: folder / f"{name}.csv" for name in inputs})
    start = perf_counter()
    study.fit(dataset).predict()
    return perf_counter() - start


CASES = [
    Case(
        "Aadhaar recommended, 800,000 pincode-days",
        prepare,
        recommended,
        peers=(Peer("plain pandas and Keras reference", "plain_aadhaar.py"),),
    )
]
