"""Contract checks before growth, and diagnosis after a failure.

`components.validate_components` and `diagnosis.diagnose_failures` are the two entry points. Both
treat built-in components and users' plugins alike.
"""
