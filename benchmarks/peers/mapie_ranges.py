# /// script
# dependencies = ["mapie==1.6.0", "lightgbm>=4.6"]
# ///
"""MAPIE's conformalised quantile regression on each fold in the folder.

It learns from Tailwatch's own features, once in tonnes and once as a share of deadweight. The time
is for the second alone.
"""

import json
import logging
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
from lightgbm import LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor
from sklearn.model_selection import train_test_split


def bounds(features, target, coming, level):
    trees = LGBMRegressor(
        objective="quantile",
        alpha=0.5,
        n_estimators=200,
        learning_rate=0.05,
        num_leaves=15,
        min_child_samples=10,
        n_jobs=1,
        verbosity=-1,
    )
    # MAPIE refuses to calibrate on fewer rows than the level needs.
    kept = max(len(target) // 4, int(2 / (1 - level)) + 2)
    train, held = train_test_split(np.arange(len(target)), test_size=kept, random_state=0)
    model = ConformalizedQuantileRegressor(trees, confidence_level=level)
    model.fit(features[train], target[train]).conformalize(features[held], target[held])
    return np.sort(model.predict_interval(coming)[1][:, :, 0])


logging.disable(logging.INFO)
seconds = 0.0
for file in sorted(Path(sys.argv[1]).glob("fold*.npz")):
    fold = np.load(file)
    features, moved, coming, level = (fold[n] for n in ("features", "tonnes", "coming", "level"))
    in_tonnes = bounds(features, moved, coming, float(level))
    start = perf_counter()
    shares = bounds(features, moved / fold["size"], coming, float(level)).clip(max=1)
    seconds += perf_counter() - start
    both = np.stack([in_tonnes, shares * fold["coming_size"][:, None]]).clip(min=0)
    np.save(file.with_suffix(".npy"), both)
print(json.dumps({"seconds": seconds}))
