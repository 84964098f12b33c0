"""Keep what a build writes out of git, wherever it is written."""

from collections.abc import Iterable
from pathlib import Path

IGNORE_FILE = ".gitignore"
_REASON = "# Tailwatch's reports hold data, so they stay out of git."


def ignore(folder: Path, patterns: Iterable[str]) -> None:
    """Add the patterns to the folder's .gitignore. Lines that are there already stay."""
    file = folder / IGNORE_FILE
    lines = file.read_bytes().splitlines() if file.exists() else []
    wanted = [_REASON, *patterns, *([] if lines else [f"/{IGNORE_FILE}"])]
    missing = [line.encode() for line in wanted if line.encode() not in lines]
    if missing and b"*" not in lines:
        with file.open("ab") as stream:
            if lines:
                stream.write(b"\n")  # the last line may lack its end
            stream.writelines(line + b"\n" for line in missing)


def remove_if_alone(folder: Path) -> None:
    """Delete a folder that holds nothing, or only a .gitignore that Tailwatch began."""
    file = folder / IGNORE_FILE
    if list(folder.iterdir()) == [file] and b"out of git." in file.read_bytes().partition(b"\n")[0]:
        file.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()
