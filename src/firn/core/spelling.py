"""How a plain value is written as text and as JSON. A decimal keeps every digit, so in JSON it is a string."""

import json
from decimal import Decimal
from typing import Any


def as_text(value: Any) -> str:
    """A value as it is shown in a table. Truth values, lists and mappings are written as JSON."""
    if isinstance(value, bool | list | dict):
        return as_json(value)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def as_json(value: Any) -> str:
    """A value as JSON, with a string for each part that JSON has no type for."""
    return json.dumps(value, ensure_ascii=False, default=as_text)
