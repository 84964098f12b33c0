study: imbalanced
title: Small repair table
simulation: {size: 200}
search: {folds: 2, inner_folds: 2, candidates: 2, shortlist: 1, trees: 20}
