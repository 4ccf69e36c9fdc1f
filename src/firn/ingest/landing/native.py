"""The fast way for clean files: Spark's own readers, with no Python on the executors.

Each row says in `_firn_clean` whether it is spelled so plainly that the exact readers would give the same. If one is
not, or the files have a shape that is not handled here, the exact readers take the whole batch.
"""

from __future__ import annotations

import io
import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from firn.core.sql import identifier, literal
from firn.ingest.formats import _dms
from firn.ingest.landing.arrivals import Arrival, is_load
from firn.ingest.landing.exact import origin_of
from firn.ingest.log import per_batch
from firn.ingest.reading import arrow_types, types
from firn.ingest.reading.model import Spec
from firn.ingest.reading.text import GZIP_MAGIC
from firn.ingest.reading.types import Column, Type
from firn.ingest.reading.values import canonical_pattern
from firn.ingest.transports import Store, names

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

MAX_CSV_BYTES = 64 << 20
MAX_CSV_COLUMNS = 100
FILES_IN_A_SCAN = 64
MAX_SCANS = 32
SMALL_FILE_BYTES = 256 << 10
"""Spark pays more than Python for each file, so a backlog of small ones is not read here."""
# Splitting would hide bytes that are not UTF-8, so a file that has any becomes lines that fit no pattern.
_LINES = r"""split(replace(if(is_valid_utf8(value), value, '"\n"'), '\r\n', '\n'), '\n')"""
# Spark reads other characters in a path as a pattern or an escape.
_PLAIN_PATH = re.compile(r"\w+://[\w./=+@ -]+", re.ASCII)
_QUOTED = '"(?:[^"]++|"")*+"'


@dataclass(frozen=True)
class Shape:
    """What files must share to be read in one scan."""

    is_load: bool
    fields: tuple[Column, ...] = ()
    has_op: bool = False
    has_header: bool = False


class _NotHandled(Exception):
    pass


def of_files(spark: SparkSession, store: Store, arrivals: list[Arrival], spec: Spec) -> DataFrame | None:
    feed, options = spec.feed, spec.options
    stamp = spec.column_for(options.timestamp_column or "")
    if (
        feed.format not in ("dms_csv", "dms_parquet", "parquet")
        or not options.native
        or spec.erased
        or options.op_column
        or options.ignore_columns
        or (options.timestamp_column and (not stamp or stamp.type != types.TIMESTAMP))
        or len(arrivals) > FILES_IN_A_SCAN * MAX_SCANS
        or sum(each.entry.size for each in arrivals) < (len(arrivals) - FILES_IN_A_SCAN) * SMALL_FILE_BYTES
        or any(each.landed_lines or not _PLAIN_PATH.fullmatch(store.spark_path(each.entry)) for each in arrivals)
    ):
        return None
    shape_of, scan = (_csv_shape, _csv) if feed.format == "dms_csv" else (_parquet_shape, _parquet)
    try:
        by_shape: dict[Shape, list[Arrival]] = {}
        with ThreadPoolExecutor(8) as pool:
            for arrival, shape in zip(arrivals, pool.map(lambda a: shape_of(store, a, spec), arrivals), strict=True):
                by_shape.setdefault(shape, []).append(arrival)
        if len(by_shape) > MAX_SCANS:
            return None
        scans = [
            _with_origins(scan(spark, [store.spark_path(each.entry) for each in part], shape, spec), store, part, spec)
            for shape, alike in by_shape.items()
            for part in (alike[at : at + FILES_IN_A_SCAN] for at in range(0, len(alike), FILES_IN_A_SCAN))
        ]
    except (_NotHandled, pa.ArrowException, OSError, UnicodeError, zlib.error):
        return None
    return reduce(lambda one, other: one.union(other), scans)


