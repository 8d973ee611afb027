"""The tree model: node statistics, split conditions, row routing and editing."""
