"""What erasure and late masks need from whoever runs them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from firn.feeds.host import Host
from firn.models.lakehouse import Lakehouse


class Workspace(Host, Protocol):
    """A project with its connections."""

    def lakehouse(self, say: Callable[[str], None] = ...) -> AbstractContextManager[Lakehouse]:
        """The models' tables. Each one reads a table once, so another is opened to see what has changed."""

    def clear_logs(self) -> list[str]:
        """Empties this machine's logs and reports, and gives their paths."""
