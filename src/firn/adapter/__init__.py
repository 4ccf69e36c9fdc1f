"""The dbt adapter: the only code that touches dbt's internals."""
