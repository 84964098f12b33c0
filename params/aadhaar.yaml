## Unusual Aadhaar update activity. Every key is shown at its default; uncomment to change it.
study: aadhaar
title: Unusual Aadhaar update activity

## Your files. Without `data`, the report runs on simulated counts. One kind of count will do.
## Paths are relative to this file; each may be a file, a pattern or a list.
## `state` and `district` are optional. A place listed twice with different counts is added up and
## flagged, but the run stops if much of a day clashes, as when two downloads are mixed.
# data:
#   biometric: data/biometric*.csv  # date, state, district, pincode, bio_age_5_17, bio_age_17_
#   demographic: data/demographic*.csv  # the same, with demo_age_5_17 and demo_age_17_
#   enrolment: data/enrolment*.csv  # the same, with age_0_5, age_5_17 and age_18_greater
#   coordinates: data/pincodes.csv  # optional: pincode, latitude, longitude
#   columns:  # optional: our name, then your header
#     pincode: PIN
#   features: [holiday]  # optional: your own columns that help to explain the counts
#   carry: [manager]  # optional: your own columns to copy into the lists
#   breaks: {month_total: keep}  # or mend: your word on a repair; see docs/breaks.md
#   reviews: data/reviews.csv  # optional: what you have reviewed or dismissed, and known events
#   date_order: day-first  # or month-first; needed only when the dates cannot show it
#   decimal: point  # or comma; needed only when the numbers cannot show it
#   sheet: Sheet1  # which sheets of a workbook

## Public holidays to expect: a country, a region such as IN-TN, or none.
# holidays: IN

## The last day of the period that the reference method learns from, and the audit leaves alone.
## By default, the first day by which there are 28 days of counts, or 15 days and 20,000 rows.
# train_until: 2025-06-28

# alerts:
#   false_discovery_rate: 0.1  # the share of findings that may be chance
#   current_days: 14  # an episode is current if it reaches into the data's last so many days
#   monitor: 0.4  # risk at which Monitor starts, which an episode must reach
#   high_risk: 0.7  # risk at which High Risk starts
#   warning_rise: 0.15  # an early warning is a larger rise in risk than this...
#   warning_days: 7  # ...over this many calendar days, short of High Risk

# reference_weights:  # the reference method's engines; one at 0 is not fitted
#   behaviour: 0.3
#   structure: 0.3
#   trend: 0.2
#   neighbours: 0.2

# reference:  # its other settings, as published; its levels and early warning are under alerts
#   rolling_rows: 7  # for the ratio's mean and standard deviation
#   trees: 200  # behaviour: the Isolation Forest...
#   contamination: 0.05  # ...and the share of training rows that it flags
#   autoencoder_units: 8  # structure
#   autoencoder_epochs: 20
#   autoencoder_batch: 256
#   lstm_rows: 14  # trend: the previous ratios that it reads
#   lstm_units: 8
#   lstm_epochs: 2
#   lstm_batch: 128
#   neighbours: 5  # the day's nearest other ratios

# model:
#   fit_rows: 40000  # the reference and added models learn from at most this many rows
#   neighbours: 8  # a spread rise is sought in each pincode with this many nearest pincodes

# audit:
#   plants: 600  # most anomalies to plant in copies of the data; 0 skips the audit
#   rows: 120000  # larger data is audited on randomly chosen districts of about this size

# simulation:  # used only without `data`
#   size: 100000  # pincode-days
#   days: 200  # calendar days; pincodes number size / days
#   anomalies: 0.002  # share of pincode-days that are abnormal; 0 gives clean data

# split_by: district  # also a page for each value, in by/; or state, or any carried column
# seed: 42  # fixes every random choice
# workers: 2  # threads; by default, one per core
# cluster: tcp://127.0.0.1:8786  # a Dask scheduler to run the engines on
# notebook: aadhaar.ipynb  # your own copy of the notebook, run in place of the built-in one
