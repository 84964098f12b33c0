"""`make bench`: print a table of our time and memory beside each peer's."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.harness import Case, all_cases, run_ours, run_peer


def _rows(case: Case, folder: Path) -> Iterator[list[str]]:
    run_ours(case, "prepare", folder)
    ours = run_ours(case, "ours", folder)
    if not case.peers:
        yield [case.name, str(ours), "", "", ""]
    for peer in case.peers:
        theirs = run_peer(peer, folder)
        label = f"{peer.label} ({theirs.note})" if theirs.note else peer.label
        yield [case.name, str(ours), label, str(theirs), f"{theirs.seconds / ours.seconds:,.1f}x"]


@click.command()
@click.argument("words", nargs=-1)
def main(words: tuple[str, ...]) -> None:
    """Run the cases whose names hold any of WORDS, or all of them."""
    print("| Work | Tailwatch | Beside | Peer | Ratio |\n|---|---|---|---|---|")
    for case in all_cases():
        if not words or any(word.lower() in case.name.lower() for word in words):
            with TemporaryDirectory() as folder:
                for row in _rows(case, Path(folder)):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
