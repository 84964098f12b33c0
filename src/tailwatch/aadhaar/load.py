"""From the published files to one row per pincode and day."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from tailwatch.aadhaar import simulate
from tailwatch.aadhaar.params import COUNTS, FAMILIES, SIDES, Data, Params
from tailwatch.anomalies import load as shared
from tailwatch.anomalies.load import POSITION, POSITION_COLUMNS, Layout, UnitDays, training_end
from tailwatch.common import fmt
from tailwatch.errors import InputError
from tailwatch.tables import CARRIED, OWN, Column, Table, breaks, given_or_simulated, read_table
from tailwatch.tables.headers import fold

LAYOUT = Layout(
    FAMILIES,
    unit="pincode",
    group="district",
    region="state",
    twins=("biometric", "demographic"),
    numbered=True,
    words={
        "units": "pincodes",
        "biometric": "biometric updates",
        "bio_age_5_17": "biometric updates at ages 5 to 17",
        "bio_age_17_": "biometric updates at ages 17+",
        "demographic": "demographic updates",
        "demo_age_5_17": "demographic updates at ages 5 to 17",
        "demo_age_17_": "demographic updates at ages 17+",
        "enrolment": "enrolments",
        "age_0_5": "enrolments under age 5",
        "age_5_17": "enrolments at ages 5 to 17",
        "age_18_greater": "enrolments at ages 18+",
    },
)
KEY, LABELS = ["date", "pincode"], ["state", "district"]
_POSTCODES = ("postcode", "postal_code", "zip")
_PINCODE = Column("pincode", "pincode", key=True, aliases=("pin", "pin_code"), hints=_POSTCODES)
_PLACE = (
    Column("date", "date", key=True, hints=("day",)),
    Column("state", "text", aliases=("state_name",)),
    Column("district", "text", aliases=("district_name",)),
    _PINCODE,
)
INPUTS: dict[str, tuple[Column, ...]] = {
    name: (*_PLACE, *(Column(count, "count", required=True) for count in counts))
    for name, counts in FAMILIES.items()
} | {"coordinates": (_PINCODE, *POSITION_COLUMNS)}
_KNOWN = [column.name for columns in INPUTS.values() for column in columns]
_LARGEST_COUNT = 1e9
_BY_PINCODE = {"unit": "pincode", "time": "date"}
_MONTH = 6  # times an ordinary day, at the least: set on the published files
_CROWD = 10  # pincodes; fewer could surge together by chance
_NEARLY_WHOLE = 0.8  # of a pincode's usual updates; a judgement
_LONGEST_NAME = 200


def load(params: Params, earlier: UnitDays | None = None) -> UnitDays:
    """Read, clean and join the inputs. With `earlier`, they are new, and cleaned with its rows."""
    with given_or_simulated(params, simulate.write) as data:
        before = earlier.unrepaired if earlier else {}
        new = {name: _read(name, data, before.get(name)) for name in INPUTS if getattr(data, name)}
    read = before | {n: before[n].followed_by(t, KEY) if n in before else t for n, t in new.items()}
    tables = {name: _mended(read[name], name) for name in FAMILIES if name in read}
    listings = {name: _listings(table, name) for name, table in tables.items()}
    listed = pd.concat(listings.values(), ignore_index=True)
    counts = [count for name in FAMILIES if name in SIDES | tables for count in FAMILIES[name]]
    days = listed.groupby(KEY)[listed.columns.intersection(counts)].sum(min_count=1)
    shares = {f"{name}_coverage": coverage(rows) for name, rows in listings.items()}
    days = days.reindex(columns=counts).assign(**shares).fillna(dict.fromkeys(shares, 1))
    days = _with_own(days, tables, listings, data).reset_index()
    fitted = earlier.frame if earlier else days
    end = training_end(LAYOUT.within(fitted), fitted, params.train_until)

    places = homes(listed, end).assign(latitude=np.nan, longitude=np.nan)
    if offices := read.get("coordinates"):  # directories list each of a pincode's post offices
        tables["coordinates"] = offices = shared.on_the_map(offices)
        places[POSITION] = offices.frame.groupby("pincode")[POSITION].median().rename(index=int)
    places["pincode"] = pd.Categorical(places.index.astype(str).str.zfill(6))
    columns = [*KEY, *LABELS, *days.columns.drop(KEY), *POSITION]
    days = days.assign(**places.loc[days["pincode"]].set_axis(days.index))[columns]
    if (layout := LAYOUT.within(days)).twins:
        tables["biometric"] = _with_copies_told(tables["biometric"], days)
    spellings, districts = listed["district"].nunique(), places["district"].nunique()
    note = "A missing count is never read as 0. A pincode's rows go under its main district."
    if spellings > districts:
        note += f" District spellings: {spellings:,}, reduced to {districts:,}."
    return UnitDays(
        frame=days,
        tables=tables,
        unrepaired=read,
        simulated=params.data is None,
        notes=(note,),
        layout=replace(layout, twins=None) if data.breaks.get("copied_side") == "keep" else layout,
        new_from=min(new[name].frame["date"].min() for name in FAMILIES if name in new),
    ).completed(params, earlier)


def _read(name: str, data: Data, like: Table | None) -> Table:
    """One input's rows, with those of the user's own columns that it has."""
    files, counts = getattr(data, name), FAMILIES.get(name, [])
    read = partial(read_table, also_known=_KNOWN, may_lack_own=True)
    try:
        table = read(files, INPUTS[name], data, own=bool(counts), like=like)
    except InputError:
        _refuse_other_kinds(name, files if counts else (), data)
        raise
    table.refuse_merged(*counts)
    for count in counts:
        table.refuse(table.frame[count] > _LARGEST_COUNT, count, "is over a billion", "Correct it")
    junk = ~table.frame["pincode"].str.fullmatch("[0-9]{6}").astype(bool)
    table.refuse(junk.all(), "pincode", "no pincode has six digits", "Map the right column")
    return table.set_aside(junk, "pincode is not six digits")


def _refuse_other_kinds(name: str, files: tuple, data: Data) -> None:
    """Say so when a file that failed to read is simply another of the published tables."""
    columns = [Column(count, "text") for counts in FAMILIES.values() for count in counts]
    for file in files:
        found = read_table(file, columns, data, also_known=_KNOWN, may_lack_mapped=True).frame
        kinds = [kind for kind, counts in FAMILIES.items() if set(counts[:2]) <= set(found)]
        if kinds and name not in kinds:
            raise InputError(
                f"{file.name}: this is {kinds[0]} data, but data.{name} needs the columns"
                f" {fmt.listing(FAMILIES[name])}. Name it under data.{kinds[0]}."
            ) from None


def _mended(table: Table, name: str) -> Table:
    """The input's daily rows, each once."""
    counts = FAMILIES[name]
    table = table.set_aside(table.frame[counts].isna().all(axis=1), "no counts")
    table = breaks.month_totals(table, breaks.month_sums(table, counts, **_BY_PINCODE))
    table = _without_months(table, _listings(table, name))
    table = breaks.repeated_counts(table, counts, labels=LABELS, **_BY_PINCODE)
    if table.frame.empty:
        raise InputError(
            f"{table.sources[0].name}: too little history. No row is a day's count, as opposed to"
            f" a total for a whole month. Give files with daily rows under data.{name}."
        )
    return breaks.stray_dates(table, "date", "pincode")


