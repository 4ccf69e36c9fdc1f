"""Reads whom the user asks to erase."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firn.core.errors import FirnError
from firn.feeds.tabular import read_small_table

SubjectValues = Sequence[Sequence[Any]]
"""For each subject, its values in some columns."""


@dataclass(frozen=True)
class ErasureRequest:
    """The arguments of `firn erase`."""

    feed: str
    columns: tuple[str, ...]
    subjects: SubjectValues
    excepted: tuple[str, ...] = ()
    """The tables that the user answers for. They are neither cleaned nor scanned."""


def read_subjects(pairs: Sequence[str], file: Path | None) -> tuple[tuple[str, ...], SubjectValues]:
    """The columns and values of `--key k=v ...`, or of a CSV file whose header names the columns."""
    if bool(pairs) == (file is not None):
        raise FirnError("Say whom to erase, with either --key COLUMN=VALUE or --keys-file FILE.")
    if file is None:
        if not all("=" in pair for pair in pairs):
            raise FirnError("Write each --key as COLUMN=VALUE.")
        columns, values = zip(*(pair.split("=", 1) for pair in pairs), strict=True)
        if len(set(columns)) < len(columns):
            raise FirnError("--key names one subject, with each column once. For several, use --keys-file.")
        return columns, [values]

    header, subjects = read_small_table(file)
    return tuple(header), subjects
