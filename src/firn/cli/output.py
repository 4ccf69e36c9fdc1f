"""Prints rows as a table, CSV or JSON."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import click

TABLE_ROWS = 1000

format_option = click.option(
    "--format", "output_format", type=click.Choice(["table", "csv", "json"]), default="table", show_default=True
)


def say(line: str) -> None:
    """Unlike click.echo, this lets a progress bar make room for the line."""
    print(line, flush=True)


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]], output_format: str = "table") -> None:
    {"table": _print_table, "csv": _print_csv, "json": _print_json}[output_format](columns, rows)


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else str(value)


def _print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from tabulate import tabulate

    def cell(value: Any) -> str:
        # Control characters in data must not drive the terminal.
        text = "null" if value is None else _text(value)
        return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)

    shown = [[cell(value) for value in row] for row in islice(rows, TABLE_ROWS + 1)]
    click.echo(tabulate(shown[:TABLE_ROWS], columns, disable_numparse=True))
    if len(shown) > TABLE_ROWS:
        click.echo(f"These are the first {TABLE_ROWS} rows. Use --format csv or json for all of them.", err=True)


def _print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # As Firn reads CSV: null is an empty field, and the empty string is "". Python 3.11's csv cannot tell them apart.
    def field(value: Any) -> str:
        if value is None:
            return ""
        text = _text(value)
        return '"' + text.replace('"', '""') + '"' if not text or set(text) & set(',"\r\n') else text

    click.echo(",".join(map(field, columns)))
    for row in rows:
        click.echo(",".join(map(field, row)))


def _print_json(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    keys = [name if name not in columns[:at] else f"{name}_{at + 1}" for at, name in enumerate(columns)]
    opening = "["
    for row in rows:
        click.echo(opening + json.dumps(dict(zip(keys, row, strict=True)), ensure_ascii=False), nl=False)
        opening = ",\n "
    click.echo("[]" if opening == "[" else "]")
