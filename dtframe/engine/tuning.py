"""The engine's tuning constants.

They trade time against memory, and change no tree that is grown without random numbers. With
random numbers, the sizes of passes and batches determine which draw each node receives.

Modules read them as `tuning.NAME` at the time of use, so tests and benchmarks can patch them. A
cell is one element of a two-dimensional array. An entry is one row in one column's sorted order.
"""

# Passes. Small trees grow together, so that they share the Python overhead of each level.

MAX_PASS_ROWS = 1 << 15
MAX_PASS_CELLS = 1 << 22  # rows x searched columns
# With `max_features`, a level does less work per row, so the overhead needs more rows to amortize.
MAX_FOREST_PASS_ROWS = 1 << 18
# So does counting, which also keeps no sorted copy of the rows.
MAX_COUNTING_PASS_ROWS = 1 << 19
MAX_COUNTING_PASS_CELLS = 1 << 23
# From this many rows in all trees, the pass count is made even, so two threads finish together.
MIN_ROWS_TO_BALANCE_PASSES = 4 * MAX_PASS_ROWS

# Threads.

# With less work, dispatching to a thread costs more than it saves.
MIN_ENTRIES_PER_THREAD = 100_000
# The size of a level (rows x columns) from which half of it moves to an idle thread.
MIN_CELLS_TO_FORK = 200_000
# The largest deviation of such a half from 50% of the level's rows.
MAX_FORK_IMBALANCE = 0.45
# The results that a lazy parallel map computes ahead of its consumer.
MAX_PENDING_RESULTS_PER_THREAD = 2

# Batches of candidate splits.

# Statistics x candidates in one call of the criterion. Its temporaries then stay in the CPU cache.
BATCH_CELLS = 48_000
# The lower bound on the candidates in that call, for targets with very many classes.
MIN_BATCH_CANDIDATES = 32
# Outputs x children x candidates in one batch of explicit split conditions.
CONDITION_BATCH_CELLS = 4 * BATCH_CELLS
# The entries in one call of a splitter, which bounds its memory.
MAX_SPLITTER_ENTRIES = 1 << 20
# Statistics x categories x segments in one call of a category splitter.
MAX_CATEGORY_CELLS = 1 << 21
# Classes x entries from which a symmetric criterion receives only the classes present in a node.
MIN_CELLS_TO_COMPACT_CLASSES = 1_500_000

# Counting.

# In a smaller table, encoding the columns costs more than counting saves.
MIN_ROWS_TO_COUNT = 1000
# The fraction of narrow columns is estimated from up to twice this many rows and columns.
SAMPLED_ROW_COUNT = 8192
SAMPLED_COLUMN_COUNT = 32
# A column is narrow if it has at most this many distinct values...
MAX_NARROW_VALUES = 2048
# ...and at least this many rows for each.
MIN_NARROW_ROWS_PER_VALUE = 4
# The costs of counting an entry of a narrow and of another column, and of scanning a sorted entry,
# relative to the cost of partitioning it.
NARROW_COUNT_COST = 1.0
WIDE_COUNT_COST = 10.0
SCAN_COST = 2.0
# Bins x statistics in the histograms of one node, and in those of one call of a category splitter.
MAX_HISTOGRAM_CELLS = 1 << 22
# A histogram with more bins records which of them are occupied, instead of reading them all.
MAX_DENSE_BINS = 2048

# Sorting.

# The cost of sorting an entry, relative to the cost of partitioning it.
SORT_COST = 7
# The number of levels within which building the full sorted index must pay off.
INDEX_PAYOFF_LEVELS = 3
# Segments are sorted together up to this size: short sorts cost less per entry, but more calls.
MIN_ENTRIES_PER_SORT = 4096
# The cells of the table that are sorted in one call.
ARGSORT_BLOCK_CELLS = 1 << 17
# The factor by which the sorted index grows when fractional rows overflow it.
INDEX_GROWTH_FACTOR = 1.5
# The sorted index shrinks when its occupancy falls below this fraction...
MIN_INDEX_OCCUPANCY = 0.8
# ...and the level has more segments than this, whose search needs the memory.
MIN_SEGMENTS_TO_SHRINK_INDEX = 1 << 17

# Miscellaneous.

# The size of a level (rows x columns) above which growth reports its progress.
MIN_CELLS_TO_REPORT = 1_000_000
# Far larger than a batch, and below the 32 MiB up to which glibc adapts; see `allocator`.
MALLOC_THRESHOLD_BYTES = 24 << 20
