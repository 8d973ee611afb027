"""The command-line program: its commands, and what they print."""
