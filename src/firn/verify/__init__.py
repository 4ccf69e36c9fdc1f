"""Compares feeds with the tables of their source, and lands corrections."""
