"""Models as SQL expressions."""
