"""Computed sentences and table layouts for the overruns page."""

from tailwatch.overruns.findings import answer, evidence, tables

__all__ = ["answer", "evidence", "tables"]
