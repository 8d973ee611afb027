"""Growing, pruning and leaf fitting; split inspection."""
