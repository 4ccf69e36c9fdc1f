"""Builds, releases and maintains tables, over a connection. It knows nothing of dbt."""
