"""The commands that only read tables and models: query, diff and explain."""
