"""Turns a format's chunks into rows of the log: typed, checked, and without erased subjects."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from firn.core import types
from firn.core.types import Column, SqlType
from firn.feeds.faults import Unreadable, two_in_one
from firn.feeds.feed import MAX_COLUMNS, column_name
from firn.feeds.records.chunks import Pieces, RecordChunk, RejectedRecord
from firn.feeds.records.findings import ReadFindings
from firn.feeds.records.spec import ReadSpec
from firn.feeds.records.subjects import IF_KEY_KNOWN
from firn.feeds.rows import before_images, masks, screening, sightings
from firn.feeds.values import arrow_types, widening
from firn.feeds.values.conversion import Values, convert
from firn.feeds.values.epochs import EpochUnits
from firn.feeds.values.style import ValueStyle

# What a reader gives besides the source's columns. `_op` may also be `truncate`, `reject`, `note`, `fault` or `?`.
READ_COLUMNS = (
    Column("_op", types.STRING),
    Column("_position", types.STRING),
    Column("_changed_at", types.TIMESTAMP),
    Column("_unchanged", types.array_of(types.STRING)),
    Column("_source_file", types.STRING),
    Column("_row", types.BIGINT),
    Column("_firn_place", types.STRING),
    Column("_firn_number", types.BIGINT),
    Column("_detail", types.STRING),
)
OPS = ("L", "I", "U", "D", "truncate")


@dataclass(frozen=True)
class RecordOrigin:
    """Where a source's records sort, and what they are stamped with."""

    file: str
    place: str
    changed_at: int | None = None
    row: int | None = None
    number: int | None = None
    """Given for a record that is read apart from its file."""
    real_name: str | None = None
    """The file's name with the values that `file` hides."""


