"""Two sections of every page: the account of the rows read, and what this cycle changed."""

import os
from collections.abc import Iterator

from tailwatch.common import fmt
from tailwatch.common.fmt import say
from tailwatch.common.registry import ISSUED, RESULTS_VARIABLE
from tailwatch.cycles import Cycle, Tracker
from tailwatch.cycles.dismissals import CLEARLY_WORSE
from tailwatch.report import show
from tailwatch.report.fields import as_text
from tailwatch.report.glossary import Glossary
from tailwatch.report.markup import Html, part
from tailwatch.tables import Dataset
from tailwatch.tables.table import Ledger

LEDGER_FILES: dict[Ledger, str] = {"aside": "set_aside", "flags": "flagged"}
_GLOSSARY = Glossary("data")
_MOST_NAMES, _LONGEST_ID = 20, 80


def data_section(dataset: Dataset) -> Html:
    """The repairs are listed only in JupyterLab, since a built page gives them a section."""
    accounts = dataset.accounts()
    first, last = map(as_text, dataset.period) if dataset.period else (None, None)
    summary = say(
        "{read:count} rows read = {used:count} used + {set_aside:count} set aside."
        "[ The data runs from {first} to {last}.]",
        **accounts[["read", "used", "set_aside"]].sum(),
        first=first,
        last=last,
    )
    by_input = accounts if len(accounts) > 1 else None
    return show.together(
        show.text(summary),
        show.points(*([] if RESULTS_VARIABLE in os.environ else dataset.repairs), *dataset.notes),
        _GLOSSARY.table(by_input, "input read used set_aside", "Rows by input"),
        _reasons(dataset, "aside", "Rows set aside"),
        _reasons(dataset, "flags", "Rows kept that look wrong"),
        show.note(*dict.fromkeys(_origins(dataset))),
    )


def cycle_section(tracker: Tracker) -> Html:
    tracker.listed  # noqa: B018  (marking the list is what counts its changes)
    cycle = tracker.cycle
    return show.together(
        show.text(_since_last_list(cycle), *_effects_of_reviews(cycle)),
        *(part("paragraph", [warning], "notice") for warning in cycle_warnings(cycle)),
        show.note("This is a replay, so no list is kept." if cycle.replay else None),
    )


def cycle_warnings(cycle: Cycle) -> list[str]:
    """What the user may need to put right."""
    warnings = []
    if ids := cycle.reviews.unmatched:
        names = fmt.listing((f"“{name[:_LONGEST_ID]}”" for name in ids), most=_MOST_NAMES)
        sentence = "In your reviews, {names} {count:matches|match} nothing in the data."
        warnings.append(say(sentence, names=names, count=len(ids)))
    if cycle.later and not cycle.replay:
        warnings.append(
            f"This list is not kept, because {ISSUED}/{cycle.later} was issued on later data. If "
            "that data was misdated, delete the file."
        )
    return warnings


def _reasons(dataset: Dataset, ledger: Ledger, caption: str) -> Html | None:
    entries = "input reason rows" if len(dataset.tables) > 1 else "reason rows"
    file = f"{LEDGER_FILES[ledger]}.csv"
    return _GLOSSARY.table(dataset.reasons(ledger), entries, caption, file=file)


def _origins(dataset: Dataset) -> Iterator[str]:
    """Where each input came from, and the columns that were not read."""
    for name, table in dataset.tables.items():
        yield from table.provenance
        origin = f" from {name}" if len(dataset.tables) > 1 else ""
        if table.absent:
            yield f"Optional columns absent{origin}: {fmt.listing(table.absent, most=_MOST_NAMES)}."
        if table.ignored:
            yield f"Columns ignored{origin}: {fmt.listing(table.ignored, most=_MOST_NAMES)}."


def _since_last_list(cycle: Cycle) -> str | None:
    if cycle.previous is None:
        return None
    new, gone = cycle.changes.new, cycle.changes.gone
    arrived = fmt.write(new, "# is|# are") if new else "none is"
    left = fmt.write(gone, "# has|# have") if gone else "none has"
    when = "last" if cycle.previous == cycle.date else f"for {as_text(cycle.previous)}"
    return f"Since the list issued {when}, {arrived} new and {left} left it."


def _effects_of_reviews(cycle: Cycle) -> list[str]:
    counts = {name: count or None for name, count in vars(cycle.changes).items()}
    sentences = (
        "{dismissed:# row is|# rows are} dismissed in your reviews, and left out of the headline.",
        "{explained:# row is|# rows are} within a known event, and left out of the headline.",
        "{worse:# row is|# rows are} back despite a dismissal, with over {times:g} times as much "
        "at stake.",
    )
    return [say(sentence, times=CLEARLY_WORSE, **counts) for sentence in sentences]
