"""What landing needs from whoever runs it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Host(Protocol):
    """The project or job that runs an ingest."""

    @property
    def root(self) -> Path:
        """What a feed's relative path starts from."""

    @property
    def home(self) -> Path:
        """Where state is cached between commands."""

    @property
    def target(self) -> dict[str, Any]:
        """The dbt target's settings. Its `name` and `connect_url` tell one warehouse's cache from another's."""

    @property
    def connect_url(self) -> str:
        """The address of Spark Connect."""

    @property
    def spark(self) -> SparkSession:
        """The session in which feeds land."""

    def lock(self, name: str) -> AbstractContextManager[None]:
        """Keep other commands that take the lock of this name out while the block runs."""
