"""The rules that a batch may need where a log's plain reading, the last change of each key, would be wrong.

Each reads a `ChangeHistory`, and gives rows to add or a doubt. `landing.completion` decides which ones run.
"""
