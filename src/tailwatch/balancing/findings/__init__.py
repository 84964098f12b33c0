"""The imbalanced study's sentences and tables."""

from tailwatch.balancing.findings import answer, evidence

__all__ = ["answer", "evidence"]
