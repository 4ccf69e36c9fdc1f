"""JSON text with exact numbers, and the values in a file of it however they are laid out."""

from __future__ import annotations

import base64
import json
from decimal import Decimal
from typing import Any


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("an object has the same key twice")
    return found


def exact_decoder() -> json.JSONDecoder:
    return json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_object)


def loads(text: str) -> Any:
    try:
        return exact_decoder().decode(text)
    except (ValueError, ArithmeticError, RecursionError):
        raise ValueError("is not valid JSON") from None


def dumps(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(scalar_text(key))}:{dumps(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    if value is None or isinstance(value, str | int | float):
        return json.dumps(value, ensure_ascii=False)
    return scalar_text(value) if isinstance(value, Decimal) else dumps(scalar_text(value))


def scalar_text(value: Any) -> str:
    """What a string column holds of a value of any other type."""
    if isinstance(value, dict | list | bool):
        return dumps(value)
    if isinstance(value, Decimal) and value.is_finite() and -60 < value.adjusted() < 60:
        return format(value, "f")
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
