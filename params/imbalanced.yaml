## Predictions of a skewed target on any table, and whether balancing helps with its rare values.
## Commented keys show their defaults. Paths are relative to this file.
study: imbalanced
title: Does balancing help?

## Without `data`, the report runs on simulated repair bills.
# data:
#   table: repairs.csv  # one row per example; a pattern or a list works too
#   new: booked.csv  # rows to predict, with the same columns; the target may be absent
#   features: [Machine, Duty]  # learn from these columns only; default: all that can be used
#   carry: [Site]  # columns of `new` to copy into the predictions, beside its id
#   breaks: {totals_row: keep}  # or mend: your word on a repair; see docs/breaks.md
#   reviews: reviews.csv  # your own notes on new rows: id, status, note, until
#   columns:  # optional: a name used below, then its header in the file
#     Repair cost: cost_gbp
#   date_order: day-first  # or month-first; needed only when the dates cannot tell
#   decimal: point  # or comma; needed only when the numbers cannot tell
#   encoding: cp1250  # needed only when it is not recognised
#   sheet: Repairs  # of a workbook

## Every column is a feature unless it is named here.
# target: Repair cost  # the column to predict; required with `data`
# ignore: [Job]  # columns to leave out, such as those known only after the target; default: none
# group: Site  # rows with the same value, such as one patient's, share a fold; default: none
# time: Booked  # dates or numbers: test on later rows only; dates also keep a track record

# rare:  # by default, the rows that a box plot would draw as outliers
#   tails: both  # or high, or low
#   coefficient: 1.5  # reach of the whiskers, in box lengths
#   points: [[1000, 0], [5000, 1]]  # instead of the box plot: [target, relevance from 0 to 1]
#   threshold: 0.8  # relevance from which SMOGN adds rows and, with `points`, a row is rare

# search:
#   tolerance: 0.04  # the most that balancing may add to boosted trees' RMSE in the inner folds
#   max_stretch: 0.1  # how far leaning may also move predictions out from the median; 0 for never
#   folds: 4  # outer folds, which test
#   inner_folds: 4  # which tune and choose
#   candidates: 8  # XGBoost settings that the evidence tries; past 8 they are drawn at random
#   shortlist: 3  # the best of them, tried with SMOGN and LDS
#   members: 3  # XGBoost models averaged, with and without balancing
#   trees: 200  # the most in each XGBoost model

# smogn:
#   k_neighbors: 5  # a synthetic row's second parent is one of this many nearest
#   perturbation: 0.02  # noise, in standard deviations, when that parent is too far

# lds:
#   bins: 30  # across the target's range
#   bin_width: 100  # bins of this width instead
#   max_count: 1000  # a bin's count is cut to at most this; default: no limit
#   min_count: 1  # a bin's count is raised to at least this
#   window: 5  # bins in the Gaussian window; odd
#   sigma: 3  # its standard deviation, in bins

# simulation:  # used only without `data`
#   size: 800  # rows
#   new: 100  # rows to predict

# split_by: Site  # also a page for each value, in by/; any carried column will do
# seed: 42  # fixes every random choice
# workers: 2  # default: every core; results do not depend on it
# cluster: tcp://127.0.0.1:8786  # a Dask scheduler to run the folds and candidates on
# notebook: imbalanced.ipynb  # your own edited copy of the notebook
