"""Column types: read from a declaration, written as Spark SQL, and compared."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass, replace

from firn.core.errors import FirnError
from firn.core.sql import identifier

MAX_DEPTH = 64
MAX_PRECISION = 38

_SPELLINGS = {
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
_SCALARS = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_TOKEN = re.compile(r"`(?:[^`]|``)+`|\w+|\S")


@dataclass(frozen=True)
class Type:
    name: str
    precision: int = 0
    scale: int = 0
    fields: tuple[Column, ...] = ()
    """A struct's fields, an array's element, or a map's key and value."""

    def __str__(self) -> str:
        if self.name == "decimal":
            return f"decimal({self.precision},{self.scale})"
        if self.name == "struct":
            return f"struct<{','.join(f'{_plain(field.name)}:{field.type}' for field in self.fields)}>"
        return f"{self.name}<{','.join(str(field.type) for field in self.fields)}>" if self.fields else self.name

    @property
    def is_exact_number(self) -> bool:
        return self.name in ("int", "bigint", "decimal")

    @property
    def is_number(self) -> bool:
        return self.is_exact_number or self.name in ("float", "double")

    @property
    def is_timestamp(self) -> bool:
        return self.name in ("timestamp", "timestamp_ntz")

    @property
    def depth(self) -> int:
        return max((1 + field.type.depth for field in self.fields), default=0)

    @property
    def size(self) -> int:
        """The number of simple fields in it."""
        return sum(field.type.size for field in self.fields) or 1


@dataclass(frozen=True)
class Column:
    name: str
    type: Type

    @property
    def sql(self) -> str:
        return identifier(self.name)


BOOLEAN, INT, BIGINT, FLOAT, DOUBLE = Type("boolean"), Type("int"), Type("bigint"), Type("float"), Type("double")
STRING, BINARY, DATE, TIMESTAMP = Type("string"), Type("binary"), Type("date"), Type("timestamp")
UNKNOWN = Type("void")
"""The type of a column in which only nulls were seen."""


def array_of(element: Type) -> Type:
    return Type("array", fields=(Column("element", element),))


def map_of(key: Type, value: Type) -> Type:
    return Type("map", fields=(Column("key", key), Column("value", value)))


def parse_type(text: str) -> Type:
    parser = _Parser(text)
    parsed = parser.type(0)
    parser.expect("")
    return parsed


def parse_columns(text: str) -> list[tuple[str, str]]:
    """The names and types in a list such as `id int, price decimal(8,2)`."""
    parser = _Parser(text)
    columns = parser.fields(0)
    parser.expect("")
    return [(column.name, str(column.type)) for column in columns]


def widens_in_place(old: Type, new: Type) -> bool:
    """Whether Iceberg can make this change without rewriting a file."""
    if old.name == new.name == "decimal":
        return old.scale == new.scale and old.precision < new.precision
    return (old, new) in ((INT, BIGINT), (FLOAT, DOUBLE))


def unify(one: Type, other: Type) -> Type:
    """The narrowest type that holds the values of both."""
    if one == other or UNKNOWN in (one, other):
        return other if one == UNKNOWN else one
    names = {one.name, other.name}
    if names == {"int", "bigint"}:
        return BIGINT
    if one.is_exact_number and other.is_exact_number:
        scale = max(one.scale, other.scale)
        whole = max({"int": 10, "bigint": 19}.get(each.name, each.precision - each.scale) for each in (one, other))
        return Type("decimal", whole + scale, scale) if whole + scale <= MAX_PRECISION else STRING
    if one.is_number and other.is_number and "decimal" not in names:
        return DOUBLE
    if names <= {"date", "timestamp", "timestamp_ntz"}:
        return TIMESTAMP
    if len(names) == 1 and one.fields:
        merged = {field.name: field.type for field in one.fields}
        for field in other.fields:
            merged[field.name] = unify(merged.get(field.name, UNKNOWN), field.type)
        return Type(one.name, fields=tuple(Column(name, each) for name, each in merged.items()))
    return STRING


def grown(declared: Type, seen: Type) -> Type:
    """The declared type, with the struct fields that only the other has."""
    if declared.name != seen.name or not declared.fields:
        return declared
    others = {field.name.lower(): field for field in seen.fields}
    fields = [Column(f.name, grown(f.type, others.pop(f.name.lower(), f).type)) for f in declared.fields]
    added = [Column(field.name, for_undeclared(field.type)) for field in others.values()]
    return Type(declared.name, fields=(*fields, *added))


