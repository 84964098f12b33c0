"""Unusual counts in any log of units and dates."""
