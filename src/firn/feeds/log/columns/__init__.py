"""A log's columns: how they follow the declaration and the source, and what that does to the rows that have landed."""
