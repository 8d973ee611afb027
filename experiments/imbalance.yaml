# Criteria as one class gets rare. Trees are unpruned with smoothed leaves, as in studies of
# Hellinger trees: pruning by errors would reduce most of them to the majority class.
data: imbalance
pruner: none
leaf: laplace
evaluation: {name: draws, repeats: 30, test_rows: 10000}
compare: {metric: test_roc_auc, show: [test_f1]}
hydra:
  sweeper:
    params:
      data.draw.share: 0.5,0.2,0.05,0.02,0.01
      criterion: gini,entropy,hellinger,positive_correctness
