"""Derives from a SELECT how it follows changes. Nothing here sends a statement.

`planner` is the way in. It has `reading` turn the SQL into one of the `trees` of operators, and `following` apply the
`rules` to that tree. `sql` works on the text alone, and `contract` is what a plan asks of whoever runs it.
"""
