"""Debezium's events of MongoDB, which hold each document as extended JSON in a string."""

from __future__ import annotations

import copy
from typing import Any

from firn.feeds.formats.messages import ChangeMessage, object_at
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values import extended_json
from firn.feeds.values.extended_json import ID

_WITH_PRE_IMAGES = "set the connector's capture.mode to change_streams_update_full_with_pre_image"


def is_event(value: dict[str, Any]) -> bool:
    """Whether an envelope comes from the MongoDB connector."""
    source = value.get("source")
    return isinstance(source, dict) and (source.get("connector") == "mongodb" or {"collection", "ord"} <= source.keys())


def message_of(op: str, value: dict[str, Any], spec: ReadSpec) -> ChangeMessage:
    """The change that an event makes to its document. An update with no `after` is worked out from its description."""
    before, after = (_document(value, side) for side in ("before", "after"))
    if op == "D":
        message = ChangeMessage(op, before or _document(value, "filter"))
    elif after:
        message = ChangeMessage(op, after, before if op == "U" else None)
    elif op == "U" and (changes := object_at(value, "updateDescription")):
        message = ChangeMessage(op, _updated(before, changes), before) if before else _in_part(changes, spec)
    else:
        raise ValueError(f"has no document in `after`: {_WITH_PRE_IMAGES}")
    message.key = (ID,)
    if ID not in message.row:
        message.needs_key = f"names its document only in the message's key: read the topic, or {_WITH_PRE_IMAGES}"
    return message


def _document(parent: dict[str, Any], name: str) -> dict[str, Any]:
    try:
        found = {} if parent.get(name) is None else extended_json.loads(parent[name])
    except ValueError as error:
        raise ValueError(f"`{name}` {error}") from None
    if not isinstance(found, dict):
        raise ValueError(f"`{name}` is not a document")
    return found


def _in_part(changes: dict[str, Any], spec: ReadSpec) -> ChangeMessage:
    """An update with no image of the document. The fields that it does not name keep their values."""
    row = dict.fromkeys(map(str, changes.get("removedFields") or ())) | _document(changes, "updatedFields")
    if changes.get("truncatedArrays") or any("." in path for path in row):
        raise ValueError(f"changes a part of a field, and has no image of the document: {_WITH_PRE_IMAGES}")
    named = {spec.column_for(name) for name in row}
    fields = {name: field for field, name in spec.apart.items()}
    kept = (column.name for column in spec.columns if column not in named and column.name not in spec.feed.key)
    return ChangeMessage("U", row, unchanged=tuple(fields.get(name, name) for name in kept))


def _updated(before: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    document = copy.deepcopy(before)
    try:
        for cut in changes.get("truncatedArrays") or ():
            parent, last = _reached(document, cut["field"])
            del parent[last][cut.get("size", cut.get("newSize")) :]
        for path in changes.get("removedFields") or ():
            parent, last = _reached(document, path)
            parent.pop(last, None)
        for path, item in _document(changes, "updatedFields").items():
            parent, last = _reached(document, path)
            if isinstance(parent, list) and last == len(parent):
                parent.append(None)
            parent[last] = item
    except (LookupError, TypeError, AttributeError):
        raise ValueError(f"has an updateDescription that does not fit `before`: {_WITH_PRE_IMAGES}") from None
    return document


def _reached(document: dict[str, Any], path: str) -> tuple[Any, Any]:
    """The object or array that holds the value at a path such as `lines.2.price`, and the value's key in it."""
    parent: Any = document
    *above, last = path.split(".")
    for step in above:
        parent = parent[int(step)] if isinstance(parent, list) else parent.setdefault(step, {})
    return parent, int(last) if isinstance(parent, list) else last
