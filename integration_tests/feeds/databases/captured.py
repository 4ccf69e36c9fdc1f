"""A capture from PostgreSQL and MariaDB, in two halves, and what those databases held at its end."""

import csv
import gzip
import json
from collections import defaultdict
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

CAPTURE = Path(__file__).with_name("capture")
# All but what Debezium itself loses (see the capture's README) and columns that the source renamed or dropped.
COMPARED = {
    "customers": "id uid first_name email tags prefs is_vip",
    "products": "id sku name price dims thumb description",
    "orders": "id customer_id status ordered_at local_at total ip channel",
    "order_lines": "order_id line_no product_id qty unit_price",
    "payments": "id order_id amount paid_on currency",
    "audit_log": "at who what",
    "events": "id day kind",
    "carts": "id customer_id note",
    "docs": "id n body blob j words nums uids bigs",
    "seats": "id who",
}
JSON_COLUMNS = ("prefs", "j")


def lines(name):
    return gzip.decompress((CAPTURE / name).read_bytes()).decode().splitlines()


def land(write, half):
    for topic in (*(f"shop.public.{table}" for table in COMPARED), "shop.transaction", "shopmy.m.items"):
        partitions = defaultdict(list)
        for value, about in zip(lines(f"{topic}.jsonl.gz"), lines(f"{topic}.keys.jsonl.gz"), strict=True):
            partitions[json.loads(about)["partition"]].append((json.dumps(json.loads(about)["key"]), value))
        for partition, records in partitions.items():
            middle = (len(records) + 1) // 2
            if part := records[middle:] if half else records[:middle]:
                write(topic, partition, part)


def as_postgresql_prints(column, value):
    """The value in the form of `row_to_json`."""
    if value is not None and column in JSON_COLUMNS:
        return json.loads(value)
    if isinstance(value, datetime):
        moment = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        text = moment.isoformat(timespec="microseconds").rstrip("0").rstrip(".")
        return text if column == "local_at" else f"{text}+00:00"
    if isinstance(value, date | time):
        return value.isoformat()
    return f"\\x{value.hex()}" if isinstance(value, bytes) else float(value) if isinstance(value, Decimal) else value


def publish(project):
    """One doubt is warranted: MariaDB gave the old items a new column's default, and no event says so."""
    ran = project.firn("run --format json", code=1)
    feeds = json.loads(ran.stdout)["feeds"]
    assert [(feed["feed"], doubt["kind"]) for feed in feeds for doubt in feed["doubts"]] == [("items", "added_default")]
    project.firn("accept items")
    project.firn("run")
    return ran.output


def check_marts(project):
    def rows(table, columns):
        return project.sql(f"select {', '.join(columns)} from {{marts}}.{table}").toArrow().to_pylist()

    source = json.loads("".join(lines("postgres_final.json.gz")))
    for table, listed in COMPARED.items():
        columns = listed.split()
        ours = [[as_postgresql_prints(*item) for item in row.items()] for row in rows(table, columns)]
        theirs = [[row[column] for column in columns] for row in source[table]]
        assert sorted(ours, key=repr) == sorted(theirs, key=repr), table

    items = csv.DictReader((CAPTURE / "mariadb_final.tsv").read_text().splitlines(), delimiter="\t")
    columns = ["id", "name", "price", "ok", "e", "s", "y", "t", "d", "j"]
    ours = [["NULL" if value is None else str(value) for value in row.values()] for row in rows("items", columns)]
    assert sorted(ours) == [[item[column] for column in columns] for item in items]
