"""Result frames as charts."""

from tailwatch.cargo.figures.days import coming_days, rehearsed_days
from tailwatch.cargo.figures.evidence import balanced, cargoes, errors, treatments

__all__ = ["balanced", "cargoes", "coming_days", "errors", "rehearsed_days", "treatments"]
