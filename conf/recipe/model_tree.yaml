# A model tree (Quinlan 1992; Landwehr, Hall and Frank 2005): a linear model in each leaf.
leaf: {classification: logistic, regression: linear}
stopping: {max_depth: 12, min_samples_leaf: 10}
pruner: leaf_error
