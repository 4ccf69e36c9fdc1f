"""What a SELECT reads, and how it follows changes. Nothing here sends a statement."""
