"""`tailwatch init`: a commented parameter file to start from."""

import re
from collections.abc import Sequence
from pathlib import Path

from tailwatch.common.registry import StudyEntry
from tailwatch.errors import InputError
from tailwatch.starter.ignore import keep_out_of_git

TO_DO = "## To do: "
_DATA_BLOCK = re.compile(r"^# data:.*\n(?:.+\n)*", re.MULTILINE)


def start(
    study: StudyEntry, folder: Path, data: Sequence[Path], *, notebook: bool, target: str | None
) -> list[Path]:
    """Write the starting files, never over an existing one, and return them.

    Whatever the data leaves open is listed in the parameter file, on lines that start with TO_DO.
    """
    parameter_file, copy = folder / study.example.name, folder / study.notebook.name
    for file in (parameter_file, *[copy] * notebook):
        if file.exists():
            raise InputError(f"{file} already exists. Move it, or give another folder.")
    text, files = study.example.read_text(encoding="utf-8"), []
    if data:
        from tailwatch.starter.block import data_block  # pandas is slow to import
        from tailwatch.starter.paths import expanded

        files = expanded(data)
        text = re.sub(r"^(?:# )?target:.*\n", "", text, flags=re.MULTILINE)
        example = _DATA_BLOCK.findall(text)[0]
        block, to_do = data_block(study, folder, files, example, target)
        text = text.replace(
            example, "".join(f"{TO_DO}{_one_line(item)}\n" for item in to_do) + block, 1
        )
    folder.mkdir(parents=True, exist_ok=True)
    written = [parameter_file, *[copy] * notebook, *keep_out_of_git(folder, files)]
    if notebook:
        cells = study.notebook.read_text(encoding="utf-8")
        copy.write_text(
            cells.replace(f"../params/{study.example.name}", study.example.name), "utf-8"
        )
        text += f"\nnotebook: {copy.name}  # `tailwatch run` uses this copy\n"
    parameter_file.write_text(text, encoding="utf-8")
    return written


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))
