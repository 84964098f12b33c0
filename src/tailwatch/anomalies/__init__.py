"""Unusual counts per unit and period: the engine under the Aadhaar and counts studies."""
