"""`type: firn` in a profile, which does not depend on dbt's experimental plugins."""

from firn.adapter.plugin import OWN_TYPE as Plugin

__all__ = ["Plugin"]
