"""Lands files and streams in each feed's change log."""
