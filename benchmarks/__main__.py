"""`make bench`: print a table of our time and memory beside each peer's."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.harness import Case, Timing, all_cases, run_ours, run_peer


def _cost(timing: Timing) -> str:
    seconds = f"{timing.seconds:.3g}" if timing.seconds < 100 else f"{timing.seconds:,.0f}"
    return f"{seconds} s, {timing.megabytes:,.0f} MB"


def _verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def _rows(case: Case, folder: Path) -> Iterator[list[str]]:
    run_ours(case, "prepare", folder)
    ours = run_ours(case, "ours", folder)
    limit = case.limit_seconds
    limits = [_verdict(f"{limit:g} s", ours.seconds <= limit)] if limit else []
    if not case.peers:
        yield [case.name, _cost(ours), "", "", "", *(limits or [""])]
    for peer in case.peers:
        theirs = run_peer(peer, folder)
        ratio = theirs.seconds / ours.seconds
        label = f"{peer.label} ({theirs.note})" if theirs.note else peer.label
        aims = [_verdict(f"{peer.target:g}x", ratio >= peer.target)] if peer.target else []
        targets = "; ".join([*aims, *limits])
        yield [case.name, _cost(ours), label, _cost(theirs), f"{ratio:,.1f}x", targets]


@click.command()
@click.argument("words", nargs=-1)
@click.option("--scale", is_flag=True, help="Run the usual and tenfold sizes instead.")
def main(words: tuple[str, ...], scale: bool) -> None:
    """Run the cases whose names hold any of WORDS, or all of them."""
    print("| Work | Tailwatch | Beside | Peer | Ratio | Target |\n|---|---|---|---|---|---|")
    for case in all_cases():
        named = not words or any(word.lower() in case.name.lower() for word in words)
        if named and case.scale == scale:
            with TemporaryDirectory() as folder:
                for row in _rows(case, Path(folder)):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
