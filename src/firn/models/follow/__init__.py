"""Runs a plan on Spark, and merges the batch that it gives into the model's draft."""
