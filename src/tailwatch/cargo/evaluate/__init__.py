"""Backtests, their scores, and descriptions of the log."""
