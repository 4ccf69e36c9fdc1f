"""Keeps tables small and tidy: compaction, expiry, folding, orphan files, and the tables that a project has left."""
