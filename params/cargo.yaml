## Tonnes that each expected vessel call will discharge and load.
## Commented keys show their defaults. Paths are relative to this file.
study: cargo
title: Cargo forecast

## Without `data`, the report runs on a simulated port.
# data:
#   calls: port_calls.csv  # the log, a row per call or per product; a pattern or a list works too
#   expected: calls_next_week.csv  # optional: calls to forecast, without their tonnes
#   columns:  # our name, then your header
#     vesseldwt: Deadweight  # optional, but forecasts are better with it
#     discharge: [Ore in, Coal in]  # any number of cargo types; they are added
#     cargo: Commodity  # or one column that names the cargo
#   features: [Draught]  # your own columns to learn from, known before arrival
#   carry: [Call ref, Ship, Berth]  # your own columns to copy into the forecast
#   breaks: {unit_change: keep}  # or mend: your word on a repair; see docs/breaks.md
#   reviews: reviews.csv  # your notes on vessels or calls; a dismissed one leaves the totals
#   date_order: day-first  # or month-first; needed only when the dates cannot tell
#   decimal: point  # or comma; needed only when the numbers cannot tell
#   sheet: Calls  # of a workbook

## By default, each target that the log has enough cargoes for. One named here must have them.
# targets: [discharge, load]

## Names for discharge1, discharge2, ... and load1, load2, ... A mapped column keeps its header.
# cargo_types: [Ore, Coal, Oil, Petrol]

## Switch off what you do not know before a vessel arrives. No method or test then uses it.
# known_in_advance:
#   previous_port: true
#   next_port: true
#   stevedores: true
#   cargo: true  # its name

# model:  # the recommended method
#   coverage: 0.9  # how often a range should hold, from 0.5 to 0.99
#   trees: 64  # in the forest that finds similar calls

# backtest:
#   folds: 4  # outer folds, for shuffled calls and for unseen vessels
#   later_share: 0.25  # share of cargoes, by eta, kept for the test on later calls

# reference:  # SMOGN, LDS and XGBoost; its search takes most of the run
#   candidates: 30  # settings tried in each search, the published one first
#   inner_folds: 4
#   trees: 300  # the published method grew 3,000
#   keep_deadweight: true  # false lets column sampling drop it from a tree, as published
#   tree_method: hist  # for the drawn candidates; exact as published, and slower
#   loss: median  # or mean: the absolute error by which a search chooses
#   winner:  # the first candidate; these won the published search
#     max_depth: 16
#     learning_rate: 0.01944
#     gamma: 10.18
#     reg_lambda: 6.261
#     reg_alpha: 0
#     min_child_weight: 4
#     subsample: 0.7212
#     colsample_bytree: 0.8802
#     tree_method: exact  # or hist
#     random_state: 32
#   space:  # the distributions from which the other candidates are drawn
#     learning_rate: [0.0001, 0.5]  # log-uniform: least, most
#     max_depth: [20, 0.5]  # negative binomial: n, p
#     subsample: [2.5, 1]  # beta: a, b
#     colsample_bytree: [2.5, 1]  # beta: a, b
#     reg_lambda: [0, 3]  # exponential: least, mean above that
#     min_child_weight: [2, 0.4, 1]  # negative binomial: n, p, least
#     gamma: [2, 6, 0, 10]  # beta prime: a, b, least, scale
#   smogn:
#     k_neighbors: 8  # a synthetic call's second parent is one of this many nearest
#     perturbation: 0.05  # noise, in standard deviations, when that parent is too far
#     threshold: 0.8  # relevance from which a cargo is rare
#     coefficient: 1.6  # reach of the box plot's whiskers, in box lengths
#     tails: both  # or high, or low: the ends of the box plot that can be rare
#     sampling: balance  # equal shares of rare and common; or how far towards that, up to 1
#   lds:
#     bin_width: 1000  # tonnes
#     min_count: 5  # a bin's count is clipped to at least this
#     max_count: 1000  # and to at most this
#     window: 5  # bins in the Gaussian window; odd
#     sigma: 3  # its standard deviation, in bins

# simulation:  # used only without `data`
#   size: 8208  # calls in the log
#   expected_days: 7  # days of coming calls; 0 for none

# split_by: vesseltype  # also a page for each value, in by/; any carried column will do
# seed: 42  # fixes every random choice
# workers: 2  # default: every core; results do not depend on it
# cluster: tcp://127.0.0.1:8786  # a Dask scheduler to run the tests on
# notebook: cargo.ipynb  # your own edited copy of the notebook
