"""Builds one model, so that its table equals its SELECT. `build` has the steps in order.

It pins the `inputs`; has `choose` say whether the table can be built on; has `follow` apply the changes, or else
`recompute` replace every row; and has `audit` check what was followed. `tables` writes the drafts for both ways.
"""
