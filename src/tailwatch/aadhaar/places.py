"""One district and one state for each pincode, however they are spelt."""

import unicodedata

import numpy as np
import pandas as pd

KEY = ["date", "pincode"]
LABELS = ["state", "district"]
LONGEST_NAME = 200
NEARLY_WHOLE = 0.8


def numbers(rows: pd.DataFrame) -> np.ndarray:
    """The rows' pincodes as numbers."""
    labels = rows["pincode"].astype("category").cat
    return pd.to_numeric(labels.categories, errors="coerce").fillna(0).to_numpy(int)[labels.codes]


def spelling_key(label: str) -> str:
    """What is left without case, spaces and punctuation; empty for junk that has no letter.

    >>> spelling_key("Jammu & Kashmir ") == spelling_key("JAMMU AND KASHMIR")
    True
    """
    text = unicodedata.normalize("NFKC", label).casefold().replace("&", "and")
    key = "".join(char for char in text if unicodedata.category(char)[0] in "LMN")
    return key if any(char.isalpha() for char in key) else ""


def homes(sides: list[pd.DataFrame], train_until: pd.Timestamp) -> pd.DataFrame:
    """Each pincode's `state` and `district`, from each side's rows with these, `date` and `total`.

    A pincode belongs to the district under which most of its updates were listed in training, or
    on its first day if that is later. Later rows therefore move no pincode. One with no district
    is grouped with those that share its first three digits.
    """
    votes = pd.concat([_votes(rows, train_until) for rows in sides], ignore_index=True)
    votes = votes[votes["since"] == votes.groupby("pincode")["since"].transform("min")]
    home = _winners(votes, ["pincode"], "district_key").reset_index()
    home["zone"] = home["pincode"] // 10_000
    # A district's pincodes agree on its state, while namesakes far apart stay apart.
    home = home.join(
        _winners(votes, ["district_key", "zone"], "state_key"), on=["district_key", "zone"]
    )
    for label in LABELS:
        home = home.join(_winners(votes, [f"{label}_key"], label), on=f"{label}_key")
    prefix = "Pincodes " + (home["pincode"] // 1000).astype(str).str.zfill(3) + "xxx"
    district = home["district"].mask(home["district"] == "", prefix)
    namesake = home["state"].groupby(district).transform("nunique") > 1
    home["district"] = district.mask(namesake, district + " (" + home["state"] + ")")
    return home.set_index("pincode")[LABELS].replace("", None).astype("category")


def coverage(rows: pd.DataFrame) -> pd.Series:
    """By date and pincode: the share of its updates that its listings that day usually hold.

    Many pincodes are listed under several names at once, and a download can lack one of the rows.
    A listing's share comes from the earlier days on which it appeared, so a name that merely
    replaces another counts as whole. Only shares that are well short of whole are returned.
    """
    listed = rows[[*KEY, "total"]].assign(listing=rows.groupby(LABELS, dropna=False).ngroup())
    listed = listed[listed.groupby("pincode")["listing"].transform("nunique") > 1]
    listed = listed.groupby([*KEY, "listing"]).sum()
    listed["whole"] = listed.groupby(KEY)["total"].transform("sum")
    earlier = listed.groupby(["pincode", "listing"]).cumsum() - listed
    share = (earlier["total"] / earlier["whole"]).fillna(1).groupby(KEY).sum()
    return share[share < NEARLY_WHOLE].clip(lower=0.01).round(3)


def _votes(rows: pd.DataFrame, train_until: pd.Timestamp) -> pd.DataFrame:
    since = rows.groupby("pincode")["date"].transform("min").clip(lower=train_until)
    votes = (
        rows.assign(since=since)[rows["date"] <= since]
        .groupby(["pincode", "since", *LABELS], dropna=False, as_index=False)["total"]
        .sum()
    )
    for label in LABELS:
        names = votes[label].astype(object).fillna("").astype(str).str[:LONGEST_NAME]
        keys = names.map({name: spelling_key(name) for name in names.unique()})
        votes[label], votes[f"{label}_key"] = names.where(keys != "", ""), keys
    return votes.assign(zone=votes["pincode"] // 10_000)


def _winners(votes: pd.DataFrame, within: list[str], label: str) -> pd.Series:
    """Per group, the label with most updates among those that appeared first; blanks come last."""
    tally = votes.groupby([*within, "since", label], as_index=False)["total"].sum()
    tally["blank"] = tally[label] == ""
    ranked = tally.sort_values(
        ["since", "blank", "total", label], ascending=[True, True, False, True]
    )
    return ranked.drop_duplicates(within).set_index(within)[label]
