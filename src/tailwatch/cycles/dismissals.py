"""What the reviews say about each row of a list, and whether a dismissal still holds."""

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.cycles.reviews import Reviews

CLEARLY_WORSE = 1.5  # times what was at stake when a row was dismissed; a judgement
# Issued with each row, so that a later cycle knows when it was dismissed and how bad it was then.
KEPT = {
    "stake": "float",
    "dismissal": "str",
    "stake_when_dismissed": "float",
    "dismissed_on": "M8[s]",
}


def judge(
    items: pd.DataFrame,
    rows: pd.DataFrame,
    reviews: Reviews,
    period: pd.Period,
    shown: pd.DataFrame,
    dates: pd.Index,
) -> pd.DataFrame:
    """For each of a list's `rows` in this `period`: its review, and whether it is dismissed.

    `items` has their `key` and `stake`, and the `first` and `last` day of those that have dates, as
    alerts do. `shown` has the `key` and `KEPT` columns of the lists issued so far, on `dates`.
    """
    dated, today = "first" in items, period.start_time
    # A dismissal's `from` is compared with a row's own first day, or else with this cycle.
    starts = items["first"] if dated else pd.Series(period.end_time, items.index)
    review = _deciding_reviews(rows.reset_index(drop=True), reviews.named, starts)
    dismisses, opens, closes = review["dismisses"].eq(True), review["from"], review["until"]
    # New dates make a new dismissal, which starts from what is at stake by then.
    dismissal = (_iso(opens) + "/" + _iso(closes)).where(dismisses)
    # An alert that no list has shown, and that began after the latest, was not what was dismissed.
    unlisted = dates[-1] if dated and len(dates) else today
    then = _when_dismissed(items, dismissal, shown, unlisted).where(dismisses)

    early = dismisses & (starts < opens)
    lapsed = dismisses & (closes < today)
    if dated:  # a row that lay between a dismissal's own dates cannot come back
        lapsed &= ~(opens.notna() & (items["last"] <= closes))
    began = (
        starts if dated else _listed_since(items["key"], shown, dates[dates < today]).fillna(today)
    )
    separate = dismisses & opens.isna() & closes.isna() & (began > then["dismissed_on"])
    covered = dismisses & ~(early | lapsed | separate)
    worse = covered & (items["stake"] > CLEARLY_WORSE * then["stake_when_dismissed"])
    held = covered & ~worse
    event, explained = _known_events(items, reviews.events if dated else reviews.events[:0])
    opening, closing = (days.map(fmt.day, "ignore").astype("str") for days in (opens, closes))
    status = pd.Series("", items.index, "str").case_when(
        [
            (held, ("Dismissed until " + closing).fillna("Dismissed")),
            (explained, "Known event"),
            (worse, "Dismissed, but clearly worse since"),
            (early, "Dismissal starts " + opening),
            (lapsed, "Dismissal ended " + closing),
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
        stake=items["stake"],
    )


def _iso(days: pd.Series) -> pd.Series:
    return days.dt.strftime("%Y-%m-%d").astype("str").fillna("..")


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
    items: pd.DataFrame, dismissal: pd.Series, shown: pd.DataFrame, unlisted: pd.Timestamp
) -> pd.DataFrame:
    """The date and the stake of the last list that had each row before its dismissal."""
    last = shown.dropna(subset="stake").drop_duplicates("key", keep="last")
    last = items[["key"]].merge(last, "left", validate="m:1")
    carried = last.where(last["dismissal"] == dismissal)
    stake = items.groupby("key", dropna=False)["stake"].transform("max")
    stake = carried["stake_when_dismissed"].fillna(last["stake"]).fillna(stake)
    date = carried["dismissed_on"].fillna(last["issued"]).fillna(unlisted)
    return pd.DataFrame({"stake_when_dismissed": stake, "dismissed_on": date})


def _listed_since(keys: pd.Series, shown: pd.DataFrame, earlier: pd.Index) -> pd.Series:
    """The date from which each key has been on every one of the `earlier` lists."""
    rows = shown.loc[shown["issued"].isin(earlier), ["key", "issued"]].drop_duplicates()
    lists_after = len(earlier) - 1 - earlier.get_indexer(rows["issued"])
    unbroken = rows.groupby("key", dropna=False).cumcount(ascending=False) == lists_after
    return keys.to_frame().merge(rows[unbroken].drop_duplicates("key"), "left")["issued"]


def _known_events(items: pd.DataFrame, events: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The notes of the events that each row overlaps, and whether they cover all its days."""
    notes, explained = pd.Series(np.nan, items.index, "str"), pd.Series(False, items.index)
    opening = closing = pd.Timestamp.min
    for start, end, note in events.sort_values("from")[["from", "until", "note"]].to_numpy():
        # Holidays listed a day to a row make one stretch.
        opening = opening if start - pd.Timedelta(days=1) <= closing else start
        closing = max(closing, end)
        explained |= (opening <= items["first"]) & (items["last"] <= closing)
        overlaps = (items["first"] <= end) & (start <= items["last"]) & (notes != note)
        notes = notes.mask(overlaps, (notes + "; " + note).fillna(note))
    return notes, explained
