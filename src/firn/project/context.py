"""One project and target, with its connections opened on first use."""

from __future__ import annotations

import atexit
import logging
import os
import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from uuid import uuid4

from firn.core.errors import FirnError
from firn.project.files import ProjectFile, Stamps, is_project
from firn.project.profile import read_address, read_target

if TYPE_CHECKING:
    from dbt.contracts.graph.manifest import Manifest
    from pyspark.sql import SparkSession

    from firn.adapter.runner import Dbt, DbtResult
    from firn.models.lakehouse import Lakehouse

DEFAULT_CONNECT_PORT = 15002
DEFAULT_LOCK_WAIT_SECONDS = 10
_SESSION = {
    "spark.sql.session.timeZone": "UTC",
    # A batch is cached for two reads, which do not repay compressing it.
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    # The branches of a union then share one generated class, which the JVM compiles once.
    "spark.sql.codegen.useIdInClassName": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "20000",
    # Larger blocks go back to the system when they are freed, and each is then paid for in page faults.
    "spark.sql.execution.arrow.maxBytesPerBatch": "4m",
}


def is_listening(host: str, port: int) -> bool:
    """Whether a program accepts connections at that address."""
    try:
        with socket.create_connection((host, port), timeout=5):
            return True
    except OSError:
        return False


