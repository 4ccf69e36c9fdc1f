"""A user's SQL as text: its tokens, its syntax, the tables that it names and the functions that it calls."""
