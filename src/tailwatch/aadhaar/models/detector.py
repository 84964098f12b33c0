"""The two methods, as two configurations of one detector."""

from dataclasses import replace

from tailwatch.aadhaar.features.ratios import FEATURES, Ratios
from tailwatch.aadhaar.params import SIDES, ReferenceWeights
from tailwatch.aadhaar.training import LAYOUT
from tailwatch.anomalies.models.detector import Detector, fit, on_departures, score
from tailwatch.anomalies.models.forest import Forest
from tailwatch.anomalies.models.neighbours import ValueNeighbours
from tailwatch.anomalies.models.networks import Autoencoder, Forecaster
from tailwatch.anomalies.models.scales import MinMax
from tailwatch.anomalies.params import Model, Weights

__all__ = ["fit", "recommended", "reference", "score"]


def recommended(settings: Model, weights: Weights | None = None) -> Detector:
    """The recommended method, unfitted. Given `weights`, it lacks the engines at 0."""
    return on_departures(LAYOUT, settings, weights)


def reference(settings: Model, weights: ReferenceWeights | None = None) -> Detector:
    """The reference method, unfitted. Given `weights`, it lacks the engines at 0."""
    ratio = "bio_demo_ratio"
    engines = {
        "behaviour": Forest(trees=200, columns=FEATURES, contamination=0.05),
        "structure": Autoencoder(
            columns=FEATURES, widths=(8,), activation="relu", epochs=20, batch=256
        ),
        "trend": Forecaster(columns=[ratio], units=8, epochs=2, batch=128),
        "neighbours": ValueNeighbours(ratio, neighbours=5),
    }
    wanted = (weights or ReferenceWeights()).in_use()
    return Detector(
        replace(LAYOUT, families=SIDES),
        Ratios(),
        {name: (engines[name], MinMax()) for name in wanted},
        settings.fit_rows,
    )
