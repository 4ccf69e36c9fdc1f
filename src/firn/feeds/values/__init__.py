"""Gives single values their column's type: exactly, or with a reason why not. This code runs on Spark's executors."""
