"""Iceberg tables as Firn reads and commits to them, and every stored format."""
