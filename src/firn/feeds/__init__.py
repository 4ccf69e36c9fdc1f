"""Lands files and streams in each feed's log.

`feed` and `options` hold a feed's declaration. Its bytes come through `transports`, `formats` finds the records in
them, `values` types those, and `rows` makes rows of the log. `landing` commits those rows to the `log` as a batch.
"""
