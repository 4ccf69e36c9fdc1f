"""The version of what Firn stores, and the encodings that its formats share."""

import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from firn.core.errors import Failure

FORMAT = 2


def require_known(name: str, stored: Mapping[str, Any]) -> None:
    if stored["format"] > FORMAT:
        raise Failure(
            f"{name} has format {stored['format']}, from a newer Firn. Upgrade dbt-firn, then run `firn init .`."
        )


def known_fields(kind: Any, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Within one format, a later release may add fields, and a reader passes over those that it does not know."""
    return {each.name: stored[each.name] for each in fields(kind) if each.name in stored}


def to_hex(value: object) -> str:
    """Spark blanks out a shown property that holds a word such as "token", so free text is kept in hex."""
    return json.dumps(value).encode().hex()


def from_hex(text: str | None) -> Any:
    return json.loads(bytes.fromhex(text)) if text else None
