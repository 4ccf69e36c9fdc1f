"""Whatever is done to some records of a file, each record ends in the table or among the rejected."""

import json
import random

import pytest
from unit.feeds.reading import parquet, read

from firn.feeds.formats.decoding import delimited, json_items

SEEDS = [*range(4), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(4, 200))]
COLUMNS = "id int, n int, v string"
DEBRIS = [*(bytes([byte]) for byte in b'",;:{}[]\\\0\t x-.9'), b"\xff", b"\xc3", b'""', b"null", b"1e999", "€".encode()]


def as_csv(row):
    return '{id},{n},"{v}"'.format(**{**row, "v": row["v"].replace('"', '""')})


WRITERS = {
    "dms_csv": lambda row: f"U,{as_csv(row)}",
    "csv": as_csv,
    "json": json.dumps,
    "debezium": lambda row: json.dumps({"op": "u", "after": row, "source": {"lsn": row["id"], "ts_ms": 5}}),
    "dms_json": lambda row: json.dumps(
        {"data": row, "metadata": {"operation": "update", "timestamp": "2029-01-02T03:04:05Z"}}
    ),
}


def damaged(line, chance):
    at = chance.randrange(1, len(line))
    return chance.choice(
        [
            line[:at].rstrip(b": "),
            line[:at] + line[at + 1 :],
            line[:at] + chance.choice(DEBRIS) + line[at:],
            chance.choice(DEBRIS) + line,
        ]
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("format", WRITERS)
def test_every_line_is_accounted_for(monkeypatch, format, seed):
    chance = random.Random(f"{format} {seed}")
    monkeypatch.setattr(delimited, "BLOCK_CHARS", chance.choice([500, 1 << 20]))
    monkeypatch.setattr(json_items, "BLOCK_CHARS", chance.choice([100, 1 << 20]))
    text, intact = [b"id,n,v"] if format == "csv" else [], {}
    for number in range(1, 301):
        row = {"id": number, "n": chance.randrange(999), "v": chance.choice(["a", "b,c", 'say "hi"', "é\\", "x}{"])}
        line = WRITERS[format](row).encode()
        if number % 2 == 0 and number < 300 and chance.random() < 0.5:
            text.append(damaged(line, chance))
        else:
            text.append(line)
            intact[len(text)] = tuple(row.values())

    found = read(format, b"\n".join(text) + b"\n", COLUMNS, encoding="utf-8")

    landed = {record["_row"]: row[:3] for record, row in zip(found.changes, found.rows, strict=True)}
    rejected = [line for line, _, _ in found.rejects]
    assert {line: landed.get(line) for line in intact} == intact
    assert len(landed) == len(found.changes)
    assert {*landed, *rejected} == set(range(1 + (format == "csv"), len(text) + 1))
    if format.endswith("csv"):  # A line of JSON can break into two values.
        assert len(landed) + len(rejected) == 300
    assert len(rejected) > 20


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("format", ["parquet", "dms_parquet"])
def test_parquet_rows_add_up_or_the_file_is_refused(format, seed):
    chance = random.Random(seed)
    ids = [chance.choice([number, number, None, 2**40]) for number in range(50)]
    counts = [chance.choice(["7", "7", None, "seven", "7.5"]) for _ in ids]
    content = parquet(id=ids, n=counts, v=["a"] * 50)
    good = [(id, n and 7, "a") for id, n in zip(ids, counts, strict=True) if id in range(50) and n in ("7", None)]

    found = read(format, content, COLUMNS)
    assert (found.rows, len(found.rejects)) == (good, 50 - len(good))

    for _ in range(20):
        at = chance.randrange(len(content))
        found = read(format, chance.choice([content[:at] + b"P", content[:at] + b"\xff" + content[at + 1 :]]), COLUMNS)
        assert found.fault or len(found.changes) + len(found.rejects) == 50
