"""What a CSV export of the source's information_schema says of its tables."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from firn.core.errors import FirnError
from firn.core.names import is_among
from firn.feeds.feed import column_name
from firn.feeds.tabular import read_small_table

NEEDED = ("table_name", "column_name", "data_type")
# A source's type, as a pattern, and the type that holds its values.
LAKE_TYPES = {
    r"bigint unsigned": "decimal(20,0)",
    r"bigint|int8|bigserial|(int|integer) unsigned": "bigint",
    r"(tiny|small|medium)?int( unsigned)?|integer|int[24]|(small)?serial|year": "int",
    r"(real|float[48]?|double( precision)?)( unsigned)?|binary_(float|double)": "double",
    r"bool(ean)?": "boolean",
    r"date": "date",
    r"timestamp.*|(small)?datetime2?|datetimeoffset": "timestamp",
    r"bytea|(var)?binary|(tiny|medium|long)?blob|(long )?raw|image": "binary",
    r"n?(var|bp)?char(acter)?2?( varying)?|(tiny|medium|long|n|ci)?text|n?clob|uuid|jsonb?|enum|set": "string",
}


@dataclass(frozen=True)
class ExportedColumn:
    """One column of a source table, as the export describes it. Sizes are None where it does not give them."""

    name: str
    kind: str
    """The source's type, or an array's elements', in lower case and without its size."""
    is_array: bool
    is_key: bool
    size: int | None
    scale: int | None

    @property
    def lake_type(self) -> str | None:
        """The type of one value, or None where the format decides."""
        if self.is_exact_number:
            # No decimal holds every value of a number that has no declared size.
            return f"decimal({self.size},{self.scale or 0})" if self.size and self.size <= 38 else "string"
        return next((lake for pattern, lake in LAKE_TYPES.items() if re.fullmatch(pattern, self.kind)), None)

    @property
    def is_exact_number(self) -> bool:
        """Whether the source's type is a decimal or money."""
        return re.match(r"numeric|decimal|number|(small)?money", self.kind) is not None


class SchemaExport:
    """A CSV export of `information_schema.columns`, by table."""

    def __init__(self, path: Path) -> None:
        header, rows = read_small_table(path)
        names = [column_name(name) for name in header]
        if not set(NEEDED) <= set(names):
            raise FirnError(f"{path} needs a header with {', '.join(NEEDED)}. See docs/feeds.md.")
        self.path = path
        self._tables: dict[tuple[str, str], list[dict[str, str]]] = {}
        for row in (dict(zip(names, row, strict=True)) for row in rows):
            self._tables.setdefault((_plain(row.get("table_schema", "")), _plain(row["table_name"])), []).append(row)

    def columns(self, parts: Sequence[str], name: str, wanted: Sequence[str] = ()) -> list[ExportedColumn]:
        """One table's columns, in their order.

        It is the table that the option `table` names (`wanted`), or else the last `parts` of a path, or else the feed's
        `name`.
        """
        schema, table = map(_plain, ("", "", *parts)[-2:])
        # The export has no database to match the front of `db.schema.table`.
        found = [each for each in self._tables if is_among(each, (".".join(w.split(".")[-2:]) for w in wanted))]
        if not found:
            found = [each for each in self._tables if each[1] == table]
            found = found or [each for each in self._tables if each[1] == name]
            found = [each for each in found if len(found) == 1 or each[0] == schema]
        if not found:
            raise FirnError(
                f"{self.path} has no columns for {name} ({'.'.join(filter(None, (schema, table)))}). "
                "Export that table too, or name it with --option table=SCHEMA.TABLE."
            )
        rows = sorted(self._tables[min(found)], key=lambda row: _number(row.get("ordinal_position")) or 0)
        return [_described(row) for row in rows]


def _described(row: dict[str, str]) -> ExportedColumn:
    kind, full = row["data_type"].lower(), row.get("column_type", "").lower()
    is_array = kind == "array" or kind.endswith("[]")
    if kind == "array":
        kind = full or row.get("udt_name", "").lower().removeprefix("_")
    written = re.search(r"\((\d+)(?:, ?(\d+))?\)", f"{kind} {full}")
    sizes = [
        *map(row.get, ("datetime_precision", "numeric_precision", "character_maximum_length")),
        written and written[1],
    ]
    marks = {row.get(column, "").lower() for column in ("is_key", "column_key", "constraint_type")}
    return ExportedColumn(
        name=column_name(row["column_name"]),
        kind=re.sub(r"\(.*?\)|\[]", "", kind) + (" unsigned" if "unsigned" in full and "unsigned" not in kind else ""),
        is_array=is_array,
        is_key=not marks.isdisjoint(("t", "true", "1", "yes", "y", "pri", "primary key")),
        size=next((size for size in map(_number, sizes) if size is not None), None),
        scale=_number(row.get("numeric_scale")) or _number(written and written[2]),
    )


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower()


def _number(text: str | None) -> int | None:
    return int(float(text)) if text and re.fullmatch(r"\d+(\.0*)?", text) else None
