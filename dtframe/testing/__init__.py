"""Contract checks and scaffolds for plugin authors."""
