"""Finds the changes in a feed's bytes. This code runs on Spark's executors.

`dms`, `debezium` and `plain` hold the formats, and `registry` picks a feed's. The modules beside them hold what several
formats share, and `decoding` gets text, fields and JSON values out of bytes.
"""
