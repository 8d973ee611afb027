# Which column does the root split on, when none of five is informative? An unbiased choice
# takes each in 20% of the draws. To make the binary column informative: data.draw.signal=0.2
data: noise_columns
pruner: none
stopping: {max_depth: 1}
evaluation: {name: draws, repeats: 300, test_rows: 200}
compare: {metric: root_share.levels_20, show: [root_share.*, test_accuracy]}
variants:
  - {criterion: glob(*), splitter: "subset,multiway"}
  # Unbiased selectors. Two would correctly refuse to split noise, so they are forced to.
  - {selector: two_stage}
  - {selector: leave_one_out, selector.stop: false}
  - {recipe: ctree, selector.alpha: 1}
