# OC1 (Murthy, Kasif and Salzberg 1994): oblique splits, pruned by cost-complexity.
splitter: oblique
pruner: {name: cost_complexity, folds: 5}