def _without_months(table: Table, rows: pd.DataFrame) -> Table:
    """The publisher gave each month as one row, dated the 1st, before it turned to daily rows.

    Regions turned at different times, and some pincodes later than their region.
    """
    month = rows["date"].to_numpy("M8[M]").astype(rows["date"].dtype)
    first, keys = rows["date"] == month, [month, rows["pincode"]]
    usual = rows["total"].mask(first).groupby(keys).mean().unstack()
    firsts = rows["total"].where(first).groupby(keys).max().unstack().dropna(how="all")
    ratios = (firsts / usual.ffill().shift().fillna(usual.bfill()).clip(lower=1)).T[firsts.index]
    region = ratios.groupby(ratios.index // 1000).transform
    typicals = region("median").where(region("count") >= _CROWD, ratios.median(), axis=1)
    daily, late = pd.DatetimeIndex(rows["date"][~first].unique()), False
    months, totals = np.zeros(len(rows), bool), np.zeros(len(ratios), bool)
    for day, listed in zip(firsts.index, firsts.notna().to_numpy(), strict=True):
        typical, ratio = typicals[day].to_numpy(), ratios[day].to_numpy()
        among_days = ((daily < day) & (daily >= day - pd.Timedelta(weeks=1))).sum() > 1
        crowd = (typical >= _MONTH) & (sum(listed) >= _CROWD) if among_days else ~(typical < _MONTH)
        # Totals that begin among daily rows are not the habit, and may be a real rush.
        late |= among_days and not totals.any() and (crowd & listed).any()
        totals = listed & (crowd | (totals & ~(ratio < _MONTH)))
        pincodes = rows["pincode"][rows["date"] == day]
        months[rows["date"] == day] = pincodes.isin(ratios.index[totals])
    return breaks.month_totals(table, months, "undecided" if late else "proven")


def _listings(table: Table, name: str) -> pd.DataFrame:
    """The input's rows with a `total`, both labels, and pincodes as numbers, which join quickly."""
    rows = table.frame.reindex(columns=[*KEY, *LABELS, *FAMILIES[name]])
    numbers = rows["pincode"].cat.remove_unused_categories().astype(int)
    return rows.assign(pincode=numbers, total=np.nansum(rows[FAMILIES[name]], axis=1))


def _with_own(days: pd.DataFrame, tables: dict, listings: dict, data: Data) -> pd.DataFrame:
    """With the user's columns and any doubts, each from the first input that has it for the day."""
    found = days[[]]
    for name, table in tables.items():
        if (own := table.own).size:
            found = found.combine_first(shared.own_by_day(own, listings[name][KEY]))
    for key, prefix in (("features", OWN), ("carry", CARRIED)):
        for lacking in (name for name in getattr(data, key) if prefix + name not in found):
            raise InputError(f"data.{key}: no file of counts has a column '{lacking}'.")
    return days.join(found)


def _with_copies_told(biometric: Table, days: pd.DataFrame) -> Table:
    """Flag the days that are the same on both sides, and say so if chance cannot explain them."""
    layout, both = LAYOUT.within(days[COUNTS]), days[[*KEY, *COUNTS]].dropna()
    same = pd.MultiIndex.from_frame(both.loc[layout.mirrored(both[COUNTS].to_numpy()), KEY])
    copies = pd.MultiIndex.from_frame(biometric.frame[KEY]).isin(same)
    flagged = biometric.flag(copies, "same as the demographic counts, so only one is checked")
    # Matching a day with the pincode's previous one shows how often counts agree by chance.
    previous = both[SIDES["demographic"]].groupby(both["pincode"]).shift()
    chance = layout.mirrored(both[SIDES["biometric"]].join(previous).to_numpy()).sum()
    if len(same) <= 2 * chance + _CROWD and not biometric.choices.get("copied_side"):
        return flagged
    seen = (
        f"in {len(same):,} cases a pincode has exactly the same biometric and demographic counts"
        f" for a day, where chance would give about {chance:,}"
    )
    return breaks.settle(biometric, "copied_side", "proven", copies, seen, mend=lambda _: flagged)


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
    return share[share < _NEARLY_WHOLE].clip(lower=0.01).round(3)


def homes(rows: pd.DataFrame, train_until: pd.Timestamp) -> pd.DataFrame:
    """Each pincode's `state` and `district`, from rows with these, `date` and `total`.

    A pincode belongs to the district under which most of its updates were listed in training, or
    on its first day if that is later. Later rows therefore move no pincode. One whose district
    is blank, or junk without a letter, is grouped with those that share its first three digits.
    """
    since = rows.groupby("pincode")["date"].transform("min").clip(lower=train_until)
    early = rows.assign(since=since)[rows["date"] <= since]
    votes = early.groupby(["pincode", "since", *LABELS], dropna=False)["total"].sum().reset_index()
    for label in LABELS:
        names = votes[label].astype("str").fillna("").str[:_LONGEST_NAME]
        names = names.where(names.map(lambda name: any(map(str.isalpha, name))), "")
        votes[label], votes[f"{label}_key"] = names, names.str.replace("&", "and").map(fold)
    votes["zone"] = votes["pincode"] // 10_000
    home = _winners(votes, ["pincode", "zone"], "district_key").reset_index()
    # A district's pincodes agree on its state, while namesakes far apart stay apart.
    area = ["district_key", "zone"]
    home = home.join(_winners(votes, area, "state_key"), on=area)
    for label in LABELS:
        home = home.join(_winners(votes, [f"{label}_key"], label), on=f"{label}_key")
    prefix = "Pincodes " + (home["pincode"] // 1000).astype(str).str.zfill(3) + "xxx"
    district = home["district"].mask(home["district"] == "", prefix)
    namesake = home["state"].groupby(district).transform("nunique") > 1
    home["district"] = district.mask(namesake, district + " (" + home["state"] + ")")
    return home.set_index("pincode")[LABELS].replace("", None).astype("category")


def _winners(votes: pd.DataFrame, within: list[str], label: str) -> pd.Series:
    """Per group, the label with most updates among those that appeared first; blanks come last."""
    tally = votes.groupby([*within, "since", label], as_index=False)["total"].sum()
    ranked = tally.iloc[np.lexsort((-tally["total"], tally[label] == "", tally["since"]))]
    return ranked.drop_duplicates(within).set_index(within)[label]
