# A decision stump: one split (Iba and Langley 1992).
stopping:
  max_depth: 1
pruner: none
