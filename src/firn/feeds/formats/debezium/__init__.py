"""The format `debezium`. `events` is its reader, and the other modules are parts of that."""
