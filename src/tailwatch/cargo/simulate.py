"""A seeded port: a fleet in size classes, regular trades with standard parcels, and terminals.

A vessel keeps its type and deadweight, and often its route. A route has a usual terminal and a
usual parcel, which on some routes is a part cargo. The terminal decides how likely a call is to
move bulk cargo. The rates follow descriptive statistics of a real log, port in docs/results.md.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from tailwatch.cargo.params import PORTS, TARGETS, Data, Params

CARGO_SLOTS = (1, 2, 3, 4)
FIRST_DAY = pd.Timestamp("2025-04-28")
LOGGED_DAYS = 200
CALLS_PER_VESSEL = 2.2
BERTHS_PER_TYPE = 24
BULK_BERTHS_PER_TYPE = 10
ON_OWN_ROUTE = 0.48  # of a vessel's calls
AT_USUAL_TERMINAL = 0.55  # of a route's calls
AS_STANDARD_PARCEL = 0.62  # of a route's cargoes
PART_CARGO_ROUTES = 0.15
PARCEL_STEP = 0.05  # of a class's deadweight; routes share a few round parcel sizes
PORT_SKEW = 1.35

TRADES = pd.DataFrame(
    [
        (1, 3_000, 0.6, 0.001, 0.0, 0.0, 1),
        (2, 78_000, 0.1, 0.024, 0.55, 0.08, 2),
        (2, 182_000, 0.06, 0.015, 0.9, 0.01, 1),
        (3, 5_000, 0.6, 0.32, 0.02, 0.025, 1),
        (3, 45_000, 0.7, 0.328, 0.0, 0.0, 1),
        (4, 9_000, 0.5, 0.003, 0.0, 0.0, 1),
        (5, 8_000, 0.6, 0.17, 0.16, 0.14, 4),
        (5, 41_000, 0.15, 0.08, 0.32, 0.22, 4),
        (5, 110_000, 0.05, 0.04, 0.78, 0.08, 3),
        (5, 157_000, 0.03, 0.013, 0.75, 0.15, 3),
        (5, 308_000, 0.03, 0.006, 0.8, 0.15, 3),
    ],
    columns=["vesseltype", "size", "spread", "share", "discharge", "load", "slot"],
)
UNKNOWN_IN_ADVANCE = ["ata", "atd", *(f"{t}{slot}" for slot in CARGO_SLOTS for t in TARGETS)]


def write(folder: Path, params: Params) -> Data:
    """Write the log, and the calls expected after it, as a port's system exports them."""
    size, days = params.simulation.size, params.simulation.expected_days
    log, coming = port_calls(size, params.seed)
    coming = coming[coming["eta"] < FIRST_DAY + pd.Timedelta(days=LOGGED_DAYS + days)]
    files = {"calls": log, "expected": coming.drop(columns=UNKNOWN_IN_ADVANCE)}
    paths = {key: folder / f"{key}.csv" for key, calls in files.items() if len(calls)}
    for key, path in paths.items():
        files[key].to_csv(path, index=False, date_format="%Y-%m-%d %H:%M:%S+00")
    return Data.model_validate(paths)


