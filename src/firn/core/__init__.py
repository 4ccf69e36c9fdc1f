"""Names, types, SQL text, times and errors. It imports nothing else of Firn's."""
