"""Either method's engine scores to its verdict on each pincode-day."""

from functools import partial

from tailwatch.aadhaar.training import LAYOUT
from tailwatch.anomalies.models.fusion import verdicts

fuse = partial(verdicts, LAYOUT)
