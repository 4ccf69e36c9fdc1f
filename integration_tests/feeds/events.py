"""Debezium events of a table with the columns id and v."""

NOON = 1862049600


def pg(op, lsn, second, row=None, before=None, tx=None, after_commit=None, table="t", snapshot=None):
    source = {"connector": "postgresql", "schema": "s", "table": table, "lsn": lsn, "ts_ms": (NOON + second) * 1000}
    source |= {"txId": tx, "snapshot": snapshot, "sequence": f'[{after_commit or "null"},"{lsn}"]'}
    return event(op, row, before, source)


def my(op, file, pos, second, row, server=1, gtid=None):
    source = {"connector": "mysql", "file": f"b.{file:06}", "pos": pos, "row": 0, "ts_ms": (NOON + second) * 1000}
    return event(op, row, None, source | {"server_id": server, "gtid": gtid})


def event(op, row, before, source):
    row, before = (each and dict(zip(("id", "v"), each, strict=True)) for each in (row, before))
    return {"op": op, "before": row if op == "d" else before, "after": None if op == "d" else row, "source": source}


def snapshot(lsn, second, tx, *rows, **more):
    return [pg("r", lsn, second, row, tx=tx, snapshot="true", **more) for row in rows]
