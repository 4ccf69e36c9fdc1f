"""Debezium's records of schema changes, where they take rows from a table or give it rows with no event for each."""

from __future__ import annotations

import re
from typing import Any

from firn.feeds.formats.messages import TableDescription
from firn.feeds.records.findings import ReadFindings, TableChange

_PART = r'`[^`]+`|"[^"]+"|\[[^\]]+\]|[\w$]+'
_NAME = rf"(?:{_PART})(?:\s*\.\s*(?:{_PART}))*"
_NOT_CODE = re.compile(r"/\*.*?\*/|--[^\n]*|'(?:[^'\\]|\\.)*'", re.DOTALL)
_ALTER = rf"alter\s+(?:online\s+|ignore\s+)*table\s+(?:if\s+exists\s+)?({_NAME})"
_STATEMENTS = (
    (r"rename\s+tables?\s+(?:if\s+exists\s+)?(.+)", True),
    (rf"{_ALTER}.*?\brename\s+(?:to\s+|as\s+)?(?!(?:column|index|key|constraint)\b)({_NAME})\s*(?:,|$)", True),
    (r"drop\s+tables?\s+(?:if\s+exists\s+)?(.+)", False),
    (rf"{_ALTER}\s+(?:drop|truncate|exchange)\s+partition\b(?:.*\bwith\s+table\s+({_NAME}))?", False),
)
"""Each with whether it is a rename. Its groups hold the tables' names."""


def described(value: dict[str, Any]) -> TableDescription | None:
    """Read which tables a statement renames or takes rows from, or give None if it does neither.

    A snapshot's own statements drop and create every table, and change nothing.
    """
    source, ddl = value.get("source"), value.get("ddl")
    if not (isinstance(source, dict) and isinstance(ddl, str)):
        return None
    if str(source.get("snapshot") or "false").lower() != "false":
        return None
    above = [str(source.get(part) or "") for part in ("db", "schema")]
    for pattern, is_rename in _STATEMENTS:
        if found := re.match(pattern, _NOT_CODE.sub(" ", ddl).strip().rstrip("; "), re.IGNORECASE | re.DOTALL):
            names = [name for name in re.findall(_NAME, " ".join(filter(None, found.groups()))) if name.lower() != "to"]
            tables = tuple(_qualified(name, [part for part in above if part]) for name in names)
            return TableDescription({}, (), ReadFindings(table_changes={TableChange(tables, is_rename)}))
    return None


def _qualified(name: str, above: list[str]) -> str:
    parts = [part.strip('`"[]') for part in re.findall(_PART, name)]
    return ".".join([*above[: max(len(above) + 1 - len(parts), 0)], *parts])
