"""Settles a table's columns from what its records state, an export, and a sample, in that order of trust."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from firn.feeds.feed import column_name
from firn.feeds.options import FeedOptions
from firn.feeds.values.extended_json import ID
from firn.project.adding.export import ExportedColumn
from firn.project.adding.sampling import InferredColumns

Columns = Sequence[tuple[str, str]]
"""Names with their declared types."""
BASE64 = re.compile(r"(?:[\w+/-]{4})*(?:[\w+/-]{2}==|[\w+/-]{3}=)?", re.ASCII)
UNITS_IN_A_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
SECONDS_FROM_1990_TO_2100 = range(631_152_000, 4_102_444_800)
KEEP_SCHEMAS = "Set value.converter.schemas.enable=true"


@dataclass(frozen=True)
class SettledColumns:
    """A table's columns, with what to warn the user of and the options that they need."""

    columns: list[tuple[str, str]]
    warnings: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)


def as_dms_writes(described: Sequence[ExportedColumn]) -> SettledColumns:
    """Settle the columns of a DMS feed from an export. Arrays, and all that has no type of its own, come as text."""

    def lake_type(column: ExportedColumn) -> str:
        if column.kind == "bit" and not column.is_array:
            return "boolean" if column.size in (None, 1) else "string"
        return "string" if column.is_array else column.lake_type or "string"

    warnings = []
    if unsized := [column.name for column in described if column.kind == "bit" and column.size is None]:
        warnings.append(
            f"the export gives no length for {_listed(unsized)}. If one is wider than a bit, make it a string."
        )
    return SettledColumns([(column.name, lake_type(column)) for column in described], warnings)


def as_debezium_sends(
    sample: InferredColumns, described: Sequence[ExportedColumn], options: FeedOptions
) -> SettledColumns:
    """Settle the columns of a Debezium feed, and find the options that records with no schema block need."""
    sampled, ignored = dict(sample.columns), {column_name(name) for name in options.ignore_columns or ()}
    described = [column for column in described if column.name not in ignored]
    # Where the records state their types, they also tell which of the table's columns the connector leaves out.
    unstated = [column for column in described if not sample.stated or column.name in sample.samples]
    exported = {column.name: _sent_type(column, sampled.get(column.name)) for column in unstated}
    guessed = {name: values for name, values in sample.samples.items() if name in sampled and name not in exported}
    columns = sampled | exported if sample.stated else exported | {name: sampled[name] for name in guessed}
    # MongoDB's extended JSON tells dates and bytes from numbers and text.
    warnings = [*_warnings_of_export(unstated, sample), *_warnings_of_sample({} if sample.key == (ID,) else guessed)]
    found: dict[str, Any] = {}
    if not options.epoch_unit and (units := _epoch_units(unstated, sample)):
        found["epoch_unit"] = units
        warnings.append("epoch_unit is set for the default time.precision.mode. With another mode, correct it.")
    # Unless the connector names the source's types, only the export tells that a negative number has wrapped.
    unsigned = [column.name for column in described if column.kind == "bigint unsigned" and column.name in columns]
    if unsigned := [name for name in unsigned if name not in sample.stated or sampled[name] == "bigint"]:
        found["unsigned"] = unsigned
        columns |= dict.fromkeys(unsigned, "decimal(20,0)")
    if bits := {c.name: c.size for c in unstated if c.kind == "bit" and c.size and columns[c.name] == "binary"}:
        found["bits"] = bits
    return SettledColumns(list(columns.items()), warnings, found)


def _sent_type(column: ExportedColumn, sampled: str | None) -> str:
    one = column.lake_type
    if column.kind == "money" and not column.size:
        one = "decimal(19,2)"
    elif column.kind in ("bit", "bit varying", "varbit"):
        is_flag = column.kind == "bit" and (column.size == 1 or (column.size is None and sampled != "string"))
        one = "boolean" if is_flag else "binary"
    if one is None:
        return sampled or ("array<string>" if column.is_array else "string")
    return f"array<{one}>" if column.is_array else one


def _warnings_of_export(described: Sequence[ExportedColumn], sample: InferredColumns) -> Iterator[str]:
    def having(*kinds: str) -> list[ExportedColumn]:
        return [column for column in described if column.kind.startswith(kinds)]

    sampled = dict(sample.columns)
    unsized = [column for column in having("bit", "varbit") if column.kind != "bit" or not column.size]
    if bits := [column.name for column in unsized if "binary" in _sent_type(column, sampled.get(column.name))]:
        yield f"the bits of {_listed(bits)} will land low byte first. Give each one's length in the option bits."
    if times := [c.name for c in having("time", "interval") if not c.lake_type and sampled.get(c.name) != "string"]:
        yield f"without a schema block, {_listed(times)} will hold a count of milli- or microseconds. {KEEP_SCHEMAS}."
    wide = [column.name for column in described if column.is_exact_number and (column.size or 0) > 38]
    if wide := [name for name in wide if _is_base64(sample.samples.get(name, []))]:
        yield f"no decimal can hold {_listed(wide)}, which will be base64. Set decimal.handling.mode=string."


def _warnings_of_sample(samples: dict[str, list[Any]]) -> Iterator[str]:
    fix = f"{KEEP_SCHEMAS}, give --information-schema, or correct data_type."
    if coded := [name for name, values in samples.items() if _is_base64(values)]:
        yield f"with no schema block, {_listed(coded)} may be a decimal or binary in base64, but will be text. {fix}"
    counts = [name for name, values in samples.items() if {type(value) for value in _leaves(values)} == {int}]
    if counts := [name for name in counts if not re.search(r"(^|_)id$", name)]:
        yield f"with no schema block, {_listed(counts)} may be a date or a time, but will be a number. {fix}"
    if empty := [name for name, values in samples.items() if not _leaves(values)]:
        yield f"no record has a value for {_listed(empty)}, which will be text. {fix}"


def _epoch_units(described: Sequence[ExportedColumn], sample: InferredColumns) -> dict[str, str]:
    """The unit of each timestamp column, which by default follows its precision.

    None are given if any value points to another time.precision.mode.
    """
    units = {}
    for column in described:
        counts = [value for value in _leaves(sample.samples.get(column.name, [])) if type(value) is int]
        if column.lake_type == "timestamp" and column.size is not None and counts:
            units[column.name] = "ms" if column.size <= 3 else "us" if column.size <= 6 else "ns"
            others = (size for unit, size in UNITS_IN_A_SECOND.items() if unit != units[column.name])
            if any(count // size in SECONDS_FROM_1990_TO_2100 for size in others for count in counts):
                return {}
    return units


def _is_base64(values: list[Any]) -> bool:
    leaves = _leaves(values)
    return any(leaves) and all(isinstance(leaf, str) and BASE64.fullmatch(leaf) for leaf in leaves)


def _leaves(values: list[Any]) -> list[Any]:
    return [
        leaf
        for value in values
        if value is not None
        for leaf in (_leaves(value) if isinstance(value, list) else [value])
    ]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names)
