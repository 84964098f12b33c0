"""What a notebook shows: one theme, and helpers that keep users' text as text."""

from tailwatch.common import fmt
from tailwatch.common.fmt import say
from tailwatch.report import draw, show, theme
from tailwatch.report.fields import Field
from tailwatch.report.glossary import Glossary
from tailwatch.report.markup import Html
from tailwatch.report.record import Report
from tailwatch.report.result_table import ResultTable, Within
from tailwatch.report.show import Card, Chart
from tailwatch.report.traces import Panel, Traces
