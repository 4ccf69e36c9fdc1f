"""The one way to Iceberg: tables, snapshots and conditional commits, and all that Firn stores, with its migrations."""
