# A fuzzy tree (Olaru and Wehenkel 2003): a row near a threshold belongs partly to each child.
splitter: soft
stopping: {max_depth: 10, min_samples_split: 10}