def _with_origins(rows: DataFrame, store: Store, arrivals: list[Arrival], spec: Spec) -> DataFrame:
    origins = [origin_of(spec.feed, arrival) for arrival in arrivals]
    paths = [store.spark_path(each.entry).split("://")[1].replace(" ", "%20") for each in arrivals]
    # Longest first, in case one path ends in another.
    cases = sorted(enumerate(paths, 1), key=lambda case: -len(case[1]))
    which = " ".join(f"when endswith(_firn_path, {literal(path)}) then {number}" for number, path in cases)
    number = f"case {which} end" if len(paths) > 1 else f"1 + {per_batch.zero_sql()}"
    rows = rows.selectExpr("*", f"{number} as _firn_file")

    def of_file(values: list[str]) -> str:
        return f"element_at(array({', '.join(values)}), _firn_file)"

    made = of_file([f"timestamp_micros(cast({origin.changed_at or 'null'} as bigint))" for origin in origins])
    stamp = spec.column_for(spec.options.timestamp_column or "")
    has_key = "".join(f" and {identifier(name)} is not null" for name in spec.feed.key)
    return rows.selectExpr(
        *(column.sql for column in spec.columns),
        "_op",
        "cast(null as string) as _position",
        f"{f'coalesce({stamp.sql}, {made})' if stamp else made} as _changed_at",
        "cast(null as array<string>) as _unchanged",
        f"{of_file([literal(origin.file) for origin in origins])} as _source_file",
        "_row",
        f"{of_file([literal(origin.place) for origin in origins])} as _firn_place",
        "_row * 2 + 1 as _firn_number",
        "cast(null as string) as _detail",
        f"coalesce(_firn_clean and _firn_file is not null{has_key}, false) as _firn_clean",
    )


def _typed(rows: DataFrame, values: dict[Column, str], op: str, checks: list[str], spec: Spec) -> DataFrame:
    return rows.selectExpr(
        *(f"{values.get(column, f'cast(null as {column.type})')} as {column.sql}" for column in spec.columns),
        f"{op} as _op",
        f"{' and '.join(f'({check})' for check in checks) or 'true'} as _firn_clean",
        "_row",
        "_firn_path",
    )


def _column_of(field: str, spec: Spec) -> Column:
    column = spec.column_for(field)
    if column is None or (spec.feed.format != "parquet" and _dms.before_image_of(field, spec)):
        raise _NotHandled
    return column


def _pattern(type: Type, spec: Spec) -> str:
    if (pattern := canonical_pattern(type, spec.options)) is None:
        raise _NotHandled
    return pattern


def _from_text(text: str, type: Type) -> str:
    return f"try_cast(concat({text}, 'Z') as {type})" if type == types.TIMESTAMP else f"try_cast({text} as {type})"


def _csv_shape(store: Store, arrival: Arrival, spec: Spec) -> Shape:
    entry, options = arrival.entry, spec.options
    is_gzip, is_full = entry.name.endswith(".gz"), is_load(spec.feed, entry.name)
    unusual = (options.delimiter, options.row_delimiter, options.encoding, options.unchanged_value, options.change_op)
    if (
        any(option is not None for option in (*unusual, options.header))
        or not options.rfc4180
        or not 1 < len(spec.feed.columns) <= MAX_CSV_COLUMNS
        or entry.size * (10 if is_gzip else 1) > MAX_CSV_BYTES
        or names.is_transactions(entry.name)
    ):
        raise _NotHandled
    with store.open(entry) as file:
        head = file.read(1 << 16)
    if head.startswith(GZIP_MAGIC) != is_gzip:
        raise _NotHandled
    head = zlib.decompressobj(31).decompress(head, 1 << 16) if is_gzip else head
    first = head.decode(errors="replace").partition("\n")[0].removesuffix("\r").split(",")
    has_op = not is_full or first[0] in ("I", _dms.OP_FIELD)
    is_header = [name.lower() for name in first[has_op:]] == [column.name.lower() for column in spec.feed.columns]
    might_be_header = first[0] not in ("I", "U", "D") and any(spec.column_for(name) for name in first)
    if not first[0].isascii() or (might_be_header and not is_header) or (is_header and first[0] in ("I", "U", "D")):
        raise _NotHandled
    return Shape(is_full, has_op=has_op, has_header=is_header)


