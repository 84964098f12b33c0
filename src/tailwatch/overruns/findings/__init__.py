"""Computed sentences and table layouts for the overruns page."""
