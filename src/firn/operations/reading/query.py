"""Runs one SQL statement that only reads, and gives its rows as plain values."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import isfinite
from typing import Any

import pyarrow as pa
from pyspark.errors import ParseException, PySparkException
from pyspark.sql import Column, functions, types

from firn.core.errors import Failure, explained
from firn.core.names import distinct
from firn.core.spelling import as_text
from firn.planner.sql.tokens import tokens_of
from firn.project.context import Project

_ABOUT_TABLES = re.compile(r"(show|describe|desc)\s", re.IGNORECASE | re.ASCII)
_EXPLAIN = re.compile(r"explain\s+((extended|codegen|cost|formatted)\s+)?", re.IGNORECASE | re.ASCII)
_ONLY_READS = "`firn query` only reads: it takes one query, or one SHOW, DESCRIBE or EXPLAIN."


@dataclass(frozen=True)
class QueryResult:
    """The columns and rows of a query."""

    columns: list[str]
    rows: Iterator[list[Any]]
    """Streamed. Dates, UTC timestamps, intervals and bytes (in hex) are strings. Structs and maps are dicts.
    In a string, a byte that is not UTF-8 is a lone surrogate, as `surrogateescape` makes it."""


def run_query(project: Project, sql: str, *, draft: bool = False) -> QueryResult:
    """Run a statement on the published tables, or on the drafts. One that could write is refused."""
    spark = project.spark
    if draft:
        spark.conf.set("spark.wap.branch", project.draft_branch)
    try:
        frame = spark.sql(_read_only(sql))
        whole = frame.schema
    except ParseException as error:
        cause = explained(error).partition("== SQL")[0].strip()
        raise Failure(f"{cause}\n{_ONLY_READS}") from error
    except PySparkException as error:
        raise Failure(explained(error)) from error

    def rows() -> Iterator[list[Any]]:
        numbered = _numbered(whole)
        routes = [_route(field.dataType) for field in whole]
        sent = (
            route.send(functions.col(field.name).cast(field.dataType)).alias(field.name)
            for route, field in zip(routes, numbered, strict=True)
        )
        try:
            for row in frame.toDF(*numbered.names).select(*sent).toLocalIterator():
                yield [route.plain(value) for route, value in zip(routes, row, strict=True)]
        except PySparkException as error:
            raise Failure(explained(error)) from error

    return QueryResult(whole.names, rows())


def _read_only(sql: str) -> str:
    """The statement in a form in which Spark's grammar has nothing that writes.

    Only a query can stand in brackets, so Spark refuses anything else there before it runs any of it. EXPLAIN gets them
    too, since Spark calls a procedure in order to explain it.
    """
    tokens = tokens_of(sql)
    start = tokens[0][0] if tokens else 0
    if _ABOUT_TABLES.match(sql, start):
        return sql[start:]
    if explain := _EXPLAIN.match(sql, start):
        return explain[0] + _in_brackets(sql[explain.end() :])
    return _in_brackets(sql)


def _in_brackets(sql: str) -> str:
    """Without the semicolons and comments at its end."""
    end = max((end for start, end in tokens_of(sql) if sql[start:end] != ";"), default=0)
    return f"({sql[:end]}\n)"


def _numbered(kind: Any) -> Any:
    """The type with the fields of its structs named by their places, since names may repeat."""
    if isinstance(kind, types.StructType):
        return types.StructType([types.StructField(f"_{n}", _numbered(each.dataType)) for n, each in enumerate(kind)])
    if isinstance(kind, types.ArrayType):
        return types.ArrayType(_numbered(kind.elementType))
    if isinstance(kind, types.MapType):
        return types.MapType(_numbered(kind.keyType), _numbered(kind.valueType))
    return kind


@dataclass(frozen=True)
class _Route:
    """How the values of one type come from Spark.

    PySpark's own conversions go through this machine's zone, end at the years 1 and 9999, and fail on bytes that are
    not UTF-8 and on maps whose keys Python cannot hash. So Spark sends only numbers, ASCII, bytes, arrays and structs.
    """

    send: Callable[[Column], Column] = lambda column: column
    receive: Callable[[Any], Any] = lambda value: value

    def plain(self, value: Any) -> Any:
        return None if value is None else self.receive(value)


def _route(kind: types.DataType) -> _Route:
    match kind:
        case types.NullType() | types.BooleanType() | types.IntegralType() | types.DecimalType():
            return _Route()
        case types.DoubleType():
            return _Route(receive=_number)
        case types.FloatType():
            # Arrow spells it with the fewest digits that tell it from other floats of 32 bits.
            return _Route(receive=lambda value: _number(float(pa.scalar(value, pa.float32()).cast("string").as_py())))
        case types.StringType():
            return _Route(lambda column: column.cast("binary"), lambda value: value.decode(errors="surrogateescape"))
        case types.BinaryType():
            return _Route(receive=lambda value: value.hex())
        case types.TimestampType() | types.TimestampNTZType():
            return _Route(lambda column: functions.date_format(column, "yyyy-MM-dd HH:mm:ss.SSSSSS"))
        case types.VariantType():
            return _Route(functions.to_json)
        case types.ArrayType():
            return _of_array(_route(kind.elementType))
        case types.StructType():
            return _of_struct(distinct(kind.names), [_route(field.dataType) for field in kind])
        case types.MapType():
            return _of_map(_route(kind.keyType), _route(kind.valueType))
    return _Route(lambda column: column.cast("string"))


def _number(value: float) -> float | str:
    return value if isfinite(value) else str(value)


def _of_array(item: _Route) -> _Route:
    return _Route(lambda column: functions.transform(column, item.send), lambda items: list(map(item.plain, items)))


def _of_struct(names: list[str], fields: list[_Route]) -> _Route:
    def send(column: Column) -> Column:
        sent = (field.send(column[f"_{n}"]).alias(f"_{n}") for n, field in enumerate(fields))
        return functions.when(column.isNotNull(), functions.struct(*sent))

    return _Route(send, lambda row: {n: field.plain(each) for n, field, each in zip(names, fields, row, strict=True)})


def _of_map(key: _Route, value: _Route) -> _Route:
    """A key that is not a string becomes its JSON."""

    def send(entry: Column) -> Column:
        return functions.struct(key.send(entry["key"]).alias("key"), value.send(entry["value"]).alias("value"))

    return _Route(
        lambda column: functions.transform(functions.map_entries(column), send),
        lambda entries: {as_text(key.plain(name)): value.plain(item) for name, item in entries},
    )
