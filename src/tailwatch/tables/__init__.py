"""A user's file in, as a typed frame with a ledger of what was set aside; safe CSV out."""

from tailwatch.tables.headers import Column
from tailwatch.tables.read import read_table
from tailwatch.tables.table import CARRIED, OWN, Dataset, Table, given_or_simulated
from tailwatch.tables.write import write_csv
