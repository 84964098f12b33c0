"""`tailwatch init`: a commented parameter file to start from."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from tailwatch.errors import InputError
from tailwatch.studies import Study

_DATA_BLOCK = re.compile(r"^# data:\n(?:.+\n)*", re.MULTILINE)
_IGNORED = "csv tsv txt gz xlsx xlsm parquet"


def start(
    study: Study, folder: Path, data: Sequence[Path], *, notebook: bool, target: str | None
) -> list[Path]:
    """Write the starting files, never over an existing one, and return them."""
    parameter_file = folder / study.example.name
    text = study.example.read_text(encoding="utf-8")
    if data:
        block = "".join(f"{line}\n" for line in _data_lines(study, folder, data, target))
        text = _DATA_BLOCK.sub(lambda _: block, _without_live(text, "target"), count=1)
    files = {}
    if notebook:
        files[folder / study.notebook.name] = study.notebook.read_text(encoding="utf-8").replace(
            f"../params/{study.example.name}", study.example.name
        )
        text += f"\nnotebook: {study.notebook.name}  # `tailwatch run` uses this copy\n"
    files = {parameter_file: text} | files
    if taken := [file for file in files if file.exists()]:
        raise InputError(f"{taken[0]} already exists. Move it, or give another folder.")
    if not (folder / ".gitignore").exists():
        patterns = "".join(f"*.{suffix}\n" for suffix in _IGNORED.split())
        files[folder / ".gitignore"] = f"# Data and reports stay out of git.\nreports/\n{patterns}"
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        file.write_text(content, encoding="utf-8")
    return list(files)


def _data_lines(study: Study, folder: Path, data: Sequence[Path], target: str | None) -> list[str]:
    from tailwatch.tables.formats import read_grid  # pandas is slow to import
    from tailwatch.tables.headers import fold, propose

    inputs = study.room("load").INPUTS
    columns = {column.name: column for group in inputs.values() for column in group}
    names = [name for c in columns.values() for name in (c.name, *c.aliases, *c.hints)]
    files: dict[str, list[str]] = {}
    mapping: dict[str, str | None] = {}
    header: list[str] = []
    for file in data:
        header = [text for text in read_grid(file, names).header if text]
        proposals = {key: propose(header, group) for key, group in inputs.items()}
        key = max(inputs, key=lambda key: len(proposals[key]))
        files.setdefault(key, []).append(os.path.relpath(file.resolve(), folder.resolve()))
        mapping = {c.name: proposals[key].get(c.name) for c in inputs[key]} | mapping

    lines = ["data:"]
    for key in inputs:
        paths = files.get(key)
        lines.append(
            f"  {key}: {_quoted(paths[0] if len(paths) == 1 else paths)}"
            if paths
            else f"  # {key}:"
        )
    lines += [
        "  # date_order: day-first  # or month-first; needed only when the dates cannot decide it",
        "  # decimal: point  # or comma; needed only when the numbers cannot decide it",
        "  # sheet: Sheet1  # needed only when several sheets hold the columns",
    ]
    if mapping:
        lines.append("  columns:  # ours: yours. Proposed from the headers, so check each one.")
    for name, found in mapping.items():
        if found is None:
            need = "required: name your column" if columns[name].needed else "optional"
            lines.append(f"    # {name}:  # {need}")
        elif fold(found) in map(fold, (name, *columns[name].aliases)):
            lines.append(f"    # {name}: {_quoted(found)}  # found by its name")
        else:
            lines.append(f"    {name}: {_quoted(found)}")
    if "target" in study.room("params").Params.model_fields:
        lines.append(f"target: {_quoted(target or header[0])}  # the column to predict")
    return lines


def _without_live(text: str, key: str) -> str:
    return re.sub(rf"^(?:# )?{key}:.*\n", "", text, flags=re.MULTILINE)


def _quoted(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON is YAML, with every character safe
