"""The recommended model: a hazard model, and trees that learn from the windows it completes."""

from typing import Self

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.ensemble import ExtraTreesRegressor

from tailwatch.overruns.features import outlook
from tailwatch.overruns.features.guard import refuse_leaks
from tailwatch.overruns.models import boosting
from tailwatch.overruns.models.hazard import Hazard
from tailwatch.overruns.models.ranks import Ranks
from tailwatch.overruns.params import Recommended

HALF_LIFE = 48  # months after which a report counts half
PENALTY = 4
SECTOR_VARIANCE = 1 / 8  # of log odds between sectors, presumed until the data says otherwise
_VARIANCE_WEIGHT = 1000
EVEN_AT = 200  # projects at which the trees count as much as the hazard model
LEAST_HAZARD_SHARE = 0.2
RULE_EVEN_AT = 50  # projects at which the models count as much as the deadline rule
_MANY_ROWS = 5000  # from here on, half the forest scores the same
_RIGID = 2000  # a penalty that leaves the rule only its level to fit
# More of these never lowers the hazard.
RISING = (
    *("_slips", "_cost_rises", "_pace_needed", "_months_short", "_months_short_lifetime"),
    *("_behind_clock", "slip_speed", "cost_unrest", "time_used"),
)
_SUREST = 0.005  # a tree's 0 or 1 means that it saw few cases, not that it is certain