class Project:
    """A dbt project with one of its targets: its settings, its locks, and its connections to Spark and dbt."""

    def __init__(self, root: Path, target_name: str | None = None) -> None:
        self.root = root.resolve()
        self.target_name = target_name
        if not is_project(self.root):
            raise FirnError(
                f"{self.root} has no dbt_project.yml. Run this in a project's root, or make one with `firn init DIR`."
            )
        self.home = self.root / os.environ.get("FIRN_HOME", ".firn")
        self._id = uuid4().hex
        self._locks: dict[str, Any] = {}
        self._parsing = Lock()
        self._parsed_from: Stamps = []

    @cached_property
    def target(self) -> dict[str, Any]:
        """The target's name, its schema and where its Spark is. Unlike `profile`, it seldom has to start dbt."""
        return read_address(self.root, self.target_name, self.home / "cache" / "target.json")

    @cached_property
    def profile(self) -> dict[str, Any]:
        """The whole target from profiles.yml, as dbt renders it."""
        return read_target(self.root, self.target_name)[0]

    @property
    def settings(self) -> dict[str, Any]:
        """The `firn:` block of the target, which dbt ignores."""
        return self.profile.get("firn") or {}

    @property
    def thrift_address(self) -> tuple[str, int]:
        """The host and port of the Thrift server, which dbt uses."""
        return self.target.get("host", "127.0.0.1"), int(self.target.get("port", 10000))

    @property
    def connect_url(self) -> str:
        """The URL of Spark Connect, which landing and queries use."""
        port = os.environ.get("FIRN_CONNECT_PORT", DEFAULT_CONNECT_PORT)
        return str(self.target["connect"] or f"sc://{self.thrift_address[0]}:{port}")

    @property
    def connect_address(self) -> tuple[str, int]:
        """The host and port in `connect_url`."""
        url = urlsplit(self.connect_url)
        return url.hostname or "127.0.0.1", url.port or DEFAULT_CONNECT_PORT

    @property
    def is_in_process(self) -> bool:
        """Whether Spark runs in this process, as it does under spark-submit."""
        return self.target.get("method") == "session"

    def require_server(self, address: tuple[str, int] | None = None) -> None:
        """Raise an error with the fix unless a Thrift target's server answers, by default on its Thrift port."""
        host, port = address or self.thrift_address
        if self.target.get("method") == "thrift" and not is_listening(host, port):
            raise FirnError(
                f"No Spark server answers at {host}:{port}. Start it with `firn server start`, "
                f"or check the target {self.target['name']!r} in profiles.yml."
            )

    @cached_property
    def spark(self) -> SparkSession:
        """A session that reads published data."""
        from pyspark.logger import PySparkLogger
        from pyspark.sql import SparkSession

        # PySpark logs each error that has a place in the query, with the JVM's trace, before it raises it.
        for logger in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            PySparkLogger.getLogger(logger).setLevel(logging.CRITICAL)
        if self.is_in_process:
            session = SparkSession.builder.getOrCreate().newSession()
        else:
            from pyspark.sql.connect.client.retries import DefaultPolicy

            self.require_server(self.connect_address)
            session = SparkSession.builder.remote(self.connect_url).create()
            # By default a client retries a dead server for ten minutes, and one left open can hang Python's exit.
            session.client.set_retry_policies([DefaultPolicy(max_retries=4)])
            atexit.register(self.close)
        for setting, value in _SESSION.items():
            session.conf.set(setting, value)
        return session

    @cached_property
    def _dbt(self) -> Dbt:
        from firn.adapter.runner import Dbt

        return Dbt(self.root, self.target_name)

    @property
    def manifest(self) -> Manifest:
        """dbt's view of the project, parsed again only after its files have changed."""
        with self._parsing:
            stamps = ProjectFile(self.root).stamps()
            if self._dbt.manifest is None or stamps != self._parsed_from:
                manifest, self._parsed_from = self._dbt.parse(), stamps
                return manifest
            return self._dbt.manifest

    @property
    def draft_branch(self) -> str:
        """The name of the branch that builds write to."""
        self.manifest  # noqa: B018
        return self._dbt.settings().draft

    @contextmanager
    def parsing_meanwhile(self) -> Iterator[None]:
        """Starts dbt while the caller waits for Spark. An error in the project shows when the manifest is next used."""

        def parse() -> None:
            with suppress(FirnError):
                self.manifest  # noqa: B018

        thread = Thread(target=parse, daemon=True)
        thread.start()
        yield
        thread.join()

    def dbt(self, *args: str, say: Callable[[str], None] | None = None, verbose: bool = False) -> DbtResult:
        """Run a dbt command in this process. `say` gets what changed or failed; with `verbose`, all that dbt does."""
        self.require_server()
        return self._dbt.invoke(self.manifest, *args, say=say, verbose=verbose)

    @contextmanager
    def lakehouse(self, say: Callable[[str], None] = lambda _: None) -> Iterator[Lakehouse]:
        """Open the project's tables on a connection of their own.

        It reads each table once, so open another to see others' writes.
        """
        self.require_server()
        self.manifest  # noqa: B018
        with self._dbt.lakehouse(say) as lake:
            yield lake

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Keeps this machine's other `firn` commands out. The system frees the lock when its holder dies."""
        from filelock import FileLock, Timeout

        self.home.mkdir(parents=True, exist_ok=True)
        lock = self._locks.setdefault(name, FileLock(self.home / f"{name}.lock"))
        try:
            lock.acquire(timeout=float(os.environ.get("FIRN_LOCK_WAIT", DEFAULT_LOCK_WAIT_SECONDS)))
        except Timeout:
            raise FirnError(
                f"Another firn command holds this project's {name} lock. Try again when it has ended, "
                "or set FIRN_LOCK_WAIT to the seconds to wait."
            ) from None
        try:
            yield
        finally:
            (self.home / "last_command").write_text(self._id)
            lock.release()

    @contextmanager
    def lock_all(self) -> Iterator[None]:
        """Hold the build and ingest locks.

        They are always taken in this order, so that no two commands wait for each other.
        """
        with self.lock("build"), self.lock("ingest"):
            yield

    def clear_logs(self) -> list[str]:
        """Empties dbt's and Firn's logs and reports, which quote keys and failing values. Gives their paths."""
        file = ProjectFile(self.root)
        logs, target = file.log_folder, file.target_folder
        cleared = [*logs.glob("dbt.log*"), *(self.home / "logs").glob("*.log")]
        for log in cleared:
            # Emptied in place, because a running process may have it open.
            log.write_bytes(b"")
        ours = (self.home / name for name in ("last_run.json", "checks", "feeds"))
        for path in (target / "run_results.json", target / "run", *ours):
            if path.exists():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
                cleared.append(path)
        return [os.path.relpath(path, self.root) for path in cleared]

    def was_last_to_write(self) -> bool:
        """Whether no other `firn` command on this machine has held a lock since this one did."""
        mark = self.home / "last_command"
        return mark.exists() and mark.read_text() == self._id

    def close(self) -> None:
        """End the Spark session. The next use of `spark` opens a new one."""
        session = self.__dict__.pop("spark", None)
        atexit.unregister(self.close)
        if session is not None and not self.is_in_process:
            session.release_session_on_close = is_listening(*self.connect_address)
            session.stop()
            # When it is collected, PySpark closes it again. That shuts down a thread pool that all sessions share, and
            # waits for ever if the collector has run inside that pool's own lock.
            session.client.close = lambda: None
