"""Turns the records that a format reads into rows of the log. This code runs on Spark's executors."""
