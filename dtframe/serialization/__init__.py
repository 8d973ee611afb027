"""The saved model format: versioned JSON that runs no code and needs no plugin.

Kernels do not check indices, so loading validates everything that prediction relies on. The
`*_from_dict` functions raise ValueError or LookupError for invalid data, and `from_json` reports
those as a damaged file.

The JSON keys are fixed by the released format, so some differ from the names in memory.
"""
