"""Numbers, read exactly or not at all. A value that does not fit raises ValueError with the reason."""

from __future__ import annotations

import base64
import math
import re
import struct
import unicodedata
from decimal import Context, Decimal, InvalidOperation
from typing import Any

from firn.core.types import SqlType
from firn.feeds.faults import Unreadable
from firn.feeds.values.stated import BitString, StatedBytes, StatedText
from firn.feeds.values.style import ValueStyle

_EXACT = Context(prec=1000)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_BITS = {"int": 31, "bigint": 63}


def to_number(value: Any, type: SqlType, style: ValueStyle) -> int | float | Decimal:
    """Read a value as a number of this type."""
    if isinstance(value, str):
        if style.is_connect and type.name == "decimal" and _is_encoded(value, type, style):
            return _fit(unscaled(value, type.scale), type)
        return _from_text(value.strip(), type, style)
    if isinstance(value, BitString):
        value = value.number
    if isinstance(value, dict) and style.is_connect and value.keys() == {"scale", "value"}:
        return _fit(unscaled(value["value"], value["scale"]), type)
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise ValueError("is not a number")
    if value.__class__ is int and type.name in _BITS and -(1 << 31) <= value < 1 << 31:
        return int(value)
    return _fit(Decimal(repr(value) if isinstance(value, float) else value), type)


def unscaled(encoded: Any, scale: Any) -> Decimal:
    """Read a decimal as Kafka Connect sends it: the digits as a big-endian integer, in base64."""
    if not isinstance(encoded, str) or not 0 < len(encoded) < 400 or not _BASE64.fullmatch(encoded):
        raise ValueError("is not a decimal in base64")
    if not re.fullmatch(r"-?\d{1,4}", str(scale)):
        raise ValueError("has no valid scale")
    return Decimal(int.from_bytes(base64.b64decode(encoded), signed=True)).scaleb(-int(scale), _EXACT)


def _fit(number: Decimal, type: SqlType) -> int | float | Decimal:
    if not type.is_exact_number:
        return _fit_float(number, type)
    if not number.is_finite() or (number and number.adjusted() > 60):
        raise ValueError(f"is out of range for {type}")
    try:
        fitted = number.quantize(Decimal(1).scaleb(-type.scale), context=_EXACT)
    except InvalidOperation:
        raise ValueError(f"is out of range for {type}") from None
    if fitted != number:
        raise ValueError(f"would be rounded as {type}")
    if type.name == "decimal":
        if fitted and fitted.adjusted() >= type.precision - type.scale:
            raise ValueError(f"is out of range for {type}")
        return fitted
    if not -(1 << _BITS[type.name]) <= fitted < 1 << _BITS[type.name]:
        raise ValueError(f"is out of range for {type}")
    return int(fitted)


def _fit_float(number: Decimal, type: SqlType) -> float:
    near = float(number)
    if not number.is_finite():
        return near
    if type.name == "float":
        near = struct.unpack("f", struct.pack("f", near))[0] if abs(near) < 3.4028235677973366e38 else math.inf
    if math.isinf(near) or (number and not near):
        raise ValueError(f"is out of range for {type}")
    # The nearest binary fraction is what the type means; digits that it would print differently are lost.
    if type.name == "float" or (abs(near) >= 2**53 and number.as_tuple().exponent == 0):
        digits = len(number.normalize(_EXACT).as_tuple().digits)
        if Decimal(f"{near:.{digits - 1}e}") != number:
            raise ValueError(f"would be rounded as {type}")
    return near


def _from_text(text: str, type: SqlType, style: ValueStyle) -> int | float | Decimal:
    if _NOT_FINITE.fullmatch(text):
        return _fit(Decimal(text), type)
    if style.is_by_hand:
        return _from_local(text, type, style)
    if not _NUMBER.fullmatch(text):
        raise ValueError("is not a number")
    return _fit(Decimal(text), type)


def _is_encoded(text: str, type: SqlType, style: ValueStyle) -> bool:
    """Whether Kafka Connect's text for a decimal is base64, and not the number written out."""
    if isinstance(text, StatedText | StatedBytes):
        return isinstance(text, StatedBytes)
    if style.options.decimal_handling:
        return style.options.decimal_handling == "precise"
    if not text or not _BASE64.fullmatch(text):
        return False
    if not _NUMBER.fullmatch(text):
        return not _NOT_FINITE.fullmatch(text)
    if unscaled(text, 0).adjusted() >= type.precision:
        return False
    if Decimal(text) and Decimal(text).adjusted() >= type.precision - type.scale:
        return True
    raise ValueError("is both a number and base64: set the option decimal_handling to string or precise")


def _from_local(text: str, type: SqlType, style: ValueStyle) -> int | float | Decimal:
    """Read a number as people write it, such as `1.234,5` or `(12)`. Raises Unreadable if its mark is in doubt."""
    plain = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    plain = re.sub(r"^\((.+)\)$|^([^-]+)-$", lambda match: f"-{match[1] or match[2]}", plain)
    readings = {mark: number for mark in ".," if (number := _with_mark(plain, mark)) is not None}
    if not readings:
        raise ValueError("is not a number")
    mark = style.decimal_mark
    if len(set(readings.values())) == 1:
        if mark and mark not in readings and style.options.decimal_mark:
            raise ValueError(f"is not a number with the decimal mark {mark!r}")
        return _fit(next(iter(readings.values())), type)
    if mark or (style.is_point_usual and ("." in plain or type.name in _BITS)):
        return _fit(readings[mark or "."], type)
    if type.name in _BITS and not plain.endswith("000"):
        return _fit(max(readings.values(), key=abs), type)
    raise Unreadable(
        f"{text} can be {readings['.']} or {readings[',']}, and no other number in the file tells which. "
        "Set the option decimal_mark to '.' or ','."
    )


def _with_mark(text: str, mark: str) -> Decimal | None:
    """The number that the text is if this is its decimal mark, or None if it cannot be."""
    whole, _, fraction = text.partition(mark)
    group = re.search(r"[ .,'\u2019]", whole)
    if group and not re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({re.escape(group[0])}\d{{3}})+", whole):
        return None
    plain = (whole.replace(group[0], "") if group else whole) + (f".{fraction}" if mark in text else "")
    return Decimal(plain) if _NUMBER.fullmatch(plain) else None
