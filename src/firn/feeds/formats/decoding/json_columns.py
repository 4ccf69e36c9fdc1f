"""Reads many JSON objects at once with Arrow. It takes only those that Arrow reads just as `json_text` would."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from firn.feeds.values import json_text

LEAST_TEXTS = 32
"""Fewer are read sooner one at a time."""
SAMPLES = 16
_BEFORE_PAYLOAD = re.compile(r'(\{"schema": ?\{.*?\}), ?"payload": ?')
_SCALARS = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), Decimal: pa.float64()}


@dataclass(frozen=True)
class JsonObjects:
    """JSON objects that have the same keys and the same schema block, as columns."""

    places: pa.Array
    """Where each stands among all the texts that were given."""
    texts: pa.Array
    values: pa.StructArray
    schema: dict[str, Any]
    """Kafka Connect's schema block, or nothing."""

    def where(self, mask: pa.Array) -> JsonObjects:
        """Only the objects for which the mask is true."""
        if pc.all(mask, skip_nulls=False).as_py():
            return self
        return JsonObjects(self.places.filter(mask), self.texts.filter(mask), self.values.filter(mask), self.schema)


def objects_in(texts: pa.Array, type_of: Callable[[list[dict[str, Any]]], pa.StructType]) -> JsonObjects | None:
    """Read those of the texts that are alike, or give None if they must be read one by one.

    `type_of` gives the objects' Arrow type from a few of them, or raises ValueError.
    """
    from pyarrow import json

    first = texts[max(pc.index(pc.starts_with(texts, "{"), True).as_py(), 0)].as_py() or ""
    head = _BEFORE_PAYLOAD.match(first)
    opening, closing = (head[0], "}") if head else ("", "")
    places = pc.indices_nonzero(pc.and_(pc.starts_with(texts, opening + "{"), pc.ends_with(texts, "}" + closing)))
    if len(places) < LEAST_TEXTS:
        return None
    texts = texts if len(places) == len(texts) else texts.take(places)
    bodies = pc.utf8_slice_codeunits(texts, len(opening), -1) if head else texts
    with suppress(ValueError, pa.ArrowException):
        samples = [json_text.loads(bodies[at].as_py()) for at in range(0, len(bodies), -(-len(bodies) // SAMPLES))]
        joined = pc.binary_join(pa.ListArray.from_arrays([0, len(bodies)], bodies), "\n")[0].as_buffer()
        table = json.read_json(
            pa.BufferReader(joined),
            json.ReadOptions(use_threads=False, block_size=len(joined) + 1),
            json.ParseOptions(pa.schema(type_of(samples)), unexpected_field_behavior="error"),
        )
        table.validate(full=True)
        # No object can go on from one text to the next, so with as many of both, each text has one.
        if table.num_rows == len(bodies):
            values = table.to_struct_array().combine_chunks()
            schema = json_text.loads(head[1] + "}")["schema"] if head else {}
            has_every_key = pc.equal(_keys_in(joined, pc.binary_length(bodies)), _keys_of(values))
            return JsonObjects(places, texts, values, schema).where(has_every_key)
    return None


def flat_type(objects: Sequence[Any], guess: Callable[[str], pa.DataType] = lambda _: pa.null()) -> pa.DataType:
    """The Arrow type of objects that hold only scalars. `guess` is asked about a key that is null in all of them."""
    present = [each for each in objects if each is not None]
    if not all(isinstance(each, dict) for each in present):
        raise ValueError("not an object")
    fields = {}
    for name in dict.fromkeys(name for each in present for name in each):
        kinds = {type(each[name]) for each in present if each.get(name) is not None}
        if not kinds <= _SCALARS.keys():
            raise ValueError("not a scalar")
        fields[name] = _SCALARS[Decimal if Decimal in kinds else kinds.pop()] if kinds else guess(name)
    return pa.struct(fields) if present else pa.null()


def fields_of(objects: pa.Array) -> dict[str, pa.Array]:
    """The values of each field of an array of objects. There are none if all the objects are null."""
    if pa.types.is_null(objects.type):
        return {}
    return {field.name: values for field, values in zip(objects.type, objects.flatten(), strict=True)}


def kinds_of(columns: Sequence[pa.Array]) -> tuple[list[int], pa.Array]:
    """Group rows by their values: give the first row of each group, and for every row the number of its group."""
    codes = (pc.dictionary_encode(each.cast(pa.string()), null_encoding="encode").indices for each in columns)
    joined = pc.binary_join_element_wise(*(each.cast(pa.string()) for each in codes), " ")
    kinds = joined.dictionary_encode()
    return pc.index_in(kinds.dictionary, joined).to_pylist(), kinds.indices


def _keys_in(lines: pa.Buffer, lengths: pa.Array) -> pa.Array:
    """Count the keys on each line of JSON.

    Arrow gives null for a missing key, and only their number tells the two apart.
    """
    import numpy as np

    text = np.frombuffer(lines, np.uint8)
    quotes = np.flatnonzero((text[:-1] == ord('"')) & (text[1:] == ord(":")))
    ends_of_keys = quotes[text[quotes - 1] != ord("\\")]
    return pa.array(np.diff(np.searchsorted(ends_of_keys, np.cumsum(lengths.to_numpy() + 1)), prepend=0))


def _keys_of(objects: pa.Array) -> pa.Array:
    inner = (_keys_of(each) for each in objects.flatten() if pa.types.is_struct(each.type))
    return reduce(pc.add, inner, pc.if_else(objects.is_valid(), objects.type.num_fields, 0))
