"""Erasing a subject from feeds, from all that was built from them, and from their history."""
