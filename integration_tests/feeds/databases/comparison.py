"""Compares a table with the database's, value by value, allowing only for what a connector's mode itself drops."""

import json
import math
import struct
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from feeds.databases.kinds import KINDS

FAMILIES = {"balance": "decimal", "price": "decimal", "tags": "hstore"}


def differences(connector, table, ours, theirs, left_out=()):
    """Lines that say how the rows differ; none if they are equal."""
    families = {kind.name: kind.family for kind in KINDS[connector.kind]} if table == "kinds" else FAMILIES
    columns = [name for name in theirs[0] if name not in left_out]

    def comparable(row, is_true):
        values = (_comparable(row.get(c, "no such column"), families.get(c), connector, is_true) for c in columns)
        return tuple(values)

    found, true = Counter(comparable(row, False) for row in ours), Counter(comparable(row, True) for row in theirs)
    extra, lacking = list((found - true).elements()), list((true - found).elements())
    lines = []
    for row in lacking:
        if like := next((other for other in extra if other[0] == row[0]), None):
            extra.remove(like)
            pairs = zip(columns, like, row, strict=True)
            lines += (f"{columns[0]} {row[0]}: {c} is {a!r:.60}, not {b!r:.60}" for c, a, b in pairs if a != b)
        else:
            lines.append(f"lacks {row!r:.80}")
    return lines + [f"also has {row!r:.80}" for row in extra]


def _comparable(value, family, connector, is_true):
    if value is None or value == "no such column":
        return value
    if family == "hstore":
        return tuple(sorted((json.loads(value) if isinstance(value, str) else dict(value)).items()))
    if isinstance(value, list):
        return tuple(_comparable(item, family, connector, is_true) for item in value)
    match family:
        case "decimal" if connector.decimal == "double":
            return float(value)
        case "decimal":
            return Decimal(value)
        case "float" | "double":
            number = struct.unpack("f", struct.pack("f", value))[0] if family == "float" else value
            return "NaN" if math.isnan(number) else number
        case "bits":
            return value if is_true else int.from_bytes(value)
        case "timestamp" | "zoned":
            moment = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
            is_cut = family == "timestamp" and connector.time == "connect"
            return moment - timedelta(microseconds=moment.microsecond % 1000) if is_cut else moment
        case "time":
            return _milliseconds_or_finer(value, connector)
        case "interval":
            return value if is_true else timedelta(microseconds=value)
    return value


def _milliseconds_or_finer(time, connector):
    """Without a schema block, a time of day is a count."""
    unit = timedelta(milliseconds=1) if connector.time == "connect" else timedelta(microseconds=1)
    if isinstance(time, str):
        time = datetime.fromisoformat(f"1970-01-01T{time}").replace(tzinfo=None) - datetime(1970, 1, 1)
    return time if isinstance(time, int) else time // unit
