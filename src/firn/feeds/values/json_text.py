"""Reads and writes JSON without losing a digit of any number."""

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
    """A decoder that reads fractions as decimals, and refuses an object that has a key twice."""
    return json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_object)


def loads(text: str) -> Any:
    """Read one JSON value. Raises ValueError with the reason for rejecting it."""
    try:
        return exact_decoder().decode(text)
    except (ValueError, ArithmeticError, RecursionError):
        raise ValueError("is not valid JSON") from None


def dumps(value: Any) -> str:
    """Write a value as compact JSON. A decimal stays a number, and what JSON has no type for becomes a string."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(scalar_text(key))}:{dumps(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    if value is None or isinstance(value, str | int | float):
        return json.dumps(value, ensure_ascii=False)
    return scalar_text(value) if isinstance(value, Decimal) else dumps(scalar_text(value))


def scalar_text(value: Any) -> str:
    """The text that a string column holds for a value of another type: JSON if nested, and base64 for bytes."""
    if isinstance(value, dict | list | bool):
        return dumps(value)
    if isinstance(value, Decimal) and value.is_finite() and -60 < value.adjusted() < 60:
        return format(value, "f")
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
