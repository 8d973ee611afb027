"""Facts about fitted models, as data: conditions, split rankings, contributions and differences.

`dtframe.export` formats them as text, and `dtframe.plotting` draws them.
"""
