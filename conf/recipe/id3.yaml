# ID3 (Quinlan 1986), as in Weka's Id3. Unlike Id3, it accepts numeric columns, which it splits at a
# threshold, and missing values, which get their own branch or the better side of a threshold.
criterion: entropy
splitter: [threshold, every_level]
selector: best
missing: learned
stopping:
  no_gain: true
pruner: none
