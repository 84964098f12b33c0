"""The list of alerts: every search's episodes, with the findings among them first."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.anomalies.alerts import episodes, reasons, silence, spread
from tailwatch.anomalies.alerts.significance import SHARES, NullScores, q_values
from tailwatch.anomalies.layout import PERIOD_DAYS, Layout, codes, recent
from tailwatch.anomalies.models import fusion
from tailwatch.anomalies.params import AnomalyParams

MEMBER_SEPARATOR, WITHIN_A_NAME = "; ", ";\N{NO-BREAK SPACE}"
# A unit's own episode stays a finding inside a wider one when it rises this many times as steeply,
# and chance would all but never give it.
STANDS_OUT, BEYOND_DOUBT = 2.5, 0.001
COLUMNS = [
    *["kind", "first_date", "last_date", "days", "peak_risk", "level", "view", "observed"],
    *["expected", "excess", "direction", "reason", "current", "q_value", "finding", "units"],
    *["members"],
]


@dataclass(frozen=True)
class Search:
    """What the searches need to know beside the scores."""

    layout: Layout
    null: NullScores
    train_until: pd.Timestamp
    params: AnomalyParams

    def alerts(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Current findings first, by how far their counts are out; then the rest, by evidence."""
        layout, settings = self.layout, self.params.alerts
        grid = spread.Grid(layout, scores)
        own = episodes.of_units(layout, scores, fusion.is_alert(scores).to_numpy())
        rate = self.null.rate(own.pop("log_odds").to_numpy())
        own["chance"] = rate * scores["raw_surprise"].count() / SHARES["unit"]
        table = pd.concat([own.assign(units=1), self._wider(grid)], ignore_index=True)

        # The training period is searched apart, so its oddities neither help nor hide later ones.
        later = scores["date"][scores["raw_surprise"].notna()] > self.train_until
        table["q_value"] = 1.0
        for after, rows in table.groupby(table["last_date"] > self.train_until):
            share = max((later == after).mean(), 1 / len(grid.dates))
            table.loc[rows.index, "q_value"] = q_values(rows["chance"].to_numpy(float) * share)
        table["finding"] = table["q_value"] <= settings.false_discovery_rate
        labels = (
            grid.places[layout.unit]
            .astype(str)
            .str.replace(MEMBER_SEPARATOR, WITHIN_A_NAME)
            .to_numpy()
        )
        table = table.drop(_parts_of_wider(table))

        excess = (table["observed"] - table["expected"]).round(1)
        table = table.assign(
            expected=table["expected"].round(1),
            excess=excess,
            level=fusion.level(table["peak_risk"], settings),
            direction=np.where(table["kind"].isin(["surge", "spread"]), "surge", "drop"),
            current=recent(table["last_date"], grid.dates[-1], settings.current_days),
            members=table["members"].map(lambda m: MEMBER_SEPARATOR.join(labels[m]), "ignore"),
            stake=excess.abs() * (1 - table["q_value"]) * table["finding"],
        ).astype({"days": int, "units": int, "members": "str", "kind": "str", "view": "str"})
        table = table.sort_values(
            ["current", "finding", "stake", "chance"], ascending=[False, False, False, True]
        )
        where = grid.places.loc[table["unit"], [layout.unit, *layout.areas[::-1]]]
        return where.reset_index(drop=True).join(table[COLUMNS].reset_index(drop=True))

    def _wider(self, grid: spread.Grid) -> pd.DataFrame:
        """Silences and spread rises, each under the unit that accounts for most of it."""
        layout, params = self.layout, self.params
        searches = {
            "silence": self._unexplained(grid, silence.search(layout, grid.scores)),
            "neighbours": spread.among_neighbours(grid, params.model.neighbours),
            "group": spread.in_groups(grid, self.train_until, params.seed),
        }
        candidates = [
            row | {"chance": row["chance"] / SHARES[name], "search": name}
            for name, found in searches.items()
            for row in found[found["chance"] < 1].to_dict("records")
        ]
        positions = (
            pd.Series(np.arange(len(grid.scores))).groupby(layout.units(grid.scores)).indices
        )
        described = [self._described(grid, positions, row) for row in _distinct(candidates)]
        table = pd.DataFrame([row for row in described if row])
        return table.reindex(columns=["members"] if table.empty else [*table.columns])

    def _unexplained(self, grid: spread.Grid, silences: pd.DataFrame) -> pd.DataFrame:
        """Many units that stop together are a break in the data, reported as that."""
        return silences

    def _described(self, grid: spread.Grid, positions: dict, row: dict) -> dict | None:
        layout, members = self.layout, row["members"]
        rows = grid.scores.iloc[np.concatenate([positions[member] for member in members])]
        owners = np.repeat(members, [len(positions[member]) for member in members])
        during = rows["date"].between(row["first_date"], row["last_date"]).to_numpy()
        view = list(layout.views).index(row["view"])
        observed, expected = (np.nan_to_num(v[:, view]) for v in reasons.in_views(layout, rows))
        several = f"{len(members):,} {layout.word('units')}"
        group = f"{rows[layout.group].iloc[0]} ({several})"
        if row["search"] == "silence":
            unit, period = np.bincount(owners, expected).argmax(), layout.period
            row["reason"] = (
                f"No {layout.word(row['view'])}{f' in all of {group}' * (len(members) > 1)} for"
                f" {row['days']:,} {period}{'s' * (row['days'] > 1)} on which others reported;"
                f" about {round(row['expected'], 1):,.0f} would be usual."
            )
            return row | {"unit": unit if unit in members else members[0], "units": len(members)}
        if row["search"] == "group":
            # Expected counts follow the group, so it is set against its own weeks before.
            expected = _as_before(layout, rows, view, row["first_date"])
        days = rows["date"][during].nunique()
        totals = observed[during].sum(), expected[during].sum()
        if not totals[0] > totals[1] > 0:
            return None
        where = f"all of {group}" if row["search"] == "group" else f"{several} near one another"
        excess = pd.Series(observed - expected)[during].groupby(owners[during]).sum()
        return row | {
            "kind": "spread",
            "unit": excess.idxmax(),
            "units": len(members),
            "days": days,
            "peak_risk": rows["risk"][during].max(),
            "observed": totals[0],
            "expected": totals[1],
            "reason": f"Spread over {where}. {reasons.against(layout, row['view'], *totals, days)}",
        }


