"""What a notebook shows: one theme, and helpers that keep users' text as text."""

from tailwatch.report import fmt, show, theme
from tailwatch.report.chart import Chart
from tailwatch.report.record import Report
from tailwatch.report.show import Card, Field

__all__ = ["Card", "Chart", "Field", "Report", "fmt", "show", "theme"]
