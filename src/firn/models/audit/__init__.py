"""Compares a table with a recompute of its SELECT: during a build, and for `firn audit`."""