class RowBuilder:
    """Builds the Arrow batches of rows that one task gives to Spark."""

    def __init__(self, spec: ReadSpec) -> None:
        self._spec = spec
        self._declared = {column.name for column in spec.feed.columns}
        self.schema = pa.schema([(c.name, arrow_types.to_arrow(c.type)) for c in (*spec.columns, *READ_COLUMNS)])
        self.found = ReadFindings()
        self._epochs = EpochUnits(spec.epoch_units)

    def of(
        self, pieces: Pieces, style: ValueStyle, origin_of: Callable[[int], RecordOrigin]
    ) -> Iterator[pa.RecordBatch]:
        """The rows of one source's pieces, rejected records included. `origin_of` takes a record's number."""
        rejects: list[RejectedRecord] = []
        style.epochs = self._epochs
        for piece in pieces:
            if isinstance(piece, RecordChunk):
                yield from self._of_chunk(piece, style, origin_of, rejects)
            elif screening.may_hold_a_subject(self._spec.erased, piece.text, {}, 0):
                rejects.append(masks.withheld_for_erasure(piece))
            else:
                rejects.append(masks.withheld(piece) if self._spec.feed.hides_columns else piece)
            if len(rejects) >= 1000:
                yield self._of_rejects(rejects, style, origin_of)
                rejects = []
        if rejects:
            yield self._of_rejects(rejects, style, origin_of)

    def fault(self, file: str, fault: str, stops_feed: bool) -> pa.RecordBatch:
        """The row that tells the driver why a file cannot land."""
        return self._batch(1, {"_op": ["fault"], "_detail": [json.dumps([file, fault, stops_feed])]})

    def findings(self) -> Iterator[pa.RecordBatch]:
        """The row that takes the task's findings to the driver, if there are any."""
        self.found.epoch_units = {name: sorted(units) for name, units in self._epochs.shown.items()}
        if self.found != ReadFindings():
            yield self._batch(1, {"_op": ["note"], "_detail": [self.found.to_json()]})

    def _of_chunk(
        self,
        chunk: RecordChunk,
        style: ValueStyle,
        origin_of: Callable[[int], RecordOrigin],
        rejects: list[RejectedRecord],
    ) -> Iterator[pa.RecordBatch]:
        size, ops = len(chunk.rows), pa.array(chunk.ops, pa.string())
        if self._spec.feed.traits.is_json:
            chunk.found.fields = list(chunk.values)
        self.found.add(chunk.found)
        if not size:
            return
        origin = origin_of(chunk.numbers[0])
        self._take_folders(chunk, origin.real_name or origin.file)
        hides = self._spec.feed.hides_columns
        hidden = masks.hide(chunk, self._spec, style) if hides else masks.MaskedChunk()
        typed, faults = self._typed(chunk, ops, style)
        faults |= {place: why for place, why in hidden.faults.items() if ops[place].as_py() != "D"}
        old_key = before_images.earlier_values(chunk, ops, typed, self._spec, style, faults)
        screened = screening.screen(chunk, self._spec, typed, old_key, hidden.clear)
        erased = screened.subjects | screened.owned
        for place in sorted(faults.keys() - erased):
            reject = RejectedRecord(
                chunk.rows[place], chunk.numbers[place], chunk.text(place), faults[place], chunk.context
            )
            if screening.may_hold_a_subject(self._spec.erased, reject.text, typed, place):
                rejects.append(masks.withheld_for_erasure(reject))
            else:
                rejects.append(masks.as_rejected(chunk, place, faults[place], hidden) if hides else reject)
        stamps = self._stamps(chunk, ops, style, origin_of)
        columns = {**typed, "_op": ops, **stamps}
        self.found.add(sightings.findings_of(chunk, columns, self._spec))
        if counted := [place for place in sorted(erased) if chunk.marks and '"of":' in (chunk.marks[place] or "")]:
            # Its transaction is whole only with it.
            yield self._batch(size, {**stamps, "_op": pa.repeat("?", size)}).take(counted)
        key = self._spec.feed.key
        if old_key:
            is_split, deletes, columns = before_images.split(columns, old_key, self._spec)
            left_out = faults.keys() | screened.subjects | (set() if key else screened.was_owned)
            deletes["_op"] = _if_key_known(deletes["_op"], screened.was_owned)
            yield self._batch(size, deletes).filter(pc.and_(is_split, _all_but(left_out, size)))
        if passed_on := [place for place in sorted(screened.owned - screened.subjects) if ops[place].as_py() != "L"]:
            yield from self._deletes_of(columns, passed_on)
        columns["_op"] = _if_key_known(columns["_op"], screened.undecided)
        yield self._batch(size, columns).filter(_all_but(faults.keys() | erased, size))

    def _deletes_of(self, columns: dict[str, Any], places: list[int]) -> Iterator[pa.RecordBatch]:
        """For rows that have passed to an erased owner: their earlier versions must not stand in for them."""
        feed, size = self._spec.feed, len(columns["_op"])
        if feed.key:
            values = {column.name for column in self._spec.columns} - {*feed.key, *feed.order_by}
            kept = {name: each for name, each in columns.items() if name not in (*values, "_unchanged")}
            yield self._batch(size, {**kept, "_op": pa.repeat(f"{IF_KEY_KNOWN}D", size)}).take(places)

    def _take_folders(self, chunk: RecordChunk, file: str) -> None:
        present = {self._spec.column_for(name) or column_name(name) for name in chunk.values}
        for name, value in self._spec.folder_fields(file).items():
            if (self._spec.column_for(name) or column_name(name)) not in present:
                chunk.values[name] = [value] * len(chunk.rows)

    def _typed(
        self, chunk: RecordChunk, ops: pa.Array, style: ValueStyle
    ) -> tuple[dict[str, pa.Array], dict[int, str]]:
        fields = self._by_column(chunk)
        for column, values in fields.items():
            style.learn_from(values, column.type)
        faults = {
            place: f"the operation is {ops[place].as_py()!r}, not I, U or D"
            for place in _places(pc.invert(pc.is_in(ops, pa.array(OPS))))
        }
        typed, key = {}, self._spec.feed.key
        for column, values in fields.items():
            try:
                typed[column.name], reasons = convert(values, column, style)
            except Unreadable as error:
                raise Unreadable(f"in the column {column.name}, {error}") from None
            # Only a delete's key counts, and sources fill its other columns with stand-ins.
            is_needed = column.name in (*key, *self._spec.feed.order_by) or not key
            reasons = {place: why for place, why in reasons.items() if is_needed or ops[place].as_py() != "D"}
            if reasons:
                self._ask_for_wider_type(column, values, chunk)
            faults = reasons | faults
        for name in key:
            is_null = pc.is_null(typed[name]) if name in typed else pa.repeat(True, len(ops))
            for place in _places(pc.and_(is_null, pc.not_equal(ops, "truncate"))):
                faults.setdefault(place, f"{name}: is null or missing, and is in the key")
        return typed, faults

    def _by_column(self, chunk: RecordChunk) -> dict[Column, Values]:
        if len(chunk.values) > MAX_COLUMNS:
            raise Unreadable(f"it has {len(chunk.values):,} columns, and the limit is {MAX_COLUMNS:,}.")
        fields: dict[Column, Values] = {}
        firsts: dict[Column, str] = {}
        for name, values in chunk.values.items():
            column = self._spec.column_for(name)
            if column is None:
                self._report_type(
                    Column(self._spec.name_for(name), types.VOID), chunk.types.get(name) or _type_of(values)
                )
            elif column not in fields:
                fields[column], firsts[column] = values, name
            else:
                fields[column] = self._merged(firsts[column], name, fields[column], values)
        return fields

    def _merged(self, one: str, other: str, values: Values, others: Values) -> Values:
        """The values of two fields that fill one column, as one list.

        They may be merged only if one was renamed, or if plain JSON writes a name in another case or with spaces. Other
        messages are read again, or refused, once `spellings.set_apart` has seen their fields.
        """
        spec, traits = self._spec, self._spec.feed.traits
        is_alike = traits.is_json and not traits.before_images and column_name(one) == column_name(other)
        is_one = spec.is_renamed(one) or spec.is_renamed(other) or is_alike
        if traits.is_json and not is_one:
            return values
        if not is_one or any(a is not None and b is not None for a, b in zip(values, others, strict=True)):
            raise two_in_one(one, other, spec.name_for(one))
        return [b if a is None else a for a, b in zip(values, others, strict=True)]

    def _ask_for_wider_type(self, column: Column, values: Values, chunk: RecordChunk) -> None:
        announced = [type for name, type in chunk.announced.items() if self._spec.column_for(name) == column]
        if announced and widening.widened(column.type, announced[0]) != column.type:
            self.found.add(ReadFindings(announced={column.name: str(announced[0])}))
        elif column.type.fields or column.name not in self._declared:
            self._report_type(column, _type_of(values))

    def _report_type(self, column: Column, type: SqlType) -> None:
        if type != types.VOID:
            self.found.add(ReadFindings(columns={column.name: str(widening.with_plain_names(type, column.type))}))

    def _stamps(
        self, chunk: RecordChunk, ops: pa.Array, style: ValueStyle, origin_of: Callable[[int], RecordOrigin]
    ) -> dict[str, Any]:
        size = len(chunk.rows)
        stamps = _located(chunk.rows, chunk.numbers, origin_of, chunk.origins)
        if chunk.ties:
            stamps["_firn_place"] = pc.binary_join_element_wise(pa.array(chunk.ties), stamps["_firn_place"], "!")
        if chunk.positions is not None:
            stamps["_position"] = chunk.positions
        if chunk.marks:
            stamps["_detail"] = chunk.marks
        if chunk.changed_at is not None:
            given = convert(chunk.changed_at, Column("_changed_at", types.TIMESTAMP), style)[0]
            stamps["_changed_at"] = pc.coalesce(given, stamps["_changed_at"])
        if chunk.unchanged:
            left_out: list[Any] = [None] * size
            for name, places in chunk.unchanged.items():
                if (column := self._spec.column_for(name)) and not self._spec.ignores(name):
                    for place in places:
                        left_out[place] = [*(left_out[place] or ()), column.name]
            is_delete = pc.equal(ops, "D").to_pylist()
            stamps["_unchanged"] = [None if gone else names for names, gone in zip(left_out, is_delete, strict=True)]
        return stamps

    def _of_rejects(
        self, rejects: list[RejectedRecord], style: ValueStyle, origin_of: Callable[[int], RecordOrigin]
    ) -> pa.RecordBatch:
        stamps = _located([each.row for each in rejects], [each.number for each in rejects], origin_of)
        details = []
        for reject in rejects:
            origin = origin_of(reject.number)
            again = {
                "text": reject.text if _printable(reject.text) != reject.text else None,
                "context": reject.context,
                "spelling": [style.day_first, style.comma, style.is_point_usual],
                "origin": [origin.place, origin.changed_at, reject.number if origin.number is None else origin.number],
            }
            shown = {"text": _printable(reject.text), "reason": _printable(reject.reason)}
            details.append(json.dumps({**shown, "again": json.dumps(again)}, ensure_ascii=False))
        return self._batch(len(rejects), {**stamps, "_op": ["reject"] * len(rejects), "_detail": details})

    def _batch(self, size: int, columns: dict[str, Any]) -> pa.RecordBatch:
        arrays = [
            pa.array(columns[field.name], field.type) if field.name in columns else pa.nulls(size, field.type)
            for field in self.schema
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)


