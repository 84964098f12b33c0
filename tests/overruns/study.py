"""The notebook's steps from parameters to the two result tables."""

from tailwatch.overruns import folds, load, walkforward, watchlist
from tailwatch.overruns.models.recommended import RecommendedModel
from tailwatch.overruns.models.reference import ReferenceModel
from tests.overruns.panels import history_of


class Study:
    def __init__(self, params):
        horizon = params.horizon_months
        self.dataset = load.load(params)
        self.history = history_of(self.dataset.frame, horizon)
        self.plan = folds.plan(self.history.outcomes, folds.requested(params), horizon)
        self.models = {
            "reference": ReferenceModel(params.reference, params.seed),
            "recommended": RecommendedModel(params.recommended, horizon, params.seed),
        }

    def backtest(self, withheld=None):
        return walkforward.backtest(self.history, self.plan, self.models, withheld)

    def watch(self):
        return watchlist.build(self.history, self.models["recommended"] if len(self.plan) else None)
