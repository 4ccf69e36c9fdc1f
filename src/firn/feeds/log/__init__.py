"""A feed's log: its commits and state, the order of its changes, and all that corrects or removes them.

`table` commits a batch, and `state` and `facts` are what the log remembers. `order` gives each change its place, and
`history` reads the changes so far. Above those, `corrections` adds rows where the plain reading would be wrong,
`hiding` keeps erased and masked values out, and `columns` follows changes of the table's shape. `removal` and `folding`
take rows out, and `accepting` closes doubts.
"""
