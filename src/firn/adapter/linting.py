"""sqlfluff imports this at its start. Its dbt templater parses a project before it starts dbt's own plugins."""

from firn.adapter.plugin import stand_in_for_spark

stand_in_for_spark()
