"""What a format's reader is given, and what it gives back. The log keeps some of it."""