def _csv(spark: SparkSession, paths: list[str], shape: Shape, spec: Spec) -> DataFrame:
    is_full, has_op = shape.is_load, shape.has_op
    null_value = spec.options.null_value or ""
    patterns, values, checks = ["I" if is_full else "[IUD]"] * has_op, {}, []
    for place, declared in enumerate(spec.feed.columns, has_op):
        column, field = _column_of(declared.name, spec), f"get(fields, {place})"
        is_null = f"{field} in ('', {literal(null_value)})"
        if column.type == types.STRING:
            patterns.append(f'(?:{_QUOTED}|[^",\\r]*+)')
            unquoted = f"""replace(substring({field}, 2, length({field}) - 2), '""', '"')"""
            values[column] = f"""if({is_null}, null, if(startswith({field}, '"'), {unquoted}, {field}))"""
            continue
        if re.search(r"\d|true|false", null_value):
            raise _NotHandled
        patterns.append(f"(?:{_pattern(column.type, spec)}|NULL|)")
        values[column] = _from_text(f"nullif({field}, '')", column.type)
        if column.type.name == "date" or column.type.is_timestamp:
            checks.append(f"{field} in ('', 'NULL') or {values[column]} is not null")
    whole_line = rf"^{','.join(patterns)}\z"
    checks.append(f"line rlike {literal(whole_line)}")
    quoted = f"regexp_extract_all(concat(line, ','), {literal(f'({_QUOTED}|[^,]*+),')}, 1)"
    rows = (
        spark.read.schema("value string")
        .text(paths, wholetext=True)
        .selectExpr("_metadata.file_path as _firn_path", f"posexplode({_LINES}) as (place, line)")
        .selectExpr("_firn_path", "place + 1L as _row", "line")
        .where(f"line != '' and _row > {int(shape.has_header)}")
        .selectExpr("*", f"""if(contains(line, '"'), {quoted}, split(line, ',')) as fields""")
    )
    return _typed(rows, values, "'L'" if is_full else "get(fields, 0)", checks, spec)


def _parquet_shape(store: Store, arrival: Arrival, spec: Spec) -> Shape:
    tail = store.tail(arrival.entry, 1 << 16)
    if not tail.endswith(b"PAR1"):
        raise _NotHandled
    if (size := int.from_bytes(tail[-8:-4], "little") + 8) > len(tail):
        tail = store.tail(arrival.entry, size)
    file = pq.ParquetFile(io.BytesIO(b"PAR1" + tail[-size:]), coerce_int96_timestamp_unit="us")
    fields = []
    for field in file.schema_arrow:
        found = arrow_types.from_arrow(field.type)
        is_alike = arrow_types.to_arrow(found) == field.type if found != types.UNKNOWN else False
        if found.is_timestamp and field.type.unit != "ns" and not spec.options.timezone:
            wanted = spec.column_for(field.name)
            found = wanted.type if wanted and wanted.type == types.TIMESTAMP else found
        elif not is_alike and not pa.types.is_signed_integer(field.type) and not arrow_types.is_text(field.type):
            raise _NotHandled
        fields.append(Column(field.name, found))
    return Shape(is_load(spec.feed, arrival.entry.name), tuple(fields))


def _parquet(spark: SparkSession, paths: list[str], shape: Shape, spec: Spec) -> DataFrame:
    is_full, fields = shape.is_load, shape.fields
    op, checks = "'L'" if is_full else "'I'", []
    values: dict[Column, str] = {}
    for field in fields:
        value = field.sql
        if spec.feed.format == "dms_parquet" and _dms.is_op_field(field.name, spec) and field.type == types.STRING:
            checks.append(f"coalesce({value}, 'I') = 'I'" if is_full else f"{value} in ('I', 'U', 'D')")
            op = op if is_full else value
            continue
        column = _column_of(field.name, spec)
        if column in values or field.name.lower() in ("_metadata", "_row"):
            raise _NotHandled
        if field.type == column.type:
            values[column] = value
        elif field.type.is_exact_number and column.type.is_exact_number:
            values[column] = f"try_cast({value} as {column.type})"
            if not types.widens_in_place(field.type, column.type):
                checks.append(f"try_cast({values[column]} as {field.type}) <=> {value}")
        elif field.type == types.STRING:
            values[column] = _from_text(value, column.type)
            pattern = literal(f"^(?:{_pattern(column.type, spec)})\\z")
            checks.append(f"{value} is null or ({value} rlike {pattern} and {values[column]} is not null)")
        else:
            raise _NotHandled
    if not {column.name for column in values}.issuperset(spec.feed.key):
        raise _NotHandled
    rows = (
        spark.read.schema(", ".join(f"{field.sql} {field.type}" for field in fields))
        .options(datetimeRebaseMode="CORRECTED", int96RebaseMode="CORRECTED")
        .parquet(*paths)
        .selectExpr("*", "_metadata.row_index + 1 as _row", "_metadata.file_path as _firn_path")
    )
    return _typed(rows, values, op, checks, spec)
