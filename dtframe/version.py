"""The version of dtframe."""

__version__ = "0.1.0"