def _as_before(layout: Layout, rows: pd.DataFrame, view: int, start: pd.Timestamp) -> np.ndarray:
    """For each row, its unit's mean count on the same weekday in the five weeks before `start`."""
    counts = pd.Series(reasons.in_views(layout, rows)[0][:, view])
    weeks = 5 * max(7, PERIOD_DAYS[layout.period])
    before = (recent(rows["date"], start, weeks + 1) & (rows["date"] < start)).to_numpy()
    alike = [codes(rows[layout.unit]), layout.numbers(rows["date"]) % layout.cycle]
    return (
        counts.where(before).groupby(alike).transform("mean").fillna(counts).fillna(0).to_numpy()
        * counts.notna().to_numpy()
    )


def _distinct(candidates: list[dict]) -> list[dict]:
    """Of those that go the same way in the same units at the same time, the strongest.

    A group's silence goes before that of its members, whom it explains.
    """
    kept = []
    spans: dict[tuple, list] = defaultdict(list)
    for row in sorted(candidates, key=lambda row: (_is_lone(row), row["chance"])):
        keys = [(row["search"] == "silence", member) for member in row["members"]]
        first, last = row["first_date"], row["last_date"]
        if not any(start <= last and first <= end for key in keys for start, end in spans[key]):
            kept.append(row)
            for key in keys:
                spans[key].append((first, last))
    return kept


def _is_lone(row: dict) -> bool:
    return len(row["members"]) == 1


def _parts_of_wider(table: pd.DataFrame) -> np.ndarray:
    """The units' own episodes that a wider finding already tells of."""
    own = table[table["members"].isna()].reset_index()
    wide = table[table["members"].notna() & table["finding"]].explode("members")
    pairs = own.merge(
        wide.astype({"members": int}), left_on="unit", right_on="members", suffixes=("", "_wide")
    )
    steep, wide_steep = (pairs[f"observed{s}"] / pairs[f"expected{s}"] - 1 for s in ("", "_wide"))
    told = (
        (pairs["first_date"] <= pairs["last_date_wide"])
        & (pairs["last_date"] >= pairs["first_date_wide"])
        & (steep * wide_steep > 0)
        & ((steep.abs() < STANDS_OUT * wide_steep.abs()) | (pairs["chance"] > BEYOND_DOUBT))
    )
    return pairs.loc[told, "index"].unique()
