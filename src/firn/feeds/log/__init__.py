"""A feed's log table: its commits, its state, the order of its changes, and changes to its shape and its past."""
