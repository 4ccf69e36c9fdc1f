"""Finds the tables that `firn add` is to declare, and what an information_schema export says of them."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from firn.core.errors import FirnError
from firn.ingest.feed import column_name, locate
from firn.ingest.transports import store_at
from firn.project.context import Project
from firn.tabular import read_small_table

EXPORT_COLUMNS = ("table_name", "column_name", "data_type")
# A source's type, as a pattern, and the type that holds what DMS writes for it. All others are strings.
SOURCE_TYPES = {
    r"bigint unsigned": "decimal(20,0)",
    r"bigint|int8|bigserial|(int|integer) unsigned": "bigint",
    r"(tiny|small|medium)?int( unsigned)?|integer|int[24]|(small)?serial|year": "int",
    r"real|float[48]?|double( precision)?|binary_(float|double)": "double",
    r"bool(ean)?|bit": "boolean",
    r"date": "date",
    r"timestamp.*|(small)?datetime2?|datetimeoffset": "timestamp",
}
DATA_FILE = re.compile(r"(?i)\.(csv|parquet|json|jsonl)(\.gz)?$")
# Folders that DMS makes inside a table's own: dates, and the segments of a parallel load.
INNER_FOLDER = re.compile(r"[\d_-]+")


@dataclass(frozen=True)
class Table:
    name: str
    meta: dict[str, Any]
    columns: list[tuple[str, str]]


@dataclass(frozen=True)
class Found:
    tables: list[Table]
    skipped: list[str]


def discover(project: Project, name: str | None, meta: dict[str, Any], export: Path | None) -> Found:
    """The named table, or with no name each table under the path that is not declared yet."""
    described = _read_export(export) if export else None
    folders = {name: PurePosixPath()} if name else _table_folders(project, meta["path"])
    tables, skipped = [], []
    for table, folder in folders.items():
        if name is None and any(project.root.glob(f"*/**/src_{table}.yml")):
            skipped.append(f"{table} is declared already.")
            continue
        path = meta["path"] if name else f"{meta['path'].rstrip('/')}/{folder}"
        rows = _rows_of(described, table, PurePosixPath(path), export) if described is not None else []
        key = [column_name(row["column_name"]) for row in rows if _is_key(row)]
        columns = [(column_name(row["column_name"]), _lake_type(row)) for row in rows]
        tables.append(Table(table, {**({"key": key} if key else {}), **meta, "path": path}, columns))
    return Found(tables, skipped)


def _table_folders(project: Project, path: str) -> dict[str, PurePosixPath]:
    """DMS writes <schema>/<table>/. A table's folder is the shallowest one that holds data, dates apart."""
    folders = set()
    for entry in store_at(locate(path, project.root)).entries():
        parts = list(PurePosixPath(entry.name).parent.parts)
        while parts and INNER_FOLDER.fullmatch(parts[-1]):
            parts.pop()
        if parts and DATA_FILE.search(entry.name) and not any(part.startswith(("awsdms_", "_", ".")) for part in parts):
            folders.add(PurePosixPath(*parts[:2]))
    tables = sorted(folder for folder in folders if folder.parent not in folders)
    if not tables:
        raise FirnError(f"{path} has no folders with data files. Give the prefix above the tables' folders.")
    names = [column_name(folder.name) for folder in tables]
    return {
        name if names.count(name) == 1 else column_name(str(folder)): folder
        for name, folder in zip(names, tables, strict=True)
    }


def _read_export(export: Path) -> list[dict[str, str]]:
    header, rows = read_small_table(export)
    names = [column_name(name) for name in header]
    if not set(EXPORT_COLUMNS) <= set(names):
        raise FirnError(f"{export} needs a header with {', '.join(EXPORT_COLUMNS)}. See docs/commands.md.")
    return [dict(zip(names, row, strict=True)) for row in rows]


def _rows_of(described: list[dict[str, str]], name: str, folder: PurePosixPath, export: Path | None) -> list[Any]:
    rows = [row for row in described if row["table_name"].lower() == folder.name.lower()]
    rows = rows or [row for row in described if row["table_name"].lower() == name]
    if len({row.get("table_schema") for row in rows}) > 1:
        rows = [row for row in rows if row["table_schema"].lower() == folder.parent.name.lower()]
    if not rows:
        raise FirnError(f"{export} has no columns for {name} ({folder}). Export that table too, or add it by name.")
    return sorted(rows, key=lambda row: _number(row.get("ordinal_position")) or 0)


def _is_key(row: dict[str, str]) -> bool:
    marks = (row.get(column, "").lower() for column in ("is_key", "column_key", "constraint_type"))
    return any(mark in ("t", "true", "1", "yes", "y", "pri", "primary key") for mark in marks)


def _number(text: str | None) -> int | None:
    return int(float(text)) if text and re.fullmatch(r"\d+(\.0*)?", text) else None


def _lake_type(row: dict[str, str]) -> str:
    kind = re.sub(r"\(.*?\)", "", row["data_type"].lower())
    kind += " unsigned" if "unsigned" in row.get("column_type", "").lower() else ""
    if re.match(r"numeric|decimal|number|(small)?money", kind):
        precision, scale = _number(row.get("numeric_precision")), _number(row.get("numeric_scale"))
        # No decimal holds every value of a number that has no declared size.
        return f"decimal({precision},{scale or 0})" if precision and precision <= 38 else "string"
    return next((lake for pattern, lake in SOURCE_TYPES.items() if re.fullmatch(pattern, kind)), "string")
