study: overruns
title: Project overruns

## Without `data`, the study runs on simulated reports. Paths are relative to this file.
# data:
#   reports: reports.csv  # a file, a pattern such as exports/*.csv, or a list
#   columns:  # our name: your header. A list takes the first filled column
#     project_id: Project Code
#     cost: [Revised Cost, Original Cost]
#   status:  # what the status column's values mean; one that is not plain stops the run
#     running: [Ongoing, Delayed]
#     completed: [Completed]
#     other: [Shelved]  # stopped, or not yet started
#   features: [Current Phase]  # your own columns to learn from, as known at each report
#   carry: [Contact]  # your own columns to copy into the lists
#   breaks: {blip: keep}  # or mend: your word on a repair; see docs/breaks.md
#   reviews: reviews.csv  # your table of projects reviewed or dismissed; never written to
#   proposals: proposals.csv  # projects not yet begun, each to be given the outside view
#   month_from: file  # or sheet or title: where the month is written, if no column has it
#   date_order: day-first  # or month-first; only needed when the dates cannot tell
#   decimal: point  # or comma; only needed when the numbers cannot tell
#   sheet: Reports  # a name, a pattern or a list; every matching sheet is read

# as_of: 2024-03  # rebuild the report as it would have read in that month; default: the latest
# horizon_months: 12  # how far ahead to warn
# overrun:  # either one, in any report within the horizon, is an overrun
#   cost_percent: 5  # cost at least this much above the current one
#   schedule_months: 3  # completion at least this much later than the current date
# delay_cost_percent: 5  # what a year's delay loses, as a percentage of the project's size
# rank_by: expected_loss  # or risk, the chance of any overrun however small
# capacity: 20  # how many projects you can review per report
# alert_risk: 0.5  # the risk that counts as an alert in the table of precision and recall
# money_unit: crore  # a label for amounts; default: none
# cost_tiers: [150, 1000]  # cut points between size classes, in your unit; default: thirds

## A file of proposals needs any one of project_id, name, sector, agency, cost and completion.
## A feature is left out if its first value for each project has a rank correlation of 0.85 with
## what came later, and a check warns from 0.6. Of a category, the 20 commonest values are used.

## Test periods, both months included. Each is trained on what was known in its first month, and
## on no report after `train_until` if that is given. Default: the latest four periods of one
## horizon each; the simulated example uses these three.
# folds:
#   - {train_until: 2018-12, test_from: 2020-01, test_to: 2020-12}
#   - {train_until: 2020-12, test_from: 2022-01, test_to: 2022-12}
#   - {train_until: 2022-12, test_from: 2023-07, test_to: 2024-03}

# recommended:
#   trees: 100  # in the boosted model of risk, which is grown only from 500 projects up
#   max_reports: 15000  # a fit learns from a random sample of this many, if there are more

# reference:  # the published method; every default is as published, but for subsample_freq
#   features:  # the whitelist: any of these 23, and nothing else
#     [V_fin_1m, V_fin_3m, A_fin, EWMA_V_fin, V_exp_1m, V_exp_3m, A_exp, V_phys_1m, V_phys_3m,
#      A_phys, schedule_deviation_change, completion_date_drift, Z_peer_V_fin,
#      trajectory_risk_score, cost_revision_ratio, expenditure_to_baseline,
#      schedule_deviation_months, financial_physical_gap, sector_clean, scale_bucket, C_base,
#      project_age_months, observation_number]
#   speed_reports: 3  # averaged in V_fin_3m, V_exp_3m and V_phys_3m
#   ewma_alpha: 0.3  # the newest speed's weight in EWMA_V_fin
#   min_peers: 5  # in a sector and month, for Z_peer_V_fin
#   signals:  # of trajectory_risk_score: each rises from 0 at `zero` to 1 at `one`
#     V_fin_1m: {weight: 0.25, zero: 3, one: 0}
#     A_fin: {weight: 0.15, zero: 0, one: -2}
#     cost_revision_ratio: {weight: 0.15, zero: 1, one: 1.25}
#     schedule_deviation_change: {weight: 0.15, zero: 0, one: 6}
#     Z_peer_V_fin: {weight: 0.15, zero: 0, one: -2}
#     financial_physical_gap: {weight: 0.1, zero: 0, one: 20}
#   min_signals: 2  # present, or there is no score
#   spent_at_least: 0.9  # the current-state rule alerts from this share of the cost,
#   late_at_least: 12  # or from these months behind the first date
#   speed_at_most: 0  # the slowdown rule alerts at this V_fin_1m or less,
#   smoothed_speed_below: 0.5  # or below this EWMA_V_fin,
#   peer_z_below: -1  # or below this Z_peer_V_fin
#   alert_score: 0.8  # what either rule gives for an alert
#   quiet_score: 0.2  # and otherwise
#   first_report: 3  # the reference learns, and every method is tested, from this report on
#   withheld_share: 0.2  # of the projects, in the test on unseen ones
#   trees: 150  # this and the rest are LightGBM's settings
#   learning_rate: 0.05
#   depth: 5
#   leaves: 31
#   min_child_samples: 50
#   subsample: 0.8
#   subsample_freq: 1  # published as 0, with which LightGBM ignores subsample
#   colsample_bytree: 0.8

# simulation:
#   size: 200000  # reports to simulate when there is no `data`

# split_by: agency  # also a page for each value, in by/; any carried column will do
# seed: 42  # fixes every random choice
# workers: 2  # default: every core. Results do not depend on it
# cluster: tcp://127.0.0.1:8786  # a Dask scheduler to run the fits on; default: this machine
# notebook: overruns.ipynb  # your edited copy of the notebook; default: the one shipped
