"""Reads a small CSV file that a person made for a command, such as a list of keys."""

import codecs
import csv
import io
import re
from pathlib import Path

from firn.core.errors import FirnError


def read_small_table(path: Path) -> tuple[list[str], list[list[str]]]:
    """The header and the rows. Empty lines, and a title above a header of several columns, are passed over."""
    data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        # A guess could turn a key into another one.
        raise FirnError(f"{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from None
    text = re.sub(r"\Asep=.\r?\n", "", text)
    separator = max(",;\t|", key=text.count)
    try:
        lines = list(
            enumerate(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True), 1)
        )
    except csv.Error as error:
        raise FirnError(f"{path} is not CSV ({error}). Save it as CSV in UTF-8.") from None
    rows = [(number, [field.strip() for field in row]) for number, row in lines if "".join(row).strip()]
    start = next((at for at, (_, row) in enumerate(rows) if sum(map(bool, row)) > 1), 0)
    if len(rows) < start + 2:
        raise FirnError(f"{path} has no rows. It needs a header that names its columns, then one line for each row.")

    header = rows[start][1]
    for number, row in rows[start + 1 :]:
        if len(row) != len(header):
            raise FirnError(f"{path}: line {number} has {len(row)} fields, and the header {len(header)}. Mend it.")
    named = [at for at, name in enumerate(header) if name]
    return [header[at] for at in named], [[row[at] for at in named] for _, row in rows[start + 1 :]]
