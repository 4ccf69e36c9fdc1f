"""The two ways in which dbt comes to use Firn's adapter."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dbt.adapters.base.plugin import AdapterPlugin
from dbt.adapters.spark.connections import SparkCredentials
from dbt.adapters.spark.impl import SparkAdapter

from dbt.adapters import spark
from firn.adapter.impl import FirnAdapter
from firn.adapter.sessions import LastingSessions


def stand_in_for_spark() -> None:
    """Make `type: spark` use Firn's adapter.

    Another package's subclass stays, and the macros then ask for `type: firn`.
    """
    stock: Any = spark.Plugin
    if stock.adapter is SparkAdapter:
        stock.adapter = FirnAdapter


@dataclass
class _Credentials(SparkCredentials):
    @property
    def type(self) -> str:
        return "firn"


class _Connections(LastingSessions):
    TYPE = "firn"


class FirnAdapterOfOwnType(FirnAdapter):
    """The adapter of `type: firn`. dbt takes what stands before "Adapter" here for the module that has its version."""

    ConnectionManager = _Connections


_INCLUDE = str(Path(__file__).with_name("include"))
OWN_TYPE = AdapterPlugin(FirnAdapterOfOwnType, _Credentials, _INCLUDE, ["spark"], "dbt_firn_adapter")  # type: ignore[arg-type]