class RecommendedModel:
    """One design for every panel. What adapts, adapts to the amount of training data."""

    def __init__(self, settings: Recommended, horizon: int, seed: int) -> None:
        self.settings = settings
        self.horizon = horizon
        self.seed = seed
        self.whitelist = outlook.NAMES

    def choose(self, lessons: pd.DataFrame) -> pd.DataFrame:
        """Every report with any follow-up, or a sample: monthly reports repeat each other."""
        if len(lessons) <= self.settings.max_reports:
            return lessons
        sample = lessons.sample(self.settings.max_reports, random_state=self.seed).index
        # However rare overruns are, the sample holds one whose kind is known.
        return lessons.loc[sample.union([lessons["outcome"].idxmax()])]

    def fit(self, features: pd.DataFrame, lessons: pd.DataFrame) -> Self:
        refuse_leaks(features.columns, self.whitelist)
        self.ranks_ = Ranks(features)
        weight = np.exp2((lessons["month"] - lessons["month"].max()).to_numpy() / HALF_LIFE)
        weight /= weight.mean()
        # A project's reports within one horizon are about one piece of evidence between them.
        period = lessons.groupby(["project", lessons["month"] // self.horizon])
        evidence = 1 / period["month"].transform("size").to_numpy()
        repeats = 1 / evidence.mean()

        self._fit_hazards(features, lessons, weight, repeats)
        odds, inputs = self._hazard(features)
        seen = lessons["followed"].to_numpy() / self.horizon
        targets = np.column_stack([_completed(lessons, odds), lessons["finished"]])
        self._fit_trees(inputs, targets, weight * seen**2, repeats)
        self._fit_kinds(inputs, lessons["kind"], repeats)
        self.sector_effects_ = _group_effects(features["sector"], lessons, odds, evidence)
        struck = lessons[lessons["struck"]]
        self.report_gap_ = int((struck["struck_by"] - struck["clear"]).median())
        projects = lessons["project"].nunique()
        self.hazard_share_ = max(LEAST_HAZARD_SHARE, EVEN_AT / (EVEN_AT + projects))
        self.rule_share_ = RULE_EVEN_AT / (RULE_EVEN_AT + projects)
        return self

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """The risk of any overrun and of each kind, and the median wait until a report shows it."""
        odds, inputs = self._hazard(features)
        risk = self._blend(inputs, features)
        kinds = np.clip(self.kinds_.predict(inputs), _SUREST, 1 - _SUREST)
        odds *= (risk / (1 - risk) / odds[:, -1])[:, None]
        wait = (odds / (1 + odds) < risk[:, None] / 2).sum(axis=1)
        shown = np.minimum(np.ceil(wait / self.report_gap_) * self.report_gap_, self.horizon)
        return pd.DataFrame(
            {
                "risk": risk,
                "cost_risk": risk * kinds[:, 0],
                "schedule_risk": risk * kinds[:, 1],
                "months_to_event": shown,
            },
            index=features.index,
        )

    def effects(self, features: pd.DataFrame) -> pd.DataFrame:
        """Per topic, the risk less what it would be if that topic's features were typical."""

        def risk(rows: pd.DataFrame) -> np.ndarray:
            return self._blend(self._hazard(rows)[1], rows)

        actual, effects = risk(features), {}
        for topic, names in outlook.TOPICS.items():
            typical = {name: self._typical(features[name]) for name in names}
            effects[topic] = actual - risk(features.assign(**typical))
        return pd.DataFrame(effects, index=features.index)

    def _fit_hazards(
        self, features: pd.DataFrame, lessons: pd.DataFrame, weight: np.ndarray, repeats: float
    ) -> None:
        inputs, left = _bent(self.ranks_(features)), self._months_left(features)
        rising = np.array([name.endswith(RISING) for name in self.ranks_.known])
        rising = np.pad(rising, (0, len(rising)))
        self.hazard_ = Hazard(self.horizon, PENALTY * repeats)
        self.hazard_.fit(inputs, left, lessons, weight, rising)
        self.rule_ = Hazard(self.horizon, _RIGID * repeats)
        self.rule_.fit(inputs[:, :0], left, lessons, weight, rising[:0])

    def _fit_trees(
        self, inputs: np.ndarray, targets: np.ndarray, weight: np.ndarray, repeats: float
    ) -> None:
        """The forest also splits on who finishes, which is the main way not to overrun."""
        rows, trees = len(targets), self.settings.trees
        self.forest_ = ExtraTreesRegressor(
            trees if rows < _MANY_ROWS else trees // 2,
            min_samples_leaf=max(round(4 * repeats), rows // 1000),
            max_features=1 / 3,
            random_state=self.seed,
            n_jobs=1,  # threads would add up the trees in a different order on each run
        ).fit(inputs, targets, weight)
        self.booster_ = boosting.train(
            lightgbm.Dataset(inputs, targets[:, 0].copy(), weight=weight),
            trees,
            self.seed,
            objective="cross_entropy",
            learning_rate=min(6 / trees, 0.3),
            num_leaves=int(np.clip(np.sqrt(rows / repeats) / 4, 3, 20)),
            min_child_samples=max(round(8 * repeats), rows // 300),
            extra_trees=True,
            colsample_bytree=0.4,
            subsample=0.7,
            reg_lambda=10,
            max_bin=63,
            feature_pre_filter=False,
        )

    def _fit_kinds(self, inputs: np.ndarray, kind: pd.Series, repeats: float) -> None:
        """Which kind an overrun is, given that there is one; so the three risks always agree."""
        overran = (kind.notna() & (kind != "none")).to_numpy()
        kinds = np.column_stack([kind != "schedule", kind != "cost"]).astype(float)
        self.kinds_ = ExtraTreesRegressor(
            max(self.settings.trees // 3, 10),
            min_samples_leaf=round(10 * repeats),
            max_features=1 / 3,
            random_state=self.seed,
            n_jobs=1,
        ).fit(inputs[overran], kinds[overran])

    def _typical(self, values: pd.Series) -> pd.Series:
        """The training median wherever there is a value; a sector becomes unknown."""
        name = str(values.name)
        median = self.ranks_.typical(name) if name in self.ranks_.known else np.nan
        return values.where(values.isna(), median)

    def _months_left(self, features: pd.DataFrame) -> np.ndarray:
        typical = self.ranks_.typical("months_to_deadline")
        return features["months_to_deadline"].fillna(typical).to_numpy()

    def _hazard(self, features: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The hazard model's odds by month, and the trees' inputs, which end with its log odds."""
        ranks = self.ranks_(features)
        odds = self.hazard_.odds(_bent(ranks), self._months_left(features))
        return odds, np.asfortranarray(np.column_stack([ranks, np.log(odds[:, -1])]))

    def _blend(self, inputs: np.ndarray, features: pd.DataFrame) -> np.ndarray:
        """Mixed as log odds: the fewer the projects, the more the simpler parts count."""
        risks = [self.forest_.predict(inputs)[:, 0], boosting.predict(self.booster_, inputs)]
        trees = logit(np.clip(risks, _SUREST, 1 - _SUREST)).mean(axis=0)
        sector = features["sector"].cat
        shifts = self.sector_effects_.reindex([*sector.categories, None], fill_value=0).to_numpy()
        models = trees + self.hazard_share_ * (inputs[:, -1] - trees) + shifts[sector.codes]
        rule = np.log(self.rule_.odds(inputs[:, :0], self._months_left(features))[:, -1])
        return expit(models + self.rule_share_ * (rule - models))


def _bent(ranks: np.ndarray) -> np.ndarray:
    """Adds a hinge at the median, so that an effect need not be a straight line."""
    return np.hstack([ranks, np.abs(ranks) / 2])


def _completed(lessons: pd.DataFrame, odds: np.ndarray) -> np.ndarray:
    """The outcome where it is settled, else the hazard model's risk for the rest of the window."""
    so_far = odds[np.arange(len(odds)), lessons["clear"].to_numpy()]
    still_to_come = 1 - (1 + so_far) / (1 + odds[:, -1])
    return np.select([lessons["struck"], lessons["finished"]], [1, 0], still_to_come)


def _group_effects(
    group: pd.Series, lessons: pd.DataFrame, odds: np.ndarray, evidence: np.ndarray
) -> pd.Series:
    """Each group's log odds beyond what the hazard model expected of it, shrunk towards zero."""
    so_far = odds[np.arange(len(odds)), lessons["followed"].to_numpy()]
    expected = so_far / (1 + so_far)
    parts = {
        "excess": evidence * (lessons["struck"].to_numpy() - expected),
        "information": evidence * expected * (1 - expected),
    }
    totals = pd.DataFrame(parts).groupby(group.to_numpy(object)).sum()
    excess, information = totals["excess"], totals["information"]
    # The variance between groups, by moments: near zero if they differ only by chance.
    beyond_chance = (excess**2 - information).sum() + SECTOR_VARIANCE * _VARIANCE_WEIGHT
    variance = max(beyond_chance / ((information**2).sum() + _VARIANCE_WEIGHT), 0)
    return variance * excess / (variance * information + 1)
