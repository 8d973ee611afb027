# CHAID (Kass 1980). The paper sets no minimum node sizes; these are rpart's and ctree's.
criterion: {name: p_value, adjust: true}
splitter:
  numeric: {name: merged_bins, bins: 10}
  ordered: {name: merged_bins, bins: 100}
  categorical: merged_levels
selector: best
missing: learned
stopping:
  min_samples_split: 20
  min_samples_leaf: 7
  significance: 0.05
pruner: none
