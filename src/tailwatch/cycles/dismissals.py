"""What the reviews say about each row of a list, and whether a dismissal still holds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.cycles.reviews import Reviews

CLEARLY_WORSE = 1.5  # times what was at stake when a row was dismissed; a judgement
# Issued with each row, so that a later cycle knows when it was dismissed and how bad it was then.
KEPT = {
    "stake": "float",
    "dismissal": "str",
    "stake_when_dismissed": "float",
    "dismissed_on": "M8[s]",
}


@dataclass(frozen=True)
class Listing:
    """A list as a dismissal sees it. Each part has a row for each of its rows, numbered from 0.

    `span` has the `first` and `last` day of rows that have dates of their own, as alerts do.
    """

    rows: pd.DataFrame
    keys: pd.DataFrame
    stakes: np.ndarray
    span: pd.DataFrame | None
    period: pd.Period


def judge(listing: Listing, reviews: Reviews, shown: pd.DataFrame, dates: pd.Index) -> pd.DataFrame:
    """For each row: its review, its note, and whether it is dismissed and why.

    `shown` has the keys and `KEPT` columns of the lists issued so far, and `dates` their dates.
    """
    span, today = listing.span, listing.period.start_time
    # A dismissal's `from` is compared with a row's own first day, or else with this cycle.
    starts = pd.Series(listing.period.end_time, listing.rows.index)
    starts = starts if span is None else span["first"]
    review = _deciding_reviews(listing.rows, reviews.named, starts)
    dismisses, opens, closes = review["dismisses"].eq(True), review["from"], review["until"]
    # New dates make a new dismissal, which starts from what is at stake by then.
    dismissal = (_iso(opens) + "/" + _iso(closes)).where(dismisses)
    then = _when_dismissed(listing, dismissal, shown, dates).where(dismisses)

    early = dismisses & (starts < opens)
    lapsed = dismisses & (closes < today)
    if span is not None:  # a row that lay between a dismissal's own dates cannot come back
        lapsed &= ~(opens.notna() & (span["last"] <= closes))
    began = _listed_since(listing, shown, dates) if span is None else span["first"]
    separate = dismisses & opens.isna() & closes.isna() & (began > then["dismissed_on"])
    covered = dismisses & ~(early | lapsed | separate)
    worse = covered & (listing.stakes > CLEARLY_WORSE * then["stake_when_dismissed"])
    held = covered & ~worse
    event, explained = _known_events(listing, reviews.events)
    status = pd.Series("", listing.rows.index, "str").case_when(
        [
            (held, ("Dismissed until " + _day(closes)).fillna("Dismissed")),
            (explained, "Known event"),
            (worse, "Dismissed, but clearly worse since"),
            (early, "Dismissal starts " + _day(opens)),
            (lapsed, "Dismissal ended " + _day(closes)),
            (separate, "New since its dismissal"),
            (review["note"].notna(), "Reviewed"),
            (event.notna(), "Overlaps a known event"),
        ]
    )
    notes = zip(review["note"].fillna(""), event.fillna(""), strict=True)
    return then.assign(
        review=status,
        review_note=pd.array(["; ".join(filter(None, pair)) for pair in notes], "str"),
        dismissed=held | explained,
        explained=explained & ~held,
        worse=worse & ~explained,
        dismissal=dismissal,
        stake=listing.stakes,
    )


def to_keep(keys: pd.DataFrame, judged: pd.DataFrame) -> pd.DataFrame:
    """The `KEPT` columns for each key, from its row with most at stake."""
    rows = keys.join(judged[list(KEPT)])
    return rows.sort_values("stake", ascending=False).drop_duplicates(list(keys))


def _iso(days: pd.Series) -> pd.Series:
    return days.dt.strftime("%Y-%m-%d").astype("str").fillna("..")


def _day(days: pd.Series) -> pd.Series:
    return days.dt.strftime("%d %b %Y").astype("str").str.lstrip("0")


def _deciding_reviews(rows: pd.DataFrame, named: pd.DataFrame, starts: pd.Series) -> pd.DataFrame:
    """For each row, the last review that had begun by its start, or else the next to begin.

    Its note is those of all the row's reviews.
    """
    named = named.reset_index(drop=True).reset_index(names="order")
    hits = [named[:0].assign(at=0)]
    for column, reviews in named.groupby("column"):
        if column in rows:
            values = pd.DataFrame({"value": rows[column].astype("str"), "at": rows.index})
            hits.append(reviews.merge(values, on="value"))
    found = pd.concat(hits, ignore_index=True).sort_values("order")
    notes = found.groupby("at")["note"].agg(lambda each: "; ".join(filter(None, each.unique())))
    wait = (found["from"] - starts[found["at"]].to_numpy()).dt.total_seconds().fillna(0).clip(0)
    found = found.assign(wait=wait).sort_values(["wait", "order"], ascending=[True, False])
    last = found.drop_duplicates("at").set_index("at")
    return last.assign(note=notes.astype("str")).reindex(rows.index)


def _when_dismissed(
    listing: Listing, dismissal: pd.Series, shown: pd.DataFrame, dates: pd.Index
) -> pd.DataFrame:
    """The date and the stake of the last list that had each row before its dismissal."""
    keys = listing.keys
    last = shown.dropna(subset="stake").drop_duplicates(list(keys), keep="last")
    last = keys.merge(last, "left", validate="m:1")
    carried = last.where(last["dismissal"] == dismissal)
    groups = [keys[name] for name in keys]
    stake = pd.Series(listing.stakes).groupby(groups, dropna=False).transform("max")
    # An alert that no list has shown, and that began after the latest, was not what was dismissed.
    date = dates[-1] if len(dates) and listing.span is not None else listing.period.start_time
    stake = carried["stake_when_dismissed"].fillna(last["stake"]).fillna(stake)
    date = carried["dismissed_on"].fillna(last["issued"]).fillna(date)
    return pd.DataFrame({"stake_when_dismissed": stake, "dismissed_on": date})


def _listed_since(listing: Listing, shown: pd.DataFrame, dates: pd.Index) -> pd.Series:
    """The date from which each row has been on every list."""
    keys, today = listing.keys, listing.period.start_time
    earlier = dates[dates < today]
    rows = shown.loc[shown["issued"] < today, [*keys, "issued"]].drop_duplicates()
    lists_after = len(earlier) - 1 - earlier.get_indexer(rows["issued"])
    unbroken = rows.groupby(list(keys), dropna=False).cumcount(ascending=False) == lists_after
    first = rows[unbroken].drop_duplicates(list(keys))
    return keys.merge(first, "left", validate="m:1")["issued"].fillna(today)


def _known_events(listing: Listing, events: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The notes of the events that each row overlaps, and whether they cover all its days."""
    index = listing.rows.index
    notes, explained = pd.Series(np.nan, index, "str"), pd.Series(False, index)
    if listing.span is None:
        return notes, explained
    first, last = listing.span["first"], listing.span["last"]
    opening = closing = pd.Timestamp.min
    for start, end, note in events.sort_values("from")[["from", "until", "note"]].to_numpy():
        # Holidays listed a day to a row make one stretch.
        opening = opening if start - pd.Timedelta(days=1) <= closing else start
        closing = max(closing, end)
        explained |= (opening <= first) & (last <= closing)
        overlaps = (first <= end) & (start <= last) & (notes != note)
        notes = notes.mask(overlaps, (notes + "; " + note).fillna(note))
    return notes, explained
