"""The Aadhaar manual's table: the report's own audit."""

from benchmarks.results.counts import audits
from tailwatch import Aadhaar


def tables(params):
    yield audits({name: Aadhaar(each).fit() for name, each in params.items()})
