"""Erasure and late masks: takes values out of feeds, of all that was built from them, and of their history."""
