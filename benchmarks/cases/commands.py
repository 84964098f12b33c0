"""The commands as an analyst types them, beside the last release."""

from functools import partial

from benchmarks.harness import HERE, Case, Peer
from benchmarks.timed_command import describe, median_seconds

REAL = HERE.parents[1] / "shared" / "params"
RELEASED = Peer("Tailwatch 0.2.0", "last_release.py")


def _case(name: str, command: list[str], runs: int) -> Case:
    ours = partial(median_seconds, HERE.parent)
    return Case(name, partial(describe, command, runs), ours, (RELEASED,))


CASES = [_case("`make reports` from clean", ["make", "reports", "OUT={out}"], runs=3)]
if REAL.is_dir():
    QUICK = [".venv/bin/tailwatch", "run", "--quick", "--out={out}"]
    CASES += [
        _case(f"`run --quick` on {name}.yaml", [*QUICK, str(REAL / f"{name}.yaml")], runs=5)
        for name in ("nyc", "districts", "covid", "abalone")
    ]
