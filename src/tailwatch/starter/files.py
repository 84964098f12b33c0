"""`tailwatch init`: a commented parameter file to start from, and the folder's .gitignore."""

import glob
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile
from pathlib import Path

from tailwatch.build import notebook as notebooks
from tailwatch.common.params import files_named
from tailwatch.common.registry import StudyEntry
from tailwatch.errors import InputError
from tailwatch.starter.proposal import MOST_LISTED, Proposal, quoted
from tailwatch.tables.dates import MONTHS, month_in

Given = dict[Path, list[Path]]  # each file, folder or pattern given, and the files it names today

TO_DO = "## To do: "
_HEADING = "# Data, parameters, notebooks and reports stay out of git. Allow a file with !/its-name"
_DATA = r"(?i).*\.(csv|tsv|tab|psv|dat|gz|zip|xls[xmb]?|ods|parquet|pq|feather|pkl|pickle|ipynb)"
_DATA_FOLDER = r"(?i)(raw[ _-]?)?(data|exports?|downloads?|inputs?|reports)"
_FILES_SAMPLED = 200


def start(
    study: StudyEntry, folder: Path, data: Sequence[Path], *, notebook: bool, target: str | None
) -> list[Path]:
    """Write the starting files, never over an existing one, and return them.

    Whatever the data leaves open is listed in the parameter file, on lines that start with TO_DO.
    """
    parameter_file, copy = folder / study.example.name, folder / study.notebook.name
    written = [parameter_file, copy] if notebook else [parameter_file]
    for file in filter(Path.exists, written):
        raise InputError(f"{file} already exists. Move it, or give another folder.")
    paths = (path.expanduser() for path in data if not path.name.startswith("~$"))
    given = {path: files_named(str(path), Path()) for path in paths}
    for path in (path for path, files in given.items() if not files):
        raise InputError(f"--data {path} names no file. Give a table, a folder or a pattern.")
    cells = _as_shipped(study) if notebook else None
    folder.mkdir(parents=True, exist_ok=True)
    text = study.example.read_text(encoding="utf-8")
    text = _with_data(text, study, folder.resolve(), given, target) if given else text
    written += _keep_out_of_git(folder, {file.resolve() for file in chain(*given.values())})
    if cells:
        copy.write_text(json.dumps(cells, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        text += f"\nnotebook: {copy.name}  # `tailwatch run` uses this copy\n"
    parameter_file.write_text(text, encoding="utf-8")
    return written


def _with_data(text: str, study: StudyEntry, folder: Path, given: Given, target: str | None) -> str:
    """The example's text with a `data:` block for these files. Its other keys stay as comments."""
    files, inputs = list(dict.fromkeys(chain(*given.values()))), study.room("load").INPUTS
    proposal = Proposal(files, inputs)
    tables, to_do = proposal.tables, proposal.to_do
    keys = dict.fromkeys(files, next(iter(inputs))) | {table.file: table.key for table in tables}
    own = {key: [file for file in files if keys[file] == key] for key in inputs}
    entries = {key: quoted(_paths(key, own[key], given, folder, to_do)) for key in own if own[key]}
    entries |= proposal.entries
    block = "data:\n" + "".join(f"  {key}: {entry}\n" for key, entry in entries.items())
    example = re.findall(r"(?m)^# data:.*\n(?:.+\n)*", text)[0]
    spare = list(tables[0].spare)[:MOST_LISTED] if tables else []
    for key, value, rest in re.findall(r"(?m)^#   (\w+):(.*?)(  # .*\n(?:#    .*\n)*|\n)", example):
        value = f" {quoted(spare)}" if spare and key in ("features", "carry") else value
        block += "" if key in entries else f"  # {key}:{value}" + rest.replace("\n#   ", "\n  # ")
    if "target" in study.room("params").Params.model_fields:
        if not target:
            target = next((h for table in tables for h in table.frame.select_dtypes("float")), "")
            to_do.append("Check target. Without --target, it is the first column of numbers.")
        text = re.sub(r"(?m)^(?:# )?target:.*\n", "", text)
        block += f"target: {quoted(target)}  # the column to predict\n"
    lines = ("".join(filter(str.isprintable, " ".join(item.split()))) for item in to_do)
    return text.replace(example, "".join(f"{TO_DO}{line}\n" for line in lines) + block, 1)


def _paths(
    key: str, files: list[Path], given: Given, folder: Path, to_do: list[str]
) -> str | list[str]:
    """How to name an input's files so that the next export is read too.

    A folder or pattern stays as it was given, unless it holds another input's files as well.
    """
    kept = [path for path, found in given.items() if not path.is_file() and {*found} <= {*files}]
    rest = [file for file in files if not any(file in given[path] for path in kept)]
    loose = [_relative(file, folder) for file in rest]
    patterns = _patterns(loose) if len(rest) > 1 or not given.keys() >= {*rest} else ()
    if fitting := [pattern for pattern in patterns if {*files_named(pattern, folder)} == {*rest}]:
        loose = fitting[:1]
    elif len(rest) > 1 or month_in(file.name for file in rest):
        to_do.append(
            f"data.{key} names each file, so a new export will not be read. "
            "To have it read, give a folder or a pattern such as exports/*.csv."
        )
    names = [*(_relative(path, folder) for path in kept), *loose]
    return names[0] if len(names) == 1 else names


def _relative(path: Path, folder: Path) -> str:
    """A file, folder or pattern as the parameter file in `folder` names it."""
    fixed = Path(*takewhile(lambda part: path.exists() or not glob.has_magic(part), path.parts))
    try:
        start = Path(os.path.relpath(fixed.resolve(), folder)).as_posix()
    except ValueError:  # on another Windows drive
        start = fixed.resolve().as_posix()
    return start if path.exists() else Path(glob.escape(start), path.relative_to(fixed)).as_posix()


def _patterns(paths: Sequence[str]) -> Iterator[str]:
    """Patterns that keep the words which the names share, short of any number or month.

    >>> list(_patterns(["in/2024-01_sales.csv", "in/2024-02_sales.csv"]))
    ['in/*.csv', 'in/*_sales.csv']
    """

    def shared(names: Sequence[str], way: int) -> str:
        common = os.path.commonprefix([re.findall(r"[^\W\d_]+|.", name)[::way] for name in names])  # noqa: RUF071
        words = takewhile(lambda word: not (word.isdigit() or word.lower() in MONTHS), common)
        return glob.escape("".join(list(words)[::way]))

    *folders, files = zip(*(path.split("/") for path in paths), strict=False)
    above = [glob.escape(n[0]) if len(set(n)) == 1 else f"{shared(n, 1)}*" for n in folders]
    for end in (Path(f"a{shared(files, -1)}").suffix, shared(files, -1)):
        yield "/".join([*above, f"{shared(files, 1).removesuffix(end)}*{end}"])


def _as_shipped(study: StudyEntry) -> notebooks.Notebook:
    """The study's notebook, without the outputs, data path or edits that a checkout's may have."""
    notebook = notebooks.read(study.notebook)
    if notebooks.edits(notebook):
        committed = _git(study.notebook.parent, "show", f"HEAD:./{study.notebook.name}")
        notebook = json.loads(committed) if committed else notebook
    if notebooks.edits(notebook):
        raise InputError(
            f"{study.notebook} has been edited, and its edits would apply to your new data. "
            "Restore it, or copy it yourself if you want them."
        )
    notebooks.strip(notebook)
    for cell in (cell for cell in notebook["cells"] if "parameters" in notebooks.tags(cell)):
        cell["source"] = [f'{notebooks.PARAMETER} = "{study.example.name}"']
    return notebook


def _keep_out_of_git(folder: Path, data: set[Path]) -> list[Path]:
    """Ignore all in the folder but code, Markdown, dotfiles and what else the user has there.

    Returns the file, unless git ignores everything here already.
    """
    file, folder = folder / ".gitignore", folder.resolve()
    theirs = file.read_bytes() if file.exists() else b""
    names = sorted(entry.name for entry in folder.iterdir() if not entry.name.startswith("."))
    # Allowing one of these would overrule a parent folder's .gitignore.
    answer = _git(folder, "check-ignore", "-z", "--stdin", given="\0".join([*names, "any.name"]))
    if _HEADING.encode() in theirs or "any.name" in (ignored := answer.split("\0")):
        return []
    kept = [name for name in names if name not in ignored and not _is_data(folder / name, data)]
    nested = [p.relative_to(folder) for n in kept for p in data if p.is_relative_to(folder / n)]
    lines = [_HEADING, "/[!.]*", ".ipynb_checkpoints/", "!/*.md", "!/*.py"]
    lines += (f"!/{_literal(name)}" for name in kept)
    lines += sorted({f"/{_literal(p.parent.as_posix())}/*{_literal(p.suffix)}" for p in nested})
    lines += (f"/{_literal(name)}" for name in ignored if name.endswith((".md", ".py")))
    file.write_bytes("\n".join([*lines, ""]).encode() + theirs)  # their rules come last, and win
    return [file]


def _git(folder: Path, *arguments: str, given: str = "") -> str:
    """What git answers; nothing if it fails or is not installed."""
    if not shutil.which("git"):
        return ""
    run = subprocess.run(["git", *arguments], input=given.encode(), cwd=folder, capture_output=True)
    return run.stdout.decode()


def _is_data(path: Path, data: set[Path]) -> bool:
    """A table, notebook or parameter file; or a folder that is named for them or mostly them."""
    if path.is_dir():
        files = islice(filter(Path.is_file, path.rglob("*")), _FILES_SAMPLED)
        found = [_is_data(file, data) for file in files]
        return 2 * sum(found) >= len(found) or bool(re.fullmatch(_DATA_FOLDER, path.name))
    if path.suffix in (".yaml", ".yml") and path.is_file():
        return bool(re.search(rb"(?m)^study:", path.read_bytes()))
    return path in data or bool(re.fullmatch(_DATA, path.name))


def _literal(name: str) -> str:
    return re.sub(r"([\\*?\[ ])", r"\\\1", name).replace("\n", "?")
