"""Brings what an earlier Firn stored up to today's format, as it is read. A table's history is never rewritten.

Each numbered module is one migration. Nothing outside this package knows what an earlier format looked like.
"""
