"""From what was typed after --data to files, and from files to how a parameter file names them."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from tailwatch.errors import InputError

_TABLE = re.compile(r"(?i).*\.(csv|tsv|gz|xls[xmb]?|ods|parquet|pq)")


def expanded(given: Sequence[Path]) -> list[Path]:
    """Each file, the tables in each folder, and the matches of each pattern."""
    files = []
    for path in given:
        if path.is_file():
            found = [path]
        elif path.is_dir():
            found = sorted(file for file in path.iterdir() if _TABLE.fullmatch(file.name))
        else:
            found = _matches(str(path))
        if not found:
            raise InputError(f"--data {path} names no file. Give a table, a folder or a pattern.")
        files += [file.resolve() for file in found if not file.name.startswith("~$")]
    return list(dict.fromkeys(files))


def named_from(folder: Path, files: Sequence[Path]) -> str | list[str]:
    """A pattern if one matches just these files, so that next month's is read too; else a list."""
    names = [Path(os.path.relpath(file, folder.resolve())).as_posix() for file in files]
    if len(names) == 1:
        return names[0]
    # Cut back to whole words, and leave out the year that these files happen to share.
    start = os.path.commonprefix(names)  # noqa: RUF071
    directory, slash, stem = start.rpartition("/")
    stem = re.sub(r"[^\W_]*$", "", re.sub(r"\d.*", "", stem))
    suffix = "".join(re.findall(r"(?:\.[A-Za-z]+)+$", files[0].name))
    pattern = f"{glob.escape(directory + slash + stem)}*{suffix}"
    matched = {
        file.resolve() for file in _matches(f"{glob.escape(str(folder.resolve()))}/{pattern}")
    }
    return pattern if matched == set(files) else names


def _matches(pattern: str) -> list[Path]:
    found = map(Path, sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207
    return [file for file in found if file.is_file() and not file.name.startswith("~$")]
