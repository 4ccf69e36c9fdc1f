"""MongoDB's extended JSON, in its legacy, canonical and relaxed forms, as the values that it stands for."""

from __future__ import annotations

import base64
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from firn.feeds.values import json_text
from firn.feeds.values.stated import StatedText
from firn.feeds.values.times import Moment

ID = "_id"
_UUID_SUBTYPE = 4


def loads(given: Any) -> Any:
    """Read extended JSON, as text or already parsed. A type that no column has, such as $regex, stays an object."""
    parsed = json_text.loads(given) if isinstance(given, str) else given
    try:
        return _value(parsed)
    except (ValueError, ArithmeticError, TypeError, RecursionError):
        raise ValueError("is not valid extended JSON") from None


def _value(value: Any) -> Any:
    match value:
        case str():
            return StatedText(value)
        case list():
            return [_value(item) for item in value]
        case {"$oid": str(text)} | {"$uuid": str(text)} | {"$symbol": str(text)}:
            return StatedText(text)
        case {"$numberLong": digits} | {"$numberInt": digits}:
            return int(digits)
        case {"$numberDecimal": digits} | {"$numberDouble": digits}:
            return Decimal(digits)
        case {"$date": str(text)}:
            return Moment.of(datetime.fromisoformat(text))
        case {"$date": millis}:
            return Moment(int(_value(millis)) * 10**6, 0)
        case {"$binary": {"base64": encoded, "subType": subtype}} | {"$binary": encoded, "$type": subtype}:
            raw = base64.b64decode(encoded, validate=True)
            return StatedText(UUID(bytes=raw)) if int(subtype, 16) == _UUID_SUBTYPE else raw
        case {"$timestamp": parts}:
            return _value(parts)
        case {"$undefined": True}:
            return None
        case dict():
            return {name: _value(item) for name, item in value.items()}
    return value
