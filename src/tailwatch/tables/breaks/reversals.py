"""A value that leaves for one report and comes straight back."""

from collections.abc import Sequence

import numpy as np

from tailwatch.common import fmt
from tailwatch.tables.breaks.rows import days, histories, marked, month, words
from tailwatch.tables.table import Table

# Smaller moves are revisions that were made and withdrawn, which really happens.
_DIP, _SPIKE = np.log(1.5), np.log(2)
_DATE_MOVE = 3 * 365  # days
_SUSPECT = np.log(10)
_BACK_WITHIN = 0.25  # of the move


def blips(table: Table, columns: Sequence[str], *, unit: str, time: str) -> Table:
    """Set aside each report whose amount or date both of its neighbours contradict.

    Mending it would tell that report what came next. A large move that lasts is only flagged.
    """
    found = []
    for column in (name for name in columns if name in table.frame):
        frame = table.frame
        is_date = frame[column].dtype.kind == "M"
        usable = frame[column].notna() if is_date else frame[column] > 0
        rows, opens = histories(table, usable.to_numpy(), unit, time)
        values = (days(frame[column]) if is_date else frame[column].to_numpy())[rows]
        move = np.diff(values if is_date else np.log(values), prepend=np.nan)
        move[opens] = np.nan
        large = np.abs(move) >= _DATE_MOVE if is_date else (move <= -_DIP) | (move >= _SPIKE)
        away = _first_of_each_pair(
            large & (np.abs(move + np.roll(move, -1)) <= _BACK_WITHIN * np.abs(move))
        )
        if not is_date:
            sudden = (np.abs(move) >= _SUSPECT) & ~away & ~np.roll(away, 1)
            reason = f"{words(column)} moves tenfold or more, and has not come back"
            table = table.flag(marked(table, rows[sudden]), reason)
            newest = sudden & (move > 0) & (frame[time] == frame[time].max()).to_numpy()[rows]
            table = _unconfirmed(table, frame[unit].iloc[rows[newest]].tolist(), column)
        if away.any():
            worst = int(np.where(away, np.abs(move), 0).argmax())
            path = " → ".join(map(month if is_date else fmt.compact, values[worst - 1 : worst + 2]))
            project = frame[unit].iloc[rows[worst]]
            example = f"the {words(column)} of project {project} goes {path}"
            found.append((away.sum(), example))
            reason = f"{words(column)} jumps for one report and comes straight back"
            table = table.set_aside(marked(table, rows[away]), reason)
    if not found:
        return table
    return table.repaired(
        f"Set aside {fmt.plural(sum(n for n, _ in found), 'report')} in which a value jumps and"
        f" comes straight back: {found[0][1]}."
    )


def _unconfirmed(table: Table, names: list[str], column: str) -> Table:
    if not names:
        return table
    others = f" and {fmt.plural(len(names) - 1, 'other')}" * (len(names) > 1)
    return table.repaired(
        f"The {words(column)} of project {names[0]}{others} rises tenfold or more in the latest"
        " report. It is taken as given, so check it."
    )


def _first_of_each_pair(away: np.ndarray) -> np.ndarray:
    """In 9, 1, 9, 1, 9 the middle 9 is a return, not a spike."""
    positions = np.arange(len(away))
    run_start = np.maximum.accumulate(np.where(away, 0, positions + 1))
    return np.asarray(away & ((positions - run_start) % 2 == 0))
