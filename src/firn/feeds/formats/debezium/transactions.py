"""Debezium's transaction records: a row for each END, and outside PostgreSQL for each BEGIN too."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from firn.feeds.formats import json_records
from firn.feeds.formats.debezium import positions
from firn.feeds.formats.messages import ChangeMessage, JsonInterpreter
from firn.feeds.records.spec import ReadSpec

if TYPE_CHECKING:
    pass


def _interpret(value: Any, spec: ReadSpec) -> ChangeMessage | None:
    value = value["payload"] if isinstance(value, dict) and "payload" in value else value
    if not isinstance(value, dict):
        return None
    if value.get("status") == "BEGIN":
        id, lsn = positions.transaction_of(str(value.get("id")))
        return None if lsn else ChangeMessage("I", {"id": id}, changed_at=positions.commit_time(value))
    if value.get("status") != "END" or not value.get("data_collections"):
        return None
    try:
        counts = {each["data_collection"].lower(): each["event_count"] for each in value["data_collections"]}
        id, lsn = positions.transaction_of(str(value["id"]))
    except (KeyError, TypeError, AttributeError):
        raise ValueError("is not an END record as Debezium writes it") from None
    return ChangeMessage("I", {"id": id, "lsn": lsn, "counts": counts}, changed_at=positions.commit_time(value))


READER = json_records.json_reader(JsonInterpreter(_interpret))
