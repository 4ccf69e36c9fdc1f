"""dbt imports every installed module named dbt_*. This one gives `type: spark` profiles Firn's adapter."""

from dbt.plugins.manager import dbtPlugin


class FirnPlugin(dbtPlugin):
    def initialize(self) -> None:
        from firn.adapter.plugin import stand_in_for_spark

        stand_in_for_spark()


plugins = [FirnPlugin]
