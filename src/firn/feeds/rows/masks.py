"""Keeps the values of masked and ignored columns out of all that a reader gives: rows, rejected records and reasons."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from firn.core.types import Column
from firn.feeds.faults import Unreadable
from firn.feeds.records.chunks import Pieces, RecordChunk, RejectedRecord
from firn.feeds.records.spec import ReadSpec
from firn.feeds.records.subjects import keyed_hash
from firn.feeds.values import arrow_types, json_text
from firn.feeds.values.conversion import Values, convert
from firn.feeds.values.style import ValueStyle

FIELDS, WITHHELD = "firn_fields", "firn_withheld"
"""Keys of a rejected record's context."""
MENTIONS_SUBJECT = "it cannot be read, and its text is not kept, as that may hold an erased subject's value"


@dataclass
class MaskedChunk:
    """What masking a chunk has found. The fields are by column, or by the place of a row in the chunk."""

    clear: dict[str, pa.Array] = field(default_factory=dict)
    """Subjects that were erased before a column was masked are known by these."""
    faults: dict[int, str] = field(default_factory=dict)
    hashed: set[str] = field(default_factory=set)


def hashed(secret: str, values: Iterable[Any]) -> list[str | None]:
    """Each value's keyed hash. A null stays null."""
    return [None if value is None else keyed_hash(secret, [value]) for value in values]


def hide(chunk: RecordChunk, spec: ReadSpec, style: ValueStyle) -> MaskedChunk:
    """Change a chunk in place: drop its ignored fields, and redact or hash its masked ones."""
    hidden = MaskedChunk(hashed=set(chunk.hashed))
    for fields in (chunk.before, chunk.values):
        for name in list(fields):
            column = spec.column_for(name)
            mask = spec.feed.masks.get(column.name) if column else None
            if spec.ignores(name):
                del fields[name]
            elif mask and mask.how == "redact":
                fields[name] = [None] * len(chunk.rows)
            elif mask and name not in chunk.hashed:
                hidden.hashed.add(name)
                clear, faults = _read(fields[name], mask.source, style)
                values = clear.to_pylist()
                for place in faults:
                    values[place] = json_text.scalar_text(_at(fields[name], place))
                    hidden.faults[place] = f"{mask.source.name}: its masked value is not a valid {mask.source.type}"
                fields[name], hidden.clear[mask.source.name] = hashed(spec.mask_secret or "", values), clear
    return hidden


def as_rejected(chunk: RecordChunk, place: int, reason: str, hidden: MaskedChunk) -> RejectedRecord:
    """Reject one row of a masked chunk. It is kept by its fields, since its text has what was hidden."""

    def record(fields: dict[str, Values]) -> str:
        return json_text.dumps({name: _at(values, place) for name, values in fields.items()})

    own = {name: getattr(chunk, name) for name in ("ops", "positions", "ties", "changed_at", "has_before", "marks")}
    context = {
        FIELDS: record({name: values for name, values in own.items() if values is not None}),
        "hashed": sorted(hidden.hashed),
        "before": record(chunk.before),
        "unchanged": [name for name, places in chunk.unchanged.items() if place in places],
    }
    return RejectedRecord(chunk.rows[place], chunk.numbers[place], record(chunk.values), reason, context)


def withheld(reject: RejectedRecord) -> RejectedRecord:
    """A rejected record without its text, since nothing tells which part of that is to be hidden."""
    reason = reject.context.get(WITHHELD) or f"{reject.reason} (the text is not kept, as the feed hides columns)"
    return replace(reject, text="", reason=reason, context={WITHHELD: reason})


def withheld_for_erasure(reject: RejectedRecord) -> RejectedRecord:
    """A record that may be an erased subject's or another's. It counts as rejected, and nothing of it is kept."""
    return replace(reject, text="", reason=MENTIONS_SUBJECT, context={WITHHELD: MENTIONS_SUBJECT})


def read_again(text: str, context: dict[str, Any]) -> Pieces:
    """A record that `as_rejected` or `withheld` made."""
    if WITHHELD in context:
        yield RejectedRecord(1, 1, "", context[WITHHELD], context)
        return
    values, own, before = (
        {name: [value] for name, value in json_text.loads(each).items()}
        for each in (text, context[FIELDS], context["before"])
    )
    unchanged = {name: [0] for name in context["unchanged"]}
    chunk = RecordChunk(values, own.pop("ops"), [1], [1], lambda _: text, before=before, unchanged=unchanged)
    yield replace(chunk, hashed=context["hashed"], **own)  # type: ignore[arg-type]


def _read(values: Values, column: Column, style: ValueStyle) -> tuple[pa.Array, dict[int, str]]:
    style.learn_from(values, column.type)
    try:
        return convert(values, column, style)
    except Unreadable:
        raise Unreadable(
            f"a value of the masked column {column.name} can be read in two ways. Set date_order or decimal_mark."
        ) from None


def _at(values: Values, place: int) -> Any:
    return values[place] if isinstance(values, list) else arrow_types.to_list(values.slice(place, 1))[0]
