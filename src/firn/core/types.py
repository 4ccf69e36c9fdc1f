"""The one type system: Spark's types as values, and the two ways in which they are read from text.

`parse_type` reads what a user declares for a feed, and refuses what a log cannot hold. `spark_type` reads what Spark
describes, and takes anything. Spark's executors run this module, so it needs only the standard library.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from firn.core.errors import FirnError
from firn.core.sql import identifier

MAX_DEPTH = 64
MAX_PRECISION = 38


@dataclass(frozen=True)
class SqlType:
    """A Spark SQL type. `str` writes it as SQL, with quotes only round the field names that need them."""

    name: str
    """Such as `int`, `decimal` or `struct`. For a type that Firn has no rule for, all its text: `interval day`."""
    precision: int = 0
    scale: int = 0
    fields: tuple[Column, ...] = ()
    """A struct's fields, an array's element, or a map's key and value."""

    def __str__(self) -> str:
        return self._written(lambda name: name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else identifier(name))

    @property
    def sql(self) -> str:
        """The type as SQL, with every field name quoted."""
        return self._written(identifier)

    @property
    def described(self) -> str:
        """The type as Spark's `describe` writes it, with no field name quoted."""
        return self._written(str)

    @property
    def is_integer(self) -> bool:
        """Whether it is one of the four sizes of whole number."""
        return self.name in ("tinyint", "smallint", "int", "bigint")

    @property
    def is_exact_number(self) -> bool:
        """Whether it is an integer or a decimal."""
        return self.is_integer or self.name == "decimal"

    @property
    def is_floating(self) -> bool:
        """Whether it is a float or a double."""
        return self.name in ("float", "double")

    @property
    def is_number(self) -> bool:
        """Whether it is any kind of number."""
        return self.is_exact_number or self.is_floating

    @property
    def is_timestamp(self) -> bool:
        """Whether it is a timestamp, with or without a zone."""
        return self.name in ("timestamp", "timestamp_ntz")

    @property
    def has_ranges(self) -> bool:
        """Whether a value can bound a range: written as text and read again, it bounds the same rows."""
        return self.is_exact_number or self.is_timestamp or self in (STRING, DATE)

    @property
    def is_key(self) -> bool:
        """Whether it is a simple type whose equal values are the same value. Floats have -0.0 and many NaNs."""
        return self.has_ranges or self in (BOOLEAN, BINARY)

    @property
    def groups_exactly(self) -> bool:
        """Whether Spark can group by it, and then puts only identical values together. It takes -0.0 for 0.0."""
        return not self._holds(r"\b(map|float|double|collate|variant)\b")

    @property
    def athena_reads(self) -> bool:
        """Whether Athena can read an Iceberg column of this type."""
        return not self._holds(r"\b(void|variant|interval|geometry|geography)\b|\btime\(")

    @property
    def stored(self) -> SqlType:
        """The type that Iceberg stores it as. Iceberg has no short integers and no bounded strings."""
        name = re.sub(r"\b(tiny|small)int\b(?!:)", "int", re.sub(r"\b(var)?char\(\d+\)", "string", self.name))
        return replace(self, name=name, fields=tuple(Column(field.name, field.type.stored) for field in self.fields))

    @property
    def depth(self) -> int:
        """How many arrays, maps and structs lie round its deepest field."""
        return max((1 + field.type.depth for field in self.fields), default=0)

    @property
    def size(self) -> int:
        """The number of simple fields in it."""
        return sum(field.type.size for field in self.fields) or 1

    @property
    def element(self) -> SqlType | None:
        """The type of an array's elements, or None if it is not an array."""
        return self.fields[0].type if self.name == "array" else None

    def field(self, name: str) -> SqlType | None:
        """The type of a struct's field, whatever the case of its name, or None if there is no such field."""
        fields = self.fields if self.name == "struct" else ()
        return next((each.type for each in fields if each.name.strip().lower() == name.lower()), None)

    def widens_in_place(self, new: SqlType) -> bool:
        """Whether Iceberg can change a column from this type to `new` without rewriting a file."""
        if self.name == new.name == "decimal":
            return self.scale == new.scale and self.precision < new.precision
        return (self, new) in ((INT, BIGINT), (FLOAT, DOUBLE))

    def _parts(self) -> Iterator[SqlType]:
        yield self
        for field in self.fields:
            yield from field.type._parts()

    def _holds(self, pattern: str) -> bool:
        return any(re.search(pattern, part.name) for part in self._parts())

    def _written(self, quoted: Callable[[str], str]) -> str:
        if self.name == "decimal":
            return f"decimal({self.precision},{self.scale})"
        if self.name == "struct":
            return f"struct<{','.join(f'{quoted(each.name)}:{each.type._written(quoted)}' for each in self.fields)}>"
        parts = ",".join(each.type._written(quoted) for each in self.fields)
        return f"{self.name}<{parts}>" if parts else self.name


