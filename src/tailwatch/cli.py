"""The `tailwatch` command. Each command imports what it needs, so that help is instant."""

import atexit
import gc
import json
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from tailwatch.common.registry import COLLECT_AFTER, STUDIES
from tailwatch.errors import BuildError, InputError

_EXPECTED = (InputError, BuildError, OSError, MemoryError)
_FAILED, _HAS_NEW = 1, 3  # exit statuses
_PATH = click.Path(path_type=Path)
_out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="reports",
    show_default=True,
    help="The folder of reports.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tailwatch")
def main() -> None:
    """Find the rare, costly cases in an operational log, and see how far to trust that."""
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(gc.freeze)  # the system frees the memory sooner than the collector would


@main.command()
@click.argument("params", nargs=-1, required=True, type=_PATH)
@_out_option
@click.option("--quick", is_flag=True, help="Give the answer without rerunning the evidence.")
@click.option("--force", is_flag=True, help="Rebuild reports that are up to date too.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each report.")
@click.option("--exit-on-new", is_flag=True, help="Exit with status 3 if a list has new items.")
def run(
    params: tuple[Path, ...], out: Path, quick: bool, force: bool, as_json: bool, exit_on_new: bool
) -> None:
    """Build OUT/<name>/report.html for each parameter file, and print its finding.

    --json and --exit-on-new count new items once, so the same data raises no second alarm.
    """
    from tailwatch.build import batch
    from tailwatch.build.index import write_index

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Given this optional module, jsonschema spends a second on a parser that no notebook needs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    statuses = set()
    try:
        shared = batch.able_to_share(params, out, quick=quick, force=force)
        flags = {"quick": quick, "force": force, "json": as_json, "exit-on-new": exit_on_new}
        options = [f"--out={out}", *(f"--{flag}" for flag, given in flags.items() if given)]
        with closing(batch.side_by_side(shared, options)) as processes:
            for ended in processes:
                statuses.add(ended.returncode)
                click.echo(ended.stdout, nl=False)
                click.echo(ended.stderr, nl=False, err=True)
        for file in (file for file in params if file not in shared):
            statuses.add(_run_one(file, out, quick, force, as_json, exit_on_new))
    finally:
        with _as_message():
            if out.is_dir() and not write_index(out):
                click.echo(f"{out / 'index.html'} is not Tailwatch's and was left alone.", err=True)
    sys.exit(_FAILED if statuses - {0, _HAS_NEW} else max(statuses))


def _run_one(
    file: Path, out: Path, quick: bool, force: bool, as_json: bool, exit_on_new: bool
) -> int:
    """Build one report, say how that went, and return the exit status."""
    from tailwatch.build.run import build, digest

    try:
        outcome = build(file, out, quick=quick, force=force, progress=sys.stderr.isatty())
        brief = digest(outcome, once=as_json or exit_on_new)
    except Exception as error:  # whatever went wrong, the other reports are still built
        click.echo(f"{file.stem}: failed. {_message(error)}", err=True)
        if as_json:
            blank = {"finding": None, "data_date": None, "new": 0, "warnings": (), "page": None}
            click.echo(json.dumps({"name": file.stem, **blank, "error": _message(error)}))
        return _FAILED
    if as_json:
        click.echo(json.dumps(brief))
    else:
        click.echo(f"{file.stem}: {'built' if outcome.rebuilt else 'up to date'}, {outcome.page}")
        finding = "".join(filter(str.isprintable, " ".join(brief["finding"].split())))
        click.echo(f"  {'Simulated data: ' if brief['simulated'] else ''}{finding}")
        for warning in brief["warnings"]:
            click.echo(f"  {warning}", err=True)
    return _HAS_NEW if exit_on_new and brief["new"] else 0


@main.command()
@click.argument("params", type=_PATH)
@click.option("--dump", type=_PATH, help="Write the cleaned table to this CSV file.")
def check(params: Path, dump: Path | None) -> None:
    """Read and validate the data, and print what was understood."""
    from tailwatch.build.job import Job

    with _as_message():
        job = Job.read(params)
        from tailwatch import cache
        from tailwatch.tables import write_csv

        inputs = [job.file, job.notebook, *job.data_files]
        if dump and dump.exists() and any(dump.samefile(file) for file in inputs):
            raise InputError(f"{dump} is one of the inputs. Give --dump another name.")
        if dump and dump.is_file() and dump.stat().st_size and not cache.is_noted(dump):
            raise InputError(f"{dump} is not an earlier dump. Move it, or give another name.")
        dataset = job.study.room("load").load(job.params)
        click.echo(dataset.summary())
        if dump:
            write_csv(dataset.frame, dump)
            if dump.is_file():
                cache.note(dump)


@main.command()
@click.argument("study", type=click.Choice(list(STUDIES)))
@click.argument("paths", metavar="[FOLDER]", nargs=-1, type=_PATH)
@click.option(
    "--data",
    multiple=True,
    type=_PATH,
    help="Your files, or their folder or pattern. Their headers give the proposed mapping.",
)
@click.option("--target", help="For the imbalanced study, the column to predict [the first].")
@click.option("--notebook", is_flag=True, help="Also write a notebook to edit, which run uses.")
def init(
    study: str, paths: tuple[Path, ...], data: tuple[Path, ...], target: str | None, notebook: bool
) -> None:
    """Write a commented parameter file to start from, in FOLDER or else here."""
    from tailwatch.starter.files import TO_DO, start

    # The shell turns --data *.csv into one option and further arguments.
    files = [path for path in paths if data and path.is_file()]
    folder, *others = [path for path in paths if path not in files] or [Path()]
    if others or folder.is_file():
        raise click.UsageError("Give one folder to write in, and your files after --data.")
    with _as_message():
        written = start(STUDIES[study], folder, [*data, *files], notebook=notebook, target=target)
    for file in written:
        click.echo(f"Wrote {file}")
    for line in written[0].read_text(encoding="utf-8").splitlines():
        if line.startswith(TO_DO):
            click.echo(line.lstrip("# "))
    click.echo(f"Read {written[0]}, then use 'tailwatch check' and 'tailwatch run' on it.")


@main.command()
@_out_option
def clean(out: Path) -> None:
    """Delete the reports and cached steps that Tailwatch wrote, and nothing else."""
    from tailwatch import cache
    from tailwatch.build.folder import report_folders
    from tailwatch.build.index import remove_index

    with _as_message():
        for folder in report_folders(out):
            with folder.lock():
                folder.remove()
            if folder.path.exists():
                click.echo(f"Kept the issued lists, and what you added or edited, in {folder.path}")
        remove_index(out)
        cache.clear()


def _message(error: BaseException) -> str:
    if not isinstance(error, _EXPECTED):
        return "".join(traceback.format_exception(error))
    text = "There is not enough memory for this input." if isinstance(error, MemoryError) else error
    return "\n".join([str(text), *getattr(error, "__notes__", [])])


@contextmanager
def _as_message() -> Iterator[None]:
    try:
        yield
    except _EXPECTED as error:
        raise click.ClickException(_message(error)) from None
