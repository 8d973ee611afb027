"""The keys of the MLflow tags that dtframe writes."""

SWEEP = "dtframe.sweep"  # an id that all runs of one command share
SUMMARY = "dtframe.summary"  # marks a run that holds a comparison of other runs
VARIANT = "dtframe.variant"  # the settings that distinguish a run from the others on its table
TASK = "dtframe.task"
EVALUATION = "dtframe.evaluation"  # a description, such as "10-fold cross-validation"
DATA_DIGEST = "dtframe.data_digest"
FOLDS_DIGEST = "dtframe.folds_digest"  # fold scores can be paired where both digests are equal
FINGERPRINT = "dtframe.fingerprint"  # a hash of the config, the data and the code
MODEL = "dtframe.model"  # the path of the artifact that holds the saved model
OMITTED_ARTIFACTS = "dtframe.omitted_artifacts"  # per-row artifacts not logged, comma-separated
PROVIDER = "dtframe.provider"  # followed by .ROLE.NAME: a component's provider and its version
RUN_NAME = "mlflow.runName"
