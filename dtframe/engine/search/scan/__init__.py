"""The kernels that enumerate the candidates of segments, from histograms or sorted entries."""
