"""The version of what Firn stores, and the encodings that its formats share."""

import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from firn.core.errors import Failure

FORMAT = 2


def require_known(name: str, stored: Mapping[str, Any]) -> None:
    """Fail, naming the table, if a newer Firn stored this."""
    if stored["format"] > FORMAT:
        raise Failure(
            f"{name} has format {stored['format']}, from a newer Firn. Upgrade dbt-firn, then run `firn init .`."
        )


def known_fields(kind: Any, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The stored values that a dataclass has fields for. Within one format, a later release may add others."""
    return {each.name: stored[each.name] for each in fields(kind) if each.name in stored}


def to_hex(value: object) -> str:
    """Encode a value for a table property. Spark would blank out plain text that holds a word such as "token"."""
    return json.dumps(value).encode().hex()


def from_hex(text: str | None) -> Any:
    """Decode what `to_hex` gave. None for a property that is not set."""
    return json.loads(bytes.fromhex(text)) if text else None
