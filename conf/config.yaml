# Every setting of `dtframe run`. Override one with key=value, as in: stopping.max_depth=3
defaults:
  - _self_
  - data: null # a bundled table; titanic unless data.path names a file
  - recipe: null # a named algorithm, which provides the components that are not set
  # An unset component comes from the recipe, then the learner, then the task's defaults.
  - learner: null
  - criterion: null
  - pruner: null
  - splitter: null
  - selector: null
  - missing: null
  - leaf: null
  - evaluation: null # cv, holdout, draws or none; cv unless data.test names a file
  - experiment: null # a study from experiments/; last, so that it overrides the rest

stopping: {} # by rule name: its first parameter, a mapping of parameters, or false
max_features: null # columns sampled at each node; default: all
seed: 0

resume: false # skip runs that are already logged with the same config, data and code
n_jobs: null # cores to use; default: all
scheduler: null # the address of a Dask scheduler that runs the jobs

compare: # the comparison at the end of a sweep
  metric: null # the metric to rank by; default: cost, accuracy or RMSE
  alpha: 0.05
  rope: null # a negligible difference; default: 0.01 for proportions, else 1% of the best value
  show: null # additional metrics to list, such as [test_f1,root_share.*]

mlflow:
  tracking_uri: null # default: MLFLOW_TRACKING_URI, or mlflow.db in the working directory
  experiment: null # default: MLFLOW_EXPERIMENT_NAME, the study's name, or the table's name
  run_name: null
  log_row_data: null # log per-row artifacts, such as residuals.csv; default: only to a local store