@dataclass(frozen=True)
class Column:
    """A name with its type: a table's column, or a struct's field."""

    name: str
    type: SqlType

    @property
    def sql(self) -> str:
        """The name, quoted for SQL."""
        return identifier(self.name)


TINYINT, SMALLINT, INT, BIGINT = SqlType("tinyint"), SqlType("smallint"), SqlType("int"), SqlType("bigint")
FLOAT, DOUBLE = SqlType("float"), SqlType("double")
BOOLEAN, STRING, BINARY = SqlType("boolean"), SqlType("string"), SqlType("binary")
DATE, TIMESTAMP, TIMESTAMP_NTZ = SqlType("date"), SqlType("timestamp"), SqlType("timestamp_ntz")
VOID = SqlType("void")
"""The type of a bare null, and of a column in which only nulls were seen."""


def decimal(precision: int, scale: int = 0) -> SqlType:
    """The decimal type with this many digits in all, of which `scale` follow the point."""
    return SqlType("decimal", precision, scale)


def array_of(element: SqlType) -> SqlType:
    """The type of an array of such elements."""
    return SqlType("array", fields=(Column("element", element),))


def map_of(key: SqlType, value: SqlType) -> SqlType:
    """The type of a map with such keys and values."""
    return SqlType("map", fields=(Column("key", key), Column("value", value)))


def storable(type: SqlType) -> SqlType:
    """The type with a string in place of each part that no table can have: a void, or a struct with no fields."""
    if type == VOID or (type.name == "struct" and not type.fields):
        return STRING
    return replace(type, fields=tuple(Column(field.name, storable(field.type)) for field in type.fields))


def parse_type(text: str) -> SqlType:
    """Read a feed's declared type, as Spark or a database spells it: `int8` gives bigint, and `varchar(9)` string."""
    parser = _DeclaredTypeParser(text)
    parsed = parser.type(0)
    parser.expect("")
    return parsed


def parse_columns(text: str) -> list[tuple[str, str]]:
    """Read the names and types in a list such as `id int, price decimal(8,2)`."""
    parser = _DeclaredTypeParser(text)
    columns = parser.fields(0)
    parser.expect("")
    return [(column.name, str(column.type)) for column in columns]


def spark_type(text: str) -> SqlType:
    """Read a type as Spark describes it, or as a cast names it. What cannot be taken apart is kept whole, as a name."""
    parser = _SparkTypeParser(text)
    try:
        parsed = parser.type(0)
        parser.expect("")
    except FirnError:
        return SqlType(text)
    return parsed


_TOKEN = re.compile(r"\s*(`(?:[^`]|``)+`|\w+|\S|)")
_DECLARED_SPELLINGS = {
    "boolean": "boolean bool",
    "int": "int integer smallint tinyint short byte int2 int4",
    "bigint": "bigint long int8",
    "float": "float real float4",
    "double": "double float8",
    "decimal": "decimal numeric dec",
    "string": "string text varchar char nvarchar uuid json jsonb",
    "binary": "binary bytea varbinary blob",
    "date": "date",
    "timestamp": "timestamp timestamptz timestamp_ltz",
    "timestamp_ntz": "timestamp_ntz datetime",
}
_DECLARED_NAMES = {spelling: name for name, spellings in _DECLARED_SPELLINGS.items() for spelling in spellings.split()}
_SPARK_NAMES = {
    **{name: name for name in (*_DECLARED_SPELLINGS, "tinyint", "smallint", "void")},
    **{"integer": "int", "long": "bigint", "short": "smallint", "byte": "tinyint", "real": "float"},
    "timestamp_ltz": "timestamp",
}