def settled(seen: Type) -> Type:
    """A type that a table can have: what is still unknown becomes a string."""
    if seen == UNKNOWN or (seen.name == "struct" and not seen.fields):
        return STRING
    fields = tuple(Column(field.name, settled(field.type)) for field in seen.fields)
    return Type(seen.name, seen.precision, seen.scale, fields)


def field_name(key: str, known: Container[str] = ()) -> str:
    """The name of an object's key as a struct's field. Spark's Thrift server cannot describe one such as `og:type`."""
    return key.lower() if key.lower() in known else re.sub(r"\W+", "_", key.lower())


def plainly_named(seen: Type, present: Type = UNKNOWN) -> Type:
    """With `field_name` for each struct field that the present type lacks."""
    known = {field.name.lower(): field.type for field in present.fields}
    names = [field_name(field.name, known) for field in seen.fields]
    if len(set(names)) < len(names):
        return STRING
    parts = (plainly_named(f.type, known.get(name, UNKNOWN)) for name, f in zip(names, seen.fields, strict=True))
    return replace(seen, fields=tuple(map(Column, names, parts)))


def widened(old: Type, announced: Type) -> Type:
    """The type that holds the values of both, where no value changes on the way to it; else the old one."""
    if old.is_exact_number and announced.is_exact_number:
        return wider if (wider := unify(old, announced)).is_exact_number else old
    is_lossless = (old, announced) == (FLOAT, DOUBLE) or (old == DATE and announced.is_timestamp)
    return announced if is_lossless else old


def for_undeclared(seen: Type) -> Type:
    """A value too deep or too varied to make a useful column, such as an object keyed by ids, is kept as JSON."""
    return STRING if seen.depth > 16 or seen.size > 256 else settled(seen)


def _plain(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) else identifier(name)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens: list[str] = ["", *reversed(_TOKEN.findall(text))]

    def fields(self, depth: int) -> tuple[Column, ...]:
        columns = []
        while True:
            name = self._take()
            if not re.match(r"`.|\w", name):
                raise self._error("a column name", name)
            self._skip(":")
            columns.append(Column(name[1:-1].replace("``", "`") if name[0] == "`" else name, self.type(depth)))
            if not self._skip(","):
                return tuple(columns)

    def type(self, depth: int) -> Type:
        if depth > MAX_DEPTH:
            raise FirnError(f"A type is nested more than {MAX_DEPTH} levels deep. Declare the deep part as a string.")
        word = self._take().lower()
        if word in ("array", "map", "struct"):
            return self._nested(word, depth + 1)
        if word == "void":
            return UNKNOWN
        if word not in _SCALARS:
            raise self._error(f"a type ({', '.join(_SPELLINGS)}, array<>, map<> or struct<>)", word)
        if word == "double":
            self._skip("precision")
        sizes = []
        if self._skip("("):
            sizes.append(self._number())
            if self._skip(","):
                sizes.append(self._number())
            self.expect(")")
        if _SCALARS[word] != "decimal":
            return Type(_SCALARS[word])
        precision, scale = (*sizes, 0)[:2] if sizes else (10, 0)
        if not scale <= precision <= MAX_PRECISION or precision < 1:
            raise FirnError(f"decimal({precision},{scale}) is not a type: it takes 1 to 38 digits, the scale included.")
        return Type("decimal", precision, scale)

    def expect(self, token: str) -> None:
        if (found := self._take()) != token:
            raise self._error(repr(token) if token else "the end", found)

    def _nested(self, word: str, depth: int) -> Type:
        self.expect("<")
        if word == "struct":
            nested = Type(word, fields=() if self._tokens[-1] == ">" else self.fields(depth))
        elif word == "array":
            nested = array_of(self.type(depth))
        else:
            key = self.type(depth)
            self.expect(",")
            nested = map_of(key, self.type(depth))
        self.expect(">")
        return nested

    def _number(self) -> int:
        if not (token := self._take()).isdecimal():
            raise self._error("a number", token)
        return int(token)

    def _take(self) -> str:
        return self._tokens.pop() if len(self._tokens) > 1 else ""

    def _skip(self, token: str) -> bool:
        return self._tokens[-1].lower() == token and bool(self._tokens.pop())

    def _error(self, expected: str, found: str) -> FirnError:
        return FirnError(f"Cannot read {self._text[:200]!r}: expected {expected}, found {found or 'the end'!r}.")