def _located(
    rows: Sequence[int],
    numbers: Sequence[int],
    origin_of: Callable[[int], RecordOrigin],
    known: pa.RecordBatch | None = None,
) -> dict[str, pa.Array]:
    size, stamp, first = len(rows), pa.timestamp("us", "UTC"), origin_of(numbers[0])
    if first.number is None:
        located = {
            "_source_file": pa.repeat(first.file, size),
            "_firn_place": pa.repeat(first.place, size),
            "_changed_at": pa.repeat(pa.scalar(first.changed_at, stamp), size),
            "_row": pa.array(rows, pa.int64()),
        }
    else:
        if known is None:
            known = pa.RecordBatch.from_pylist([vars(origin_of(number)) for number in numbers])
        numbers = known["number"]
        located = {
            "_source_file": known["file"],
            "_firn_place": known["place"],
            "_changed_at": known["changed_at"].cast(stamp),
            "_row": known["row"].cast(pa.int64()),
        }
    # The even number below each record's is kept for the delete of its old key.
    return {**located, "_firn_number": pc.add(pc.multiply(pa.array(numbers, pa.int64()), 2), 1)}


def _all_but(places: set[int], size: int) -> pa.Array:
    return pa.array([place not in places for place in range(size)]) if places else pa.repeat(True, size)


def _if_key_known(ops: pa.Array, places: set[int]) -> pa.Array:
    if not places:
        return ops
    return pa.array([f"{IF_KEY_KNOWN}{op}" if place in places else op for place, op in enumerate(ops.to_pylist())])


def _places(mask: pa.Array) -> list[int]:
    return list(pc.indices_nonzero(mask).to_pylist())


def _type_of(values: Values) -> SqlType:
    return arrow_types.type_of_all(values) if isinstance(values, list) else arrow_types.from_arrow(values.type)


def _printable(text: str) -> str:
    """The text, with each byte that was not valid in its encoding spelled as an escape."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeError:
        return text.encode(errors="backslashreplace").decode()