class _DeclaredTypeParser:
    """Reads a declared type from left to right, and raises FirnError at the first thing that it does not expect."""

    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0

    def type(self, depth: int) -> SqlType:
        if depth > MAX_DEPTH:
            raise FirnError(f"A type is nested more than {MAX_DEPTH} levels deep. Declare the deep part as a string.")
        if (word := self._peek().lower()) not in ("array", "map", "struct"):
            return self._simple()
        self._take()
        self.expect("<")
        if word == "struct":
            nested = SqlType(word, fields=() if self._peek() == ">" else self.fields(depth + 1))
        elif word == "array":
            nested = array_of(self.type(depth + 1))
        else:
            key = self.type(depth + 1)
            self.expect(",")
            nested = map_of(key, self.type(depth + 1))
        self.expect(">")
        return nested

    def fields(self, depth: int) -> tuple[Column, ...]:
        columns = [Column(self._field_name(), self.type(depth))]
        while self._skip(","):
            columns.append(Column(self._field_name(), self.type(depth)))
        return tuple(columns)

    def expect(self, token: str) -> None:
        if (found := self._take()) != token:
            raise self._error(repr(token) if token else "the end", found)

    def _field_name(self) -> str:
        if not re.match(r"`.|\w", name := self._take()):
            raise self._error("a column name", name)
        self._skip(":")
        return name[1:-1].replace("``", "`") if name[0] == "`" else name

    def _simple(self) -> SqlType:
        if (word := self._take().lower()) == "void":
            return VOID
        if word not in _DECLARED_NAMES:
            raise self._error(f"a type ({', '.join(_DECLARED_SPELLINGS)}, array<>, map<> or struct<>)", word)
        if word == "double":
            self._skip("precision")
        precision, scale = 10, 0
        if self._skip("("):
            precision, scale = self._number(), self._number() if self._skip(",") else 0
            self.expect(")")
        if _DECLARED_NAMES[word] != "decimal":
            return SqlType(_DECLARED_NAMES[word])
        if not scale <= precision <= MAX_PRECISION or precision < 1:
            raise FirnError(f"decimal({precision},{scale}) is not a type: it takes 1 to 38 digits, the scale included.")
        return decimal(precision, scale)

    def _number(self) -> int:
        if not (token := self._take()).isdecimal():
            raise self._error("a number", token)
        return int(token)

    def _peek(self) -> str:
        return found[1] if (found := _TOKEN.match(self._text, self._at)) else ""

    def _take(self, pattern: re.Pattern[str] = _TOKEN) -> str:
        if (found := pattern.match(self._text, self._at)) is None:
            raise self._error("a name", self._peek())
        self._at = found.end()
        return found[1]

    def _skip(self, token: str) -> bool:
        return self._peek().lower() == token and bool(self._take())

    def _error(self, expected: str, found: str) -> FirnError:
        return FirnError(f"Cannot read {self._text[:200]!r}: expected {expected}, found {found or 'the end'!r}.")


class _SparkTypeParser(_DeclaredTypeParser):
    """Also reads field names that lack their quotes, as in `struct<unit price:int>`, and any simple type."""

    def _field_name(self) -> str:
        if self._peek().startswith("`"):
            return super()._field_name()
        return self._take(re.compile(r"([^<>,:`]+):"))

    def _simple(self) -> SqlType:
        text = self._take(re.compile(r"\s*((?:\([^)]*\)|[^<>,(:])+)")).strip()
        if found := re.fullmatch(r"(?:decimal|numeric|dec)\s*(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?", text.lower()):
            return decimal(int(found[1] or 10), int(found[2] or 0))
        if re.fullmatch(r"(var)?char\s*\(\s*\d+\s*\)", text.lower()):
            return SqlType("".join(text.lower().split()))
        return SqlType(_SPARK_NAMES.get(text.lower(), text))
