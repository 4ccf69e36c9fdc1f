"""Keeps erased and masked values out of a log, and holds the secret keys by which they are hashed."""
