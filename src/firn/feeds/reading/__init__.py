"""Turns bytes into typed records. This code runs on Spark's executors and needs only PyArrow."""
