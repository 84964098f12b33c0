"""Checksums of files, and of the code that is installed."""

import hashlib
import sys
from pathlib import Path

from tailwatch.common.registry import PACKAGE


def checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def of_folder(folder: Path, pattern: str) -> list[tuple[str, str]]:
    """The path within the folder and the checksum of each file that matches."""
    files = sorted(file for file in folder.glob(pattern) if file.is_file())
    return [(file.relative_to(folder).as_posix(), checksum(file)) for file in files]


def installed() -> list[object]:
    """All of Tailwatch's source, Python's version, and the name and version of every library."""
    folders = (Path(entry) for entry in sys.path if entry)
    libraries = sorted({found.name for folder in folders for found in folder.glob("*.dist-info")})
    return [of_folder(PACKAGE, "**/*.py"), sys.version, libraries]
