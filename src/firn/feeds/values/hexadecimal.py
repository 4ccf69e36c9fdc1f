"""Many whole numbers as hexadecimal text, which Arrow cannot write."""

import struct
from binascii import hexlify

import pyarrow as pa
import pyarrow.compute as pc


def in_hex(numbers: pa.Array, least_digits: int) -> pa.Array:
    """Write each number in lower-case hexadecimal, with zeros in front up to `least_digits`."""
    padded = pa.py_buffer(hexlify(struct.pack(f">{len(numbers)}q", *numbers.to_pylist())))
    texts = pa.Array.from_buffers(pa.binary(16), len(numbers), [None, padded]).cast(pa.string())
    return pc.ascii_lpad(pc.ascii_ltrim(texts, "0"), least_digits, "0")