def port_calls(size: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`size` logged calls in no order, and those of the 60 days after, with their cargo."""
    rng = np.random.default_rng(seed)
    ahead = size * 60 // LOGGED_DAYS
    calls = _fleet(rng, int(size / CALLS_PER_VESSEL))
    calls = calls.sample(size + ahead, replace=True, weights="visits", random_state=rng)
    calls = calls.reset_index(drop=True)
    days = np.r_[rng.integers(LOGGED_DAYS, size=size), LOGGED_DAYS + rng.integers(60, size=ahead)]
    # A vessel does not arrive twice in a day, so the second call goes to another.
    twice = calls.assign(day=days).duplicated(["vesselid", "day"])
    calls.loc[twice, "vesselid"] = calls["vesselid"].max() + 1 + np.arange(twice.sum())
    calls = calls.assign(**_voyages(rng, calls, size))
    for target in TARGETS:
        calls = calls.assign(**_cargo(rng, calls, target))
    exported = _exported(rng, calls.assign(**_times(rng, calls, days)))
    return exported[:size], exported[size:].sort_values("eta", kind="stable")


def _fleet(rng: np.random.Generator, count: int) -> pd.DataFrame:
    trades = rng.choice(len(TRADES), size=count, p=TRADES["share"])
    fleet = TRADES.iloc[trades].reset_index(names="trade")
    return fleet.assign(
        vesselid=rng.permutation(count) + 1,
        vesseldwt=(fleet["size"] * rng.lognormal(0, fleet["spread"])).round(),
        visits=rng.gamma(1.2, size=count),
        own_port=rng.zipf(PORT_SKEW, count),
    )


def _times(rng: np.random.Generator, calls: pd.DataFrame, days: np.ndarray) -> dict[str, pd.Index]:
    count = len(days)
    # More ships are early than late, but the late ones are later.
    side = rng.choice([-1, 0, 1], size=count, p=[0.17, 0.77, 0.06])
    arrival = days + side * rng.geometric(np.where(side < 0, 1 / 2.1, 1 / 7))
    moved = calls[UNKNOWN_IN_ADVANCE[2:]].sum(axis="columns")
    usual_stay = (0.85 + np.sqrt(moved / 36_000)) * np.where(calls["shift"], 2.1, 1)
    offsets = {
        "eta": days,
        "ata": arrival,
        "atd": arrival + np.round(usual_stay * rng.gamma(3, 1 / 3, count)).to_numpy(int),
        "earliesteta": days - rng.poisson(0.9, count),
        "latesteta": days + rng.poisson(0.15, count),
    }
    return {name: FIRST_DAY + pd.to_timedelta(day, "D") for name, day in offsets.items()}


def _voyages(rng: np.random.Generator, calls: pd.DataFrame, size: int) -> dict[str, np.ndarray]:
    count, ports = len(calls), 8 * int(size**0.5)
    # A few ports serve most of a trade's calls, and the rest appear once or twice.
    trade, (previous, onward) = calls["trade"].to_numpy(), rng.zipf(PORT_SKEW, (2, count))
    previous = np.where(rng.random(count) < ON_OWN_ROUTE, calls["own_port"], previous)
    previous, onward = (trade * 37 + np.array([previous, onward])) % ports
    busy = calls["discharge"] + calls["load"]
    bulk = rng.random(count) < 1.1 * busy + 0.01
    usual = rng.integers(1000, size=(ports, len(TRADES)))[previous, trade]
    berth = np.where(rng.random(count) < AT_USUAL_TERMINAL, usual, rng.integers(1000, size=count))
    other = BULK_BERTHS_PER_TYPE + berth % (BERTHS_PER_TYPE - BULK_BERTHS_PER_TYPE)
    return {
        "previousportid": previous + 1,
        "nextportid": np.where(rng.random(count) < 0.25, previous, onward) + 1,
        "shift": rng.random(count) < 0.26,
        "berth": np.where(bulk, berth % BULK_BERTHS_PER_TYPE, other),
    }


def _cargo(rng: np.random.Generator, calls: pd.DataFrame, target: str) -> dict[str, np.ndarray]:
    count, berth = len(calls), calls["berth"].to_numpy()
    # Most bulk terminals import; every third mostly exports.
    suits = (berth % 3 == 0) == (target == "load")
    balance = (calls[target] / (calls["discharge"] + calls["load"])).fillna(0)
    chance = balance ** np.where(suits, 0.55, 1.7)
    moves = rng.random(count) < np.where(berth < BULK_BERTHS_PER_TYPE, 0.95, 0.02) * chance

    port = calls["previousportid" if target == "discharge" else "nextportid"].to_numpy()
    routes = (port.max() + 1, len(TRADES))
    in_parts = rng.random(routes) < PART_CARGO_ROUTES
    parcels = np.where(in_parts, rng.uniform(0.2, 0.6, routes), rng.uniform(0.65, 0.97, routes))
    share = (parcels[port, calls["trade"]] / PARCEL_STEP).round() * PARCEL_STEP
    # Small ships come in no classes, so their parcels follow their own size.
    scale = calls["size"].where(calls["spread"] < 0.2, calls["vesseldwt"])
    parcel = np.minimum(share * scale * rng.normal(1, 0.005, count), 0.98 * calls["vesseldwt"])
    full = calls["vesseldwt"] * rng.beta(24, 3, count)
    part = calls["vesseldwt"] * rng.uniform(0.05, 0.85, count)
    luck = rng.random(count)
    is_part = luck > np.where(calls["shift"], 0.81, 0.88)
    weight = np.select([luck < AS_STANDARD_PARCEL, is_part], [parcel, part], full)
    # A shift between two terminals is sometimes booked twice.
    weight *= 1 + (calls["shift"] & (rng.random(count) < 0.025))
    sister_cargo = calls["slot"] + np.where(calls["slot"] % 2, 1, -1)
    slots = np.where(berth % 4 == 1, sister_cargo, calls["slot"])
    return {f"{target}{s}": (weight * moves * (slots == s)).astype(int) for s in CARGO_SLOTS}


def _exported(rng: np.random.Generator, calls: pd.DataFrame) -> pd.DataFrame:
    count, offset = len(calls), BERTHS_PER_TYPE * (calls["vesseltype"] - 1)
    berths = calls["berth"], rng.integers(BERTHS_PER_TYPE, size=count)
    first, second = ("Stevedore_" + (offset + berth).astype(str) for berth in berths)
    names = first.where(~calls["shift"], first + "," + second)
    names = names.where(rng.random(count) > 0.01, names + ",")
    known = ["eta", "earliesteta", "latesteta", "vesselid", "vesseltype", *PORTS]
    return calls[[*known, *UNKNOWN_IN_ADVANCE]].assign(
        vesseldwt=calls["vesseldwt"].astype("Int64").mask(rng.random(count) < 0.0005),
        stevedorenames=names.mask(rng.random(count) < 0.0003),
        traveltype=np.where(calls["shift"], "SHIFT", "ARRIVAL"),
        hasnohamis=None,
        isremarkable="f",
    )
