"""Which sheets of a workbook hold the table."""

import json
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from tailwatch.common.params import DataSection
from tailwatch.errors import InputError, did_you_mean
from tailwatch.tables.grid import Origin
from tailwatch.tables.headers import Sought, fold
from tailwatch.tables.heading import Heading

_SHARED_HEADERS = 0.6
_MISSPELT = 0.8


def sheets_to_open(
    file: str, every: Sequence[str], visible: Sequence[str], asked: Sequence[str]
) -> list[str]:
    """Those that `data.sheet` matches, or else all. A hidden one must be asked for by name."""
    if not asked:
        return list(visible)
    names = [n for n in every if _named(n, asked) or (n in visible and _matches(n, asked))]
    if not names:
        raise _no_sheet(file, asked, visible)
    return names


def choose_sheets(
    file: str,
    headings: Mapping[str, Heading],
    filled: Sequence[str],
    sought: Sought,
    options: DataSection,
) -> list[str]:
    """Of the sheets opened, those to read. `filled` have rows under their header."""
    if not headings:
        raise InputError(f"{file} is empty. Export the table again, with its header row.")
    best = max(
        headings, key=lambda n: (n in filled and headings[n].score[0] > 0, headings[n].score)
    )
    alike = [
        name
        for name in headings
        if name == best
        or (
            name in filled
            and (_named(name, options.sheet) or _alike(headings[name], headings[best], sought))
        )
    ]
    if len(alike) > 1 and not options.sheet and options.month_from not in ("sheet", "title"):
        raise InputError(
            f"{file}: the sheets {', '.join(alike)} all hold the expected columns. Set data.sheet "
            f"to the one to read or, to read them all, to {json.dumps(alike, ensure_ascii=False)}."
        )
    return alike


def refuse_misspelt_sheets(origins: Sequence[Origin], asked: Sequence[str]) -> None:
    """A name may be in none of the workbooks, unless it is nearly that of a sheet left unread."""
    read = [origin.sheet for origin in origins if origin.sheet]
    for entry in asked:
        if not any(_named(name, [entry]) or _matches(name, [entry]) for name in read):
            for origin in origins:
                if get_close_matches(entry, origin.unread_sheets, cutoff=_MISSPELT):
                    raise _no_sheet(origin.file, [entry], origin.unread_sheets)


def _alike(sheet: Heading, best: Heading, sought: Sought) -> bool:
    """Whether a sheet holds more of the same table, even with one header renamed."""
    here, there = ({fold(name) for name in heading.names if name} for heading in (sheet, best))
    lacking = sum(here.isdisjoint(group) and not there.isdisjoint(group) for group in sought.needed)
    if not sheet.score[0]:
        return False
    if sheet.score[0] == best.score[0] or (len(sought.needed) > 2 and not lacking):
        return True
    return lacking <= 1 and len(here & there) >= _SHARED_HEADERS * len(there)


def _named(sheet: str, asked: Sequence[str]) -> bool:
    return sheet.strip().casefold() in (entry.strip().casefold() for entry in asked)


def _matches(sheet: str, asked: Sequence[str]) -> bool:
    return any(fnmatchcase(sheet.strip().casefold(), entry.casefold()) for entry in asked)


def _no_sheet(file: str, asked: Sequence[str], names: Sequence[str]) -> InputError:
    wanted = " or ".join(f"'{entry}'" for entry in asked)
    return InputError(
        f"{file} has no sheet {wanted}.{did_you_mean(asked[0], names)} "
        f"Set data.sheet to one or more of: {', '.join(names)}."
    )
