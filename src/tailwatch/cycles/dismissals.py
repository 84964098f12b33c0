"""What the reviews say about each row of a list, and whether a dismissal still holds."""

import numpy as np
import pandas as pd

from tailwatch.cycles.reviews import Reviews

CLEARLY_WORSE = 1.5
# Issued with each row, so that a later cycle knows how bad it was when it was dismissed.
KEPT = {"stake": "float", "dismissal": "str", "stake_when_dismissed": "float"}


def judge(
    rows: pd.DataFrame,
    keys: pd.DataFrame,
    stakes: np.ndarray,
    reviews: Reviews,
    seen: pd.DataFrame | None,
    today: pd.Timestamp,
    span: tuple[str, str] | None,
) -> pd.DataFrame:
    """For each row, by position: its review, its note, and whether it is dismissed and why."""
    rows = rows.reset_index(drop=True)
    named = _latest(rows, reviews.named)
    dismisses, until = named["dismisses"].eq(True), named["until"]
    # New dates make a new dismissal, which starts from what is at stake by then.
    dismissal = (_iso(named["from"]) + "/" + _iso(until)).where(dismisses)
    baseline = _baseline(keys, stakes, dismissal, seen).where(dismisses)
    lapsed = dismisses & (until < today)
    if span:  # a row that is over, and lay between a dismissal's own dates, cannot come back
        lapsed &= ~((named["from"] <= rows[span[0]]) & (rows[span[1]] <= until))
    worse = dismisses & ~lapsed & (stakes > CLEARLY_WORSE * baseline)
    held = dismisses & ~lapsed & ~worse
    event, explained = _events(rows, reviews.events, span)
    day = until.dt.strftime("%d %b %Y").astype("str").str.lstrip("0")
    review = pd.Series("", rows.index, "str").case_when(
        [
            (held, ("Dismissed until " + day).fillna("Dismissed")),
            (explained, "Known event"),
            (worse, "Dismissed, but clearly worse since"),
            (lapsed, "Dismissal ended " + day),
            (named["note"].notna(), "Reviewed"),
            (event.notna(), "Overlaps a known event"),
        ]
    )
    notes = zip(named["note"].fillna(""), event.fillna(""), strict=True)
    return pd.DataFrame(
        {
            "review": review,
            "review_note": pd.array(["; ".join(filter(None, pair)) for pair in notes], "str"),
            "dismissed": held | explained,
            "explained": explained & ~held,
            "worse": worse & ~explained,
            "dismissal": dismissal,
            "stake_when_dismissed": baseline,
        }
    )


def standing(keys: pd.DataFrame, stakes: np.ndarray, judged: pd.DataFrame) -> pd.DataFrame:
    """The `KEPT` columns for each key, from its row with most at stake."""
    rows = keys.join(judged.assign(stake=stakes)[list(KEPT)])
    return rows.sort_values("stake", ascending=False).drop_duplicates(list(keys))


def _iso(days: pd.Series) -> pd.Series:
    return days.dt.strftime("%Y-%m-%d").astype("str").fillna("..")


def _latest(rows: pd.DataFrame, named: pd.DataFrame) -> pd.DataFrame:
    """Each row's last review in the user's table, with the notes of all its reviews."""
    named = named.reset_index(drop=True).reset_index(names="order")
    hits = [named[:0].assign(at=0)]
    for column, reviews in named.groupby("column"):
        if column in rows:
            values = pd.DataFrame({"value": rows[column].astype("str"), "at": rows.index})
            hits.append(reviews.merge(values, on="value"))
    found = pd.concat(hits).sort_values("order")
    notes = found.groupby("at")["note"].agg(lambda each: "; ".join(filter(None, each.unique())))
    last = found.drop_duplicates("at", keep="last").set_index("at")
    return last.assign(note=notes.astype("str")).reindex(rows.index)


def _baseline(
    keys: pd.DataFrame, stakes: np.ndarray, dismissal: pd.Series, seen: pd.DataFrame | None
) -> pd.Series:
    """What was at stake when each row was dismissed: in the last list that had it before then."""
    groups = [keys[name] for name in keys]
    today = pd.Series(stakes).groupby(groups, dropna=False).transform("max")
    if seen is None:
        return today
    last = seen.dropna(subset="stake").drop_duplicates(list(keys), keep="last")
    last = keys.merge(last, "left", validate="m:1")
    carried = last["stake_when_dismissed"].where(last["dismissal"] == dismissal)
    return carried.fillna(last["stake"]).fillna(today)


def _events(
    rows: pd.DataFrame, events: pd.DataFrame, span: tuple[str, str] | None
) -> tuple[pd.Series, pd.Series]:
    """The notes of the events that each row overlaps, and whether they cover all its days."""
    notes, explained = pd.Series(np.nan, rows.index, "str"), pd.Series(False, rows.index)
    if span is None or rows.empty:
        return notes, explained
    first, last = (rows[name].dt.normalize() for name in span)
    opening = closing = pd.Timestamp.min
    for start, end, note in events.sort_values("from")[["from", "until", "note"]].to_numpy():
        # Holidays listed a day to a row make one stretch.
        opening = opening if start - pd.Timedelta(days=1) <= closing else start
        closing = max(closing, end)
        explained |= (opening <= first) & (last <= closing)
        overlaps = (first <= end) & (start <= last) & (notes != note)
        notes = notes.mask(overlaps, (notes + "; " + note).fillna(note))
    return notes, explained
