"""Metrics, intervals, calibration and method checks that the studies share."""
