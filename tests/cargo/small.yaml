study: cargo
title: A small simulated port
simulation: {size: 1500}
backtest: {folds: 2}
model: {trees: 20}
reference: {candidates: 2, inner_folds: 2, trees: 20}
workers: 1
