"""numba kernels: compiler options and the disk cache."""
