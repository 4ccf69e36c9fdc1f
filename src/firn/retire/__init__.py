"""Renaming and removing feeds."""
