"""Result frames in words: computed sentences and table layouts."""

from tailwatch.cargo.findings import answer, evidence, method

__all__ = ["answer", "evidence", "method"]
