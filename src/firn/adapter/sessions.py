"""Hands a Thrift session from node to node of one dbt command.

dbt would open one for each node, and Spark its catalog for each session. A node must not be able to tell, so a session
goes on only if it is as good as new.
"""

import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from dbt.adapters.contracts.connection import Connection, ConnectionState
from dbt.adapters.spark.connections import PyhiveConnectionWrapper, SparkConnectionManager

_RELATION_CACHE = "spark.sql.filesourceTableRelationCacheSize"
MOST_IDLE_SECONDS = 30
"""Proxies and servers end idle sessions."""
MOST_STATEMENTS = 200
"""The server keeps each one's plan and result until its session ends."""
_BRANCH = "spark.wap.branch"
_COMMENTS = re.compile(r"(?:\s++|--[^\n]*+|/\*(?:(?!/\*|\*/).)*+\*/)*+", re.DOTALL)
_SETTING = re.compile(r"(set|reset)\s+`?(spark\.[\w.-]+)`?\s*(=|$)", re.IGNORECASE)
_LEAVES_NOTHING = re.compile(
    r"(select|with|show|describe|insert|merge|delete|alter|call system|drop view|cache lazy table firn_\w{12}"
    r"|create (or replace )?(table|view|namespace|schema))\b",
    re.IGNORECASE,
)


class SharedSession:
    """Wraps dbt-spark's handle of a Thrift session, and notes what its statements leave behind."""

    def __init__(self, handle: PyhiveConnectionWrapper, given: Collection[str]) -> None:
        self._handle, self._given = handle, {key.removeprefix("set:hiveconf:") for key in given}
        self._settings: set[str] = set()
        self._is_spoiled = self._has_stale_branch = False
        self._statements, self.idle_since = 0, 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._handle, name)

    @property
    def is_as_new(self) -> bool:
        """Whether another node could use it and not tell."""
        return not self._is_spoiled and self._settings <= {_BRANCH} and self._statements < MOST_STATEMENTS

    def rest(self) -> None:
        """Note that its node has ended.

        Most nodes begin by naming their branch, so that is only reset for one that does not.
        """
        self.idle_since, self._has_stale_branch = time.monotonic(), _BRANCH in self._settings

    def cursor(self) -> "SharedSession":
        """The session itself, as dbt-spark's handle is its own cursor."""
        return self

    def cancel(self) -> None:
        """Cancel the running statement. The session is not handed on after that."""
        self._is_spoiled = True
        self._handle.cancel()

    def execute(self, sql: str, bindings: list[Any] | None = None) -> None:
        """Run a statement, and note whether it may have left something in the session."""
        statement = _COMMENTS.sub("", sql[:10_000], count=1)
        setting = _SETTING.match(statement)
        names_branch = setting and setting[2] == _BRANCH and (setting[3] or setting[1].lower() == "reset")
        if self._has_stale_branch and not statement.startswith("show tables in "):
            self._has_stale_branch = False
            if not names_branch:
                self.execute(f"reset {_BRANCH}")
        self._statements += 1
        was_spoiled, self._is_spoiled = self._is_spoiled, True
        self._handle.cursor().execute(sql, bindings)
        if setting and setting[1].lower() == "reset":
            self._settings.discard(setting[2])
        elif setting and setting[3]:
            self._settings.add(setting[2])
        # A reset goes back to the server's value, and not to the profile's.
        is_harmless = setting[2] not in self._given if setting else _LEAVES_NOTHING.match(statement)
        self._is_spoiled = was_spoiled or not is_harmless


class LastingSessions(SparkConnectionManager):
    """dbt-spark's connection manager, with a pool of the sessions that are as good as new."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.is_wanted = False
        self._idle: list[SharedSession] = []
        self._may_share: bool | None = None

    def open(self, connection: Connection) -> Connection:  # type: ignore[override]
        """Give a connection an idle session, or else a new one."""
        if connection.state == ConnectionState.OPEN:
            return connection
        with self.lock:
            is_fresh = self._idle and time.monotonic() - self._idle[-1].idle_since < MOST_IDLE_SECONDS
            session = self._idle.pop() if is_fresh else None
        if session:
            connection.handle, connection.state = session, ConnectionState.OPEN
            return connection
        self._close_idle()
        super().open(connection)
        if self.is_wanted and type(connection.handle) is PyhiveConnectionWrapper and self._can_share(connection.handle):
            connection.handle = SharedSession(connection.handle, self.profile.credentials.server_side_parameters)  # type: ignore[attr-defined]
        return connection

    def close(self, connection: Connection) -> Connection:  # type: ignore[override]
        """Put a connection's session in the pool if it is as good as new, and otherwise close it."""
        session = connection.handle if connection.state == ConnectionState.OPEN else None
        if not isinstance(session, SharedSession) or not session.is_as_new:
            return super().close(connection)
        session.rest()
        connection.handle, connection.state, connection.transaction_open = None, ConnectionState.CLOSED, False
        with self.lock:
            self._idle.append(session)
        return connection

    def cleanup_all(self) -> None:
        """Close every session, at the end of the command."""
        self.is_wanted = False
        super().cleanup_all()
        self._close_idle()

    def _close_idle(self) -> None:
        with self.lock:
            idle, self._idle = self._idle, []
        for session in idle:
            with suppress(Exception):
                session.close()

    def _can_share(self, handle: PyhiveConnectionWrapper) -> bool:
        if self._may_share is None:
            handle.cursor().execute("set")
            self._may_share = caches_no_table({row[0]: row[1] for row in handle.fetchall()})
        return self._may_share


def caches_no_table(settings: Mapping[str, str]) -> bool:
    """Whether a server with these settings caches no table. Otherwise a session would miss what another has written."""
    catalogs = (key for key in settings if re.fullmatch(r"spark\.sql\.catalog\.[^.]+", key))
    return settings.get(_RELATION_CACHE) == "0" and all(settings.get(f"{c}.cache-enabled") == "false" for c in catalogs)
