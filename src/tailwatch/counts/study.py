"""The counts study as a fitted object."""

from tailwatch.anomalies.study import AnomalyStudy
from tailwatch.counts import load, params


class Counts(AnomalyStudy[params.Params]):
    """Units whose counts are unusual for them, in any log of dates and units.

    Fitted, it has `dataset_`, `layout_` (what its columns mean), `train_until_`, `scores_`,
    `alerts_` (the list), `carried_` (your columns) and the model's own `scan_` and `episodes_`.

    >>> study = Counts(simulation={"size": 2000, "days": 60, "anomalies": 0}).fit()
    >>> int(study.predict()["finding"].sum())
    0
    """

    Params = params.Params
    main_input = "counts"
    _count_inputs = ("counts",)
    _load = staticmethod(load.load)
