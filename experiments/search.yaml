# How far is greedy growth from the optimum? Four searches for a tree of at most 4 leaves.
# These tables are small enough for `optimal` to evaluate every threshold.
# For larger trees: stopping.max_depth=4 stopping.max_leaves=8
pruner: none
compare: {show: [train_accuracy, train_r2, fit_seconds]}
stopping:
  max_depth: 3
  max_leaves: 4
hydra:
  sweeper:
    params:
      data: titanic,iris,cpu,servo
      learner: tree,optimal,evolutionary,mcmc
