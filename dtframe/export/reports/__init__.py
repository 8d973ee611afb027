"""The results of `dtframe.inspection` as text."""
