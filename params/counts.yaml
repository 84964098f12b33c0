## Unusual counts in any log. Every key is shown at its default; uncomment to change it.
study: counts
title: Unusual counts

## Your log. Without `data`, the report runs on an invented bank's branches.
## Paths are relative to this file; each may be a file, a folder, a pattern or a list.
## Dates may instead run across the columns. A weekly report up to three days early or late keeps its
## week, and half-months are dated the 1st and the 16th.
## If `measures` is not given, it is the column `count`, or else each column of numbers in a log of
## totals, except labels such as a store number. Events that have no numbers are counted.
## Equal events are separate, unless a column such as an id tells events apart.
## One name in two groups at once is two units. A unit that moves keeps its first group.
# data:
#   counts: data/log*.csv  # date, unit, your counts, and optionally group, latitude, longitude
#   measures: [withdrawals, disputes]  # the columns to add up; [] counts the rows
#   columns:  # optional: our name, then your header, which the page then uses
#     unit: branch  # or [] to add all rows up as one series
#     group: region
#   rows: totals  # or events, which are added up; needed only when the log cannot show it
#   period: day  # or week, fortnight, half-month, month or quarter; by default the log's own
#   coordinates: data/places.csv  # optional: unit, latitude, longitude
#   features: [holiday]  # optional: your own columns that help to explain the counts
#   carry: [manager]  # optional: your own columns to copy into the lists
#   breaks: {running_total: keep}  # or mend: your word on a repair; see docs/breaks.md
#   reviews: data/reviews.csv  # optional: what you have reviewed or dismissed, and known events
#   date_order: day-first  # or month-first; needed only when the dates cannot show it
#   decimal: point  # or comma; needed only when the numbers cannot show it
#   sheet: Sheet1  # which sheets of a workbook

## Public holidays to expect in a daily or weekly log: a country such as US, or a region such as
## US-IL, as the `holidays` package names them. None by default.
# holidays: none

## The last day of the training period, which the audit leaves alone and added models learn from.
## By default, the first day by which there are 28 days of counts, or 15 days and 20,000 rows, or
## 15 longer periods. Setting it makes do with 15 days.
# train_until: 2025-02-02

# alerts:
#   false_discovery_rate: 0.1  # the share of findings that may be chance
#   current_days: 14  # an episode is current if it reaches into the data's last so many days
#   monitor: 0.4  # risk at which Monitor starts, which an episode must reach
#   high_risk: 0.7  # risk at which High Risk starts
#   warning_rise: 0.15  # an early warning is a larger rise in risk than this...
#   warning_days: 7  # ...over this many calendar days, short of High Risk

# model:
#   fit_rows: 40000  # added models learn from at most this many training rows
#   neighbours: 8  # a spread rise is sought in each unit with this many nearest units

# audit:
#   plants: 600  # most anomalies to plant in copies of the data; 0 skips the audit
#   rows: 120000  # larger data is audited on randomly chosen groups of about this size

# simulation:  # used only without `data`
#   size: 40000  # unit-days
#   days: 200  # calendar days; units number size / days
#   anomalies: 0.002  # share of unit-days that are abnormal; 0 gives clean data

# split_by: group  # also a page for each value, in by/; or unit, or a carried column's latest value
# seed: 42  # fixes every random choice
# workers: 2  # threads; by default, one per core
# cluster: tcp://127.0.0.1:8786  # a Dask scheduler to run the engines on
# notebook: counts.ipynb  # your own copy of the notebook, run in place of the built-in one
