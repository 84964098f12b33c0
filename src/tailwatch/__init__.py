"""Executable reports that find the rare, costly cases in operational logs."""

from typing import Any

from tailwatch.common.registry import STUDIES

__all__ = [name.capitalize() for name in STUDIES]


def __getattr__(name: str) -> Any:
    """A study's class, imported when it is asked for, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'tailwatch' has no attribute '{name}'")
    return getattr(STUDIES[name.lower()].room("study"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
