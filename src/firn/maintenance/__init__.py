"""Compaction, expiry and erasure."""
