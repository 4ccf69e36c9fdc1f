"""Reads a SELECT into a tree of operators, beginning in `queries`. Whatever has no rule is refused."""
