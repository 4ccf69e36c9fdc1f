"""Debezium's transaction records, as a feed of Firn's own with one row for each END.

Outside PostgreSQL each BEGIN has a row too, with no counts. A truncate in MySQL or MariaDB gets no END, and in Oracle
and SQL Server only the BEGIN has the transaction's time in UTC.
"""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from firn.core import names
from firn.feeds.feed import Feed, locate
from firn.feeds.formats import Format, _positions
from firn.feeds.options import Options
from firn.feeds.reading import json_records
from firn.feeds.reading.json_records import Message
from firn.feeds.reading.model import Spec
from firn.feeds.reading.types import Column, parse_type
from firn.feeds.transports import STREAMS
from firn.lake.feed_doubts import DoubtKind

if TYPE_CHECKING:
    from firn.feeds.host import Host

_COLUMNS = {"id": "string", "lsn": "string", "counts": "map<string,bigint>"}
_SHARED = ("start", "accept_gap", *(name for own in STREAMS.values() for name in own))


def feed_of(host: Host, member: Feed) -> Feed:
    """It is reached as one of the feeds that name it is. It has no doubts: changes wait for what it lacks."""
    path = str(member.options.transactions).rstrip("/")
    table = names.TRANSACTIONS + hashlib.sha256(path.encode()).hexdigest()[:8]
    return replace(
        member,
        name=table,
        schema=names.state_schema(host.target["schema"]),
        table=table,
        traits=_FORMAT,
        location=locate(path, host.root),
        columns=tuple(Column(name, parse_type(kind)) for name, kind in _COLUMNS.items()),
        key=(),
        order_by=(),
        masks={},
        options=Options(
            compacted=True, accept=list(DoubtKind), **{name: getattr(member.options, name) for name in _SHARED}
        ),
        meta={"path": path},
    )


def _interpret(value: Any, spec: Spec) -> Message | None:
    value = value["payload"] if isinstance(value, dict) and "payload" in value else value
    if not isinstance(value, dict):
        return None
    if value.get("status") == "BEGIN":
        id, lsn = _positions.transaction_of(str(value.get("id")))
        return None if lsn else Message("I", {"id": id}, changed_at=_positions.commit_time(value))
    if value.get("status") != "END" or not value.get("data_collections"):
        return None
    try:
        counts = {each["data_collection"].lower(): each["event_count"] for each in value["data_collections"]}
        id, lsn = _positions.transaction_of(str(value["id"]))
    except (KeyError, TypeError, AttributeError):
        raise ValueError("is not an END record as Debezium writes it") from None
    return Message("I", {"id": id, "lsn": lsn, "counts": counts}, changed_at=_positions.commit_time(value))


_FORMAT = Format(json_records.read, json_records.read_again, (), _interpret)
