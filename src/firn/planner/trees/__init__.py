"""A SELECT as a tree of operators over columns and expressions, and such a tree written as SQL again."""
