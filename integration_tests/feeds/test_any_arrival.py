"""However a history is cut into files, repeated, delayed or shuffled, the mart equals the source's table."""

import random
from dataclasses import dataclass

import pyarrow as pa
import pytest
from harness import in_any_order
from unit.feeds.reading import lines, parquet

ROUNDS = 3


@dataclass(frozen=True)
class Change:
    seq: int
    op: str
    id: int
    n: int | None
    doc: str | None
    old_id: int | None = None
    keeps_doc: bool = False

    @property
    def row(self):
        return {"id": self.id, "n": self.n, "doc": self.doc}


def history(chance, can_truncate, can_move):
    """Changes made to a table, and the table after them."""
    table = {id: (id, "loaded") for id in range(0, 12, 2)}
    changes = [Change(0, "L", id, *values) for id, values in table.items()]
    for seq in range(1, 70):
        id, other, luck = chance.randrange(16), chance.randrange(16), chance.random()
        values = (chance.choice([None, seq]), chance.choice([None, "", f'"{seq}",\n', f"é{seq}"]))
        if can_truncate and seq == 30 and luck < 0.5:
            table.clear()
            changes.append(Change(seq, "T", 0, None, None))
        elif id not in table:
            table[id] = values
            changes.append(Change(seq, "I", id, *values))
        elif luck < 0.25:
            del table[id]
            changes.append(Change(seq, "D", id, None, None))
        elif luck < 0.4 and can_move and other not in table:
            kept = table.pop(id)[1]
            table[other] = (values[0], kept) if luck < 0.35 else values
            changes.append(Change(seq, "U", other, *table[other], old_id=id, keeps_doc=luck < 0.35))
        else:
            table[id] = (values[0], table[id][1]) if luck < 0.7 else values
            changes.append(Change(seq, "U", id, *table[id], old_id=id, keeps_doc=luck < 0.7))
    return changes, in_any_order((id, *values) for id, values in table.items())


def as_csv(rows):
    def field(value):
        return "" if value is None else value if isinstance(value, int) else '"{}"'.format(value.replace('"', '""'))

    return "".join(",".join(str(field(value)) for value in row) + "\n" for row in rows)


def dms_csv(changes):
    if changes[0].op == "L":
        return as_csv(each.row.values() for each in changes)
    rows = ((each.op, each.id, each.n, "~" if each.keeps_doc else each.doc, each.old_id) for each in changes)
    return "Op,id,n,doc,BI_id\n" + as_csv(rows)


def columns_of(changes, **more):
    types = {"id": pa.int32(), "n": pa.int64(), "doc": pa.string()}
    return {name: pa.array([each.row[name] for each in changes], type) for name, type in types.items()} | more


def dms_parquet(changes):
    ops = {} if changes[0].op == "L" else {"Op": [each.op for each in changes]}
    return parquet(**columns_of(changes, seq=[f"{each.seq:035}" if each.seq else "" for each in changes], **ops))


def debezium(changes):
    def event(each):
        row = each.row | ({"doc": "__debezium_unavailable_value"} if each.keeps_doc else {})
        sides = {"T": {}, "D": {"before": row}}.get(each.op, {"before": {"id": each.old_id}, "after": row})
        op = {"L": "r", "I": "c"}.get(each.op, each.op.lower())
        return {"op": op, **sides, "source": {"connector": "postgresql", "lsn": 1 + each.seq * 37}}

    return lines(*map(event, changes))


def dms_json(changes):
    def message(each):
        operation = {"L": "load", "I": "insert", "U": "update", "D": "delete"}[each.op]
        position = f"mysql-bin.000004:{each.seq * 37}:0:{each.seq * 37 + 9}:17:mysql-bin.000004:4"
        metadata = {"operation": operation, "commit-timestamp": f"2029-01-02T03:04:{each.seq // 9:02}Z"}
        data = {name: value for name, value in each.row.items() if value is not None}
        return {"data": data, "before": {"id": each.old_id}, "metadata": metadata | {"stream-position": position}}

    return lines(*map(message, changes))


def plain_csv(changes):
    return "seq,gone,id,n,doc\n" + as_csv((each.seq, int(each.op == "D"), *each.row.values()) for each in changes)


def plain_json(changes):
    return lines(*({**each.row, "seq": each.seq, "gone": each.op == "D"} for each in changes))


def plain_parquet(changes):
    return parquet(**columns_of(changes, seq=[each.seq for each in changes], gone=[each.op == "D" for each in changes]))


COLUMNS = "--columns 'id int, n bigint, doc string"
PLAIN = f"{COLUMNS}, seq int' --order-by seq --option op_column=gone"
FORMATS = {
    "dms_csv": (dms_csv, f"{COLUMNS}' --option unchanged_value=~"),
    "dms_parquet": (dms_parquet, f"{COLUMNS}, seq string' --order-by seq"),
    "debezium": (debezium, f"{COLUMNS}'"),
    "dms_json": (dms_json, f"{COLUMNS}'"),
    "csv": (plain_csv, PLAIN),
    "json": (plain_json, PLAIN),
    "parquet": (plain_parquet, PLAIN),
}


def files_of(format, changes, chance):
    """Name and content of each file, in the order of arrival."""
    loads, rest = [each for each in changes if each.op == "L"], [each for each in changes if each.op != "L"]
    # Only the names and rows of DMS's CSV give its order, so it may only be sent again from some point on.
    if format == "dms_csv":
        back = chance.randrange(1, len(rest))
        rest = rest[:back] + rest[max(back - 10, 0) :]
    else:
        rest += chance.sample(rest, 20)
        chance.shuffle(rest)
    cuts = [0, *sorted(chance.sample(range(1, len(rest)), 7)), len(rest)]
    write = FORMATS[format][0]
    # By day, since a night's file that comes after the next hour's looks like the end of summer time, and is a doubt.
    files = [(f"20290102-1{n}0000000.{format[-3:]}", write(rest[cuts[n] : cuts[n + 1]])) for n in range(8)]
    files += [("LOAD00000001", write(loads)), *chance.sample(files, 2)]
    chance.shuffle(files)
    return files


@pytest.mark.long
@pytest.mark.parametrize("seed", range(9))
def test_mart_equals_source(project, seed):
    expected, arriving = {}, {}
    for format, (_, arguments) in FORMATS.items():
        chance = random.Random(f"{format} {seed}")
        changes, expected[format] = history(chance, format == "debezium", format in ("dms_csv", "debezium", "dms_json"))
        arriving[format] = files_of(format, changes, chance)
        project.add(f"from_{format}", f"--format {format} --key id {arguments}")

    for number in range(ROUNDS):
        for format, files in arriving.items():
            for name, content in files[number::ROUNDS]:
                project.write(f"landing/from_{format}/{name}", content)
        project.firn("ingest")
        project.dbt("build")

    assert {each: project.rows(f"select id, n, doc from {{marts}}.from_{each}") for each in FORMATS} == expected
