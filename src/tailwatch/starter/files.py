"""`tailwatch init`: a commented parameter file to start from, and the folder's .gitignore."""

import json
import re
import shutil
import subprocess
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from tailwatch.build import notebook as notebooks
from tailwatch.common.params import files_named
from tailwatch.common.registry import StudyEntry
from tailwatch.errors import InputError

TO_DO = "## To do: "
_DATA_BLOCK = re.compile(r"^# data:.*\n(?:.+\n)*", re.MULTILINE)
_HEADING = "# Data, parameters, notebooks and reports stay out of git. Allow a file with !/its-name"
_ALLOWED = ("!/*.md", "!/*.py")
_DATA = re.compile(
    r"(?i).*\.(csv|tsv|tab|psv|dat|gz|zip|xls[xmb]?|ods|parquet|pq|feather|pkl|pickle|ipynb)"
)
_DATA_FOLDER = re.compile(r"(?i)(raw[ _-]?)?(data|exports?|downloads?|inputs?|reports)")
_FILES_SAMPLED = 200


def start(
    study: StudyEntry, folder: Path, data: Sequence[Path], *, notebook: bool, target: str | None
) -> list[Path]:
    """Write the starting files, never over an existing one, and return them.

    Whatever the data leaves open is listed in the parameter file, on lines that start with TO_DO.
    """
    parameter_file, copy = folder / study.example.name, folder / study.notebook.name
    written = [parameter_file, copy] if notebook else [parameter_file]
    for file in written:
        if file.exists():
            raise InputError(f"{file} already exists. Move it, or give another folder.")
    text, given = study.example.read_text(encoding="utf-8"), _files_of(data)
    files = list(dict.fromkeys(file for found in given.values() for file in found))
    cells = _as_shipped(study) if notebook else None
    folder.mkdir(parents=True, exist_ok=True)
    if data:
        from tailwatch.starter.block import data_block  # pandas is slow to import

        text = re.sub(r"^(?:# )?target:.*\n", "", text, flags=re.MULTILINE)
        example = _DATA_BLOCK.findall(text)[0]
        block, to_do = data_block(study, folder, given, example, target)
        asked = "".join(f"{TO_DO}{_one_line(item)}\n" for item in to_do)
        text = text.replace(example, asked + block, 1)
    written += _keep_out_of_git(folder, files)
    if cells:
        copy.write_text(json.dumps(cells, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        text += f"\nnotebook: {copy.name}  # `tailwatch run` uses this copy\n"
    parameter_file.write_text(text, encoding="utf-8")
    return written


def _as_shipped(study: StudyEntry) -> notebooks.Notebook:
    """The study's notebook, without the outputs, data path or edits that a checkout's may have."""
    notebook = notebooks.read(study.notebook)
    if notebooks.edits(notebook) and shutil.which("git"):
        command = ["git", "show", f"HEAD:./{study.notebook.name}"]
        kept = subprocess.run(command, cwd=study.notebook.parent, capture_output=True, check=False)
        notebook = json.loads(kept.stdout) if kept.returncode == 0 else notebook
    if notebooks.edits(notebook):
        raise InputError(
            f"{study.notebook} has been edited, and its edits would apply to your new data. "
            "Restore it, or copy it yourself if you want them."
        )
    notebooks.strip(notebook)
    for cell in (cell for cell in notebook["cells"] if "parameters" in notebooks.tags(cell)):
        cell["source"] = [f'{notebooks.PARAMETER} = "{study.example.name}"']
    return notebook


def _files_of(data: Sequence[Path]) -> dict[Path, list[Path]]:
    """Each file, folder or pattern that was given, and the files that it names today."""
    given = {path: files_named(str(path.expanduser()), Path()) for path in data}
    for path in (path for path, files in given.items() if not files):
        raise InputError(f"--data {path} names no file. Give a table, a folder or a pattern.")
    return {path.expanduser(): files for path, files in given.items() if path.name[:2] != "~$"}


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _keep_out_of_git(folder: Path, data: Sequence[Path]) -> list[Path]:
    """Ignore all in the folder but code, Markdown, dotfiles and what else the user has there.

    Returns the file, unless git ignores everything here already.
    """
    file, folder = folder / ".gitignore", folder.resolve()
    theirs = file.read_bytes() if file.exists() else b""
    names = sorted(entry.name for entry in folder.iterdir() if not entry.name.startswith("."))
    ignored = _ignored_by_git(folder, [*names, "any.name"])
    if _HEADING.encode() in theirs or "any.name" in ignored:
        return []
    given = {path.resolve() for path in data}
    kept = [n for n in names if n not in ignored and _is_unrelated(folder / n, given)]
    nested = {
        f"/{_literal(path.parent.relative_to(folder).as_posix())}/*{_literal(path.suffix)}"
        for path in given
        if any(path.is_relative_to(folder / name) for name in kept)
    }
    lines = [
        _HEADING,
        "/[!.]*",
        ".ipynb_checkpoints/",
        *_ALLOWED,
        *(f"!/{_literal(name)}" for name in kept),
        *sorted(nested),
        *(
            f"/{_literal(name)}"
            for name in names
            if name in ignored and name.endswith(("md", "py"))
        ),
    ]
    # The user's own rules come last, so they win.
    ours = "".join(f"{line}\n" for line in lines).encode()
    file.write_bytes(ours + b"\n" + theirs if theirs else ours)
    return [file]


def _ignored_by_git(folder: Path, names: list[str]) -> set[str]:
    """Allowing one of these would overrule a parent folder's .gitignore."""
    if not shutil.which("git"):
        return set()
    answer = subprocess.run(
        ["git", "check-ignore", "-z", "--stdin"],
        input="".join(f"./{name}\0" for name in names),
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    return {name.removeprefix("./") for name in answer.stdout.split("\0")}


def _is_unrelated(entry: Path, given: set[Path]) -> bool:
    if not entry.is_dir():
        return not _is_data(entry, given)
    files = list(islice((path for path in entry.rglob("*") if path.is_file()), _FILES_SAMPLED))
    mostly_data = 2 * sum(_is_data(path, given) for path in files) >= len(files)
    return not (mostly_data or _DATA_FOLDER.fullmatch(entry.name))


def _is_data(file: Path, given: set[Path]) -> bool:
    if file.suffix in (".yaml", ".yml") and file.is_file():
        return bool(re.search(rb"(?m)^study:", file.read_bytes()))
    return file in given or bool(_DATA.fullmatch(file.name))


def _literal(name: str) -> str:
    return re.sub(r"([\\*?\[ ])", r"\\\1", name).replace("\n", "?")
