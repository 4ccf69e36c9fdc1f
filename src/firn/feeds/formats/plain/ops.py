"""What the plain formats share: an optional field that tells deletes from upserts."""

from typing import Any

from firn.feeds.feed import fold
from firn.feeds.records.chunks import Pieces, RecordChunk
from firn.feeds.records.spec import ReadSpec

_OPS = {
    **dict.fromkeys(("d", "delete", "deleted", "remove", "true", "1", "yes", "y"), "D"),
    **dict.fromkeys(("u", "update", "updated", "upsert"), "U"),
    **dict.fromkeys(("i", "c", "r", "insert", "inserted", "create", "false", "0", "no", "n", ""), "I"),
}


def with_op_column(pieces: Pieces, spec: ReadSpec) -> Pieces:
    """Take each chunk's operations from the field that the option `op_column` names."""
    wanted = spec.options.op_column
    for piece in pieces:
        if wanted and isinstance(piece, RecordChunk):
            piece.types = {name: type for name, type in piece.types.items() if fold(name) != fold(wanted)}
            for name in [name for name in piece.values if fold(name) == fold(wanted)]:
                values = piece.values[name] if spec.column_for(name) else piece.values.pop(name)
                piece.ops = [op_of(value) for value in (values if isinstance(values, list) else values.to_pylist())]
        yield piece


def op_of(value: Any) -> str:
    """The operation that a value such as `delete` or `true` means. An unknown word gives text that is no operation."""
    word = "" if value is None else str(value).strip().lower()
    return _OPS.get(word) or ascii(word[:40].replace("truncate", "TRUNCATE"))[1:-1]
