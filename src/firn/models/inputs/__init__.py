"""What a model reads: its inputs, pinned; what has changed in them; and the SQL that reads their rows."""
