"""Missing policies: they choose the child for a row whose split column is missing."""
