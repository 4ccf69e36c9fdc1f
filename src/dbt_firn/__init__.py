"""dbt imports every installed module named dbt_*. This one gives `type: spark` profiles Firn's adapter."""

from dbt.plugins.manager import dbtPlugin


class FirnPlugin(dbtPlugin):
    """dbt makes one as it starts, before it loads an adapter."""

    def initialize(self) -> None:
        """Register Firn's adapter under the name of dbt-spark's."""
        from firn.adapter.plugin import stand_in_for_spark

        stand_in_for_spark()


plugins = [FirnPlugin]
