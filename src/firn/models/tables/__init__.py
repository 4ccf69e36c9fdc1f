"""A model's Iceberg table: its settings, its columns, and the statements that write its draft."""
