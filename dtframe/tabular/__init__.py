"""In-memory tables: schema, encodings, targets and folds. No file access."""
