"""Statistical comparison of variants, and its reports. No Hydra and no MLflow."""
