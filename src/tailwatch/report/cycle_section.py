"""What a page says about its cycle: what is new, what the reviews did, and what was kept."""

from tailwatch.common import fmt
from tailwatch.common.registry import ISSUED
from tailwatch.cycles import Cycle
from tailwatch.cycles.dismissals import CLEARLY_WORSE
from tailwatch.report import show
from tailwatch.report.markup import Html, part

_MOST_IDS = 20


def cycle_section(cycle: Cycle, kept: str | None) -> Html:
    """`kept` is the name of the file that this run issues."""
    parts = [
        show.text(_since(cycle), *_reviewed(cycle)),
        *(part("paragraph", warning, "notice") for warning in cycle_warnings(cycle)),
        show.note(
            kept and f"This list is kept as {ISSUED}/{kept}, for later reports to score.",
            "This is a replay, so no list is kept." * (cycle.remembers and cycle.replay),
        ),
    ]
    return Html("".join(filter(None, parts)))


def cycle_warnings(cycle: Cycle) -> list[str]:
    """What the user may need to put right."""
    warnings = []
    if ids := cycle.reviews.unmatched:
        names = fmt.listing((f"“{name[:80]}”" for name in ids), most=_MOST_IDS)
        verb = "matches" if len(ids) == 1 else "match"
        warnings.append(f"In your reviews, {names} {verb} nothing in the data.")
    if cycle.later and not cycle.replay:
        warnings.append(
            f"This list is not kept, because {ISSUED}/{cycle.later} was issued on later data. If "
            "that data was misdated, delete the file."
        )
    return warnings


def _since(cycle: Cycle) -> str | None:
    if cycle.previous is None:
        return None
    when = (fmt.month if len(cycle.name) == len("YYYY-MM") else fmt.day)(cycle.previous)
    new, gone = cycle.changes.new, cycle.changes.gone
    return (
        f"Since the list issued for {when}, {_some(new, 'is', 'are')} new and "
        f"{_some(gone, 'has', 'have')} left it."
    )


def _reviewed(cycle: Cycle) -> list[str]:
    changes = cycle.changes
    sentences = {
        "{} dismissed in your reviews, and left out of the headline.": changes.dismissed,
        "{} within a known event, and left out of the headline.": changes.explained,
        f"{{}} back despite a dismissal, with over {CLEARLY_WORSE:g} times as much at stake.": (
            changes.worse
        ),
    }
    return [
        text.format(fmt.plural(count, "row is", "rows are"))
        for text, count in sentences.items()
        if count
    ]


def _some(count: int, one: str, many: str) -> str:
    return fmt.plural(count, one, many) if count else f"none {one}"
