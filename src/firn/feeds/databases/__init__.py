"""Reads a source database, to compare a feed with it."""
