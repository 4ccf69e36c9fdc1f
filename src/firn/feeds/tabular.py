"""Reads a small CSV file that a person made for a command, such as a list of keys."""

import io
import re
from pathlib import Path

from firn.core.errors import FirnError


def read_small_table(path: Path) -> tuple[list[str], list[list[str]]]:
    """Read the header and the rows. Empty lines, and a title above a header of several columns, are passed over."""
    from firn.feeds.faults import Unreadable
    from firn.feeds.formats.decoding.delimited import DELIMITERS, CsvDialect, blocks, line_end_of
    from firn.feeds.formats.decoding.text import NotUnicode, encoding_hint, open_text
    from firn.feeds.records.chunks import RecordSource

    try:
        with open_text(RecordSource(path.name, lambda: io.BytesIO(path.read_bytes()))) as file:
            text = re.sub(r"\Asep=.\r?\n", "\n", file.read())
    except NotUnicode as error:
        raise FirnError(
            f"{path} is not Unicode text. {encoding_hint(error.sample)} Save it as CSV in UTF-8, or convert it with "
            "`iconv -f ENCODING -t utf-8`."
        ) from None
    except Unreadable as error:
        raise FirnError(f"{path}: {error}") from None
    dialect = CsvDialect(max(DELIMITERS, key=text.count), line_end_of(text), trims=True)
    rows = []
    for block in blocks(io.StringIO(text, newline=""), dialect):
        for number, _, fault in block.broken:
            raise FirnError(f"{path}: in line {number}, {fault.value}. Mend it.")
        lines = zip(block.lines, block.fields.to_pylist(), strict=True)
        rows += [(number, [(field or "").strip() for field in row]) for number, row in lines if any(row)]
    start = next((at for at, (_, row) in enumerate(rows) if sum(map(bool, row)) > 1), 0)
    if len(rows) < start + 2:
        raise FirnError(f"{path} has no rows. It needs a header that names its columns, then one line for each row.")

    header = rows[start][1]
    for number, row in rows[start + 1 :]:
        if len(row) != len(header):
            raise FirnError(f"{path}: line {number} has {len(row)} fields, and the header {len(header)}. Mend it.")
    named = [at for at, name in enumerate(header) if name]
    return [header[at] for at in named], [[row[at] for at in named] for _, row in rows[start + 1 :]]
