"""Debezium's transaction records, as a feed of Firn's own with one row for each END.

Outside PostgreSQL each BEGIN has a row too, with no counts. A truncate in MySQL or MariaDB gets no END, and in Oracle
and SQL Server only the BEGIN has the transaction's time in UTC.
"""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import TYPE_CHECKING

from firn.core import names
from firn.core.types import Column, parse_type
from firn.feeds.feed import Feed, locate
from firn.feeds.options import FeedOptions
from firn.feeds.traits import STREAMS, TRANSACTION_RECORDS
from firn.lake.feed_doubts import DoubtKind

if TYPE_CHECKING:
    from firn.feeds.host import Host

_COLUMNS = {"id": "string", "lsn": "string", "counts": "map<string,bigint>"}
_SHARED = ("start", "accept_gap", *(name for own in STREAMS.values() for name in own))


def feed_of(host: Host, member: Feed) -> Feed:
    """The feed of the transaction records that `member` names, with the same settings for its transport.

    It has no doubts: changes wait for what it lacks.
    """
    path = str(member.options.transactions).rstrip("/")
    table = names.TRANSACTIONS + hashlib.sha256(path.encode()).hexdigest()[:8]
    return replace(
        member,
        name=table,
        schema=names.state_schema(host.target["schema"]),
        table=table,
        traits=TRANSACTION_RECORDS,
        location=locate(path, host.root),
        columns=tuple(Column(name, parse_type(kind)) for name, kind in _COLUMNS.items()),
        key=(),
        order_by=(),
        masks={},
        options=FeedOptions(
            compacted=True, accept=list(DoubtKind), **{name: getattr(member.options, name) for name in _SHARED}
        ),
        meta={"path": path},
    )
