"""Runs and sweeps: from command-line overrides to logged results. All Hydra code is here.

    arguments -> RunOverrides      config.expansion, one per run
              -> RunConfig         config.run_config
              -> Job               plan, which reads the dataset and resolves the components
              -> RunRecord         job_runner, called by one of the executors
              -> an MLflow run     run_logger

`sweep.Sweep` drives the last two steps.
"""
