"""What the databases do while Debezium listens. `record` runs it, and keeps the messages and the true tables."""

import csv
import io
import random
import re
import time
from dataclasses import dataclass
from pathlib import Path

from feeds.databases.connectors import Connector, debezium
from feeds.databases.databases import mariadb, postgresql
from feeds.databases.kinds import KINDS
from harness import REPOSITORY

COMMON = ("kinds", "accounts", "carts", "visits", "people", "signals")
MAIN = [
    Connector(
        "pg",
        "postgresql",
        (*COMMON, "seats", "docs", "events"),
        time="adaptive",
        settings={"signal.data.collection": "public.signals"},
    ),
    Connector("my", "mariadb", COMMON, settings={"signal.data.collection": "shop.signals"}),
]
# Each partition's changes go by its own name, into one topic.
BY_PARTITION = Connector(
    "parts",
    "postgresql",
    ("readings_.*",),
    settings={
        "publication.name": "by_partition",
        "transforms": "route",
        "transforms.route.type": "io.debezium.transforms.ByLogicalTableRouter",
        "transforms.route.topic.regex": "(.*readings)_.*",
        "transforms.route.topic.replacement": "$1",
    },
)
# Loses its slot and its offsets, and so takes a second whole snapshot.
AFRESH = Connector("afresh", "postgresql", ("stock",))
MODES = [
    Connector("pg_hex", "postgresql", ("kinds",), "string", "hex", "connect"),
    Connector("pg_iso", "postgresql", ("kinds",), "double", "base64", "isostring"),
    Connector("pg_url", "postgresql", ("kinds",), "string", "base64-url-safe", "microseconds"),
    Connector("my_hex", "mariadb", ("kinds",), "string", "hex", "connect"),
    Connector(
        "my_long",
        "mariadb",
        ("kinds",),
        "double",
        "base64",
        settings={"bigint.unsigned.handling.mode": "long", "column.propagate.source.type": ".*"},
    ),
]
CONNECTORS = [*MAIN, BY_PARTITION, AFRESH, *MODES]

TABLES = """
create table marks (id int primary key, mark text);
create table signals (id varchar(42) primary key, type varchar(32), data varchar(2048));
create table accounts (region varchar(8), id int, owner text, balance numeric(12,2), tier int default 5,
    primary key (region, id));
create table carts (id int primary key, note text);
create table visits (who varchar(8), page int);
create table people (id int primary key, name text, fax text, score int, price numeric(6,2))
"""
POSTGRESQL_TABLES = """
create extension hstore;
alter table visits replica identity full;
create table seats (id int primary key deferrable, who text);
alter table seats replica identity full;
create table docs (id int primary key, n int, body text, scan bytea, doc jsonb, words text[], numbers int[],
    uids uuid[], parts bytea[], tags hstore);
create table events (id int, day date, kind text, primary key (id, day)) partition by range (day);
create table events_2030 partition of events for values from ('2030-01-01') to ('2031-01-01');
create table events_2031 partition of events for values from ('2031-01-01') to ('2032-01-01');
create table readings (id int primary key, level int) partition by range (id);
create table readings_low partition of readings for values from (0) to (100);
create table readings_high partition of readings for values from (100) to (200);
create table stock (id int primary key, quantity int);
create publication by_root for all tables with (publish_via_partition_root = true);
create publication by_partition for all tables
"""
LARGE = {
    "body": "string_agg(md5(i::text), '')",
    "scan": "decode(string_agg(md5(i::text), ''), 'hex')",
    "doc": "jsonb_agg(md5(i::text))",
    "words": "array_agg(md5(i::text))",
    "numbers": "array_agg(i)",
    "uids": "array_agg(md5(i::text)::uuid)",
    "parts": "array_agg(decode(md5(i::text), 'hex'))",
    "tags": "hstore(array_agg(i::text), array_agg(md5(i::text)))",
}
READ_AS = {"doc": "doc::text", "uids": "uids::text[]", "tags": "hstore_to_json(tags)"}


@dataclass(frozen=True)
class Round:
    messages: dict[str, list[str]]
    """Each connector's new journal lines."""
    tables: dict[tuple[str, str], list[dict]]
    """The rows of each database's tables, once those were sent."""


@dataclass(frozen=True)
class Recording:
    rounds: list[Round]
    exports: dict[str, str]
    """Each database's information_schema, by the query in the manual."""


def record(folder: Path, seed: int) -> Recording:
    chance = random.Random(seed)
    with postgresql(folder) as pg, mariadb(folder) as my:
        databases = {"postgresql": pg, "mariadb": my}
        for database in (pg, my):
            _create(database)
            _churn(database, chance, 60)
        _create_postgresql(pg)
        exports = {kind: _export(database) for kind, database in databases.items()}

        # A slot cannot be made while a transaction is open, so these are made first.
        for connector in CONNECTORS:
            if connector.kind == "postgresql":
                pg.run(f"select pg_create_logical_replication_slot('{connector.name}', 'pgoutput')")
        with (slow := pg.session()).connection, debezium(folder, CONNECTORS, databases) as engine:
            slow.run("begin", "update people set name = 'across the snapshot' where id = 1")
            engine.wait_for('"snapshot":"last"')
            slow.run("commit")
            _first_changes(pg, my, chance)
            _catch_up(engine, databases, 1)
            first = Round(_messages(folder, None), _tables(databases))

            time.sleep(2)  # Offsets are kept a moment after their records.
            (folder / "unacknowledged").touch()
            for database in (pg, my):
                _churn(database, chance, 60)
            _catch_up(engine, databases, 2)
        (folder / "unacknowledged").unlink()
        while pg.run("select 1 from pg_replication_slots where active"):
            time.sleep(0.2)
        (folder / f"{AFRESH.name}.offsets").unlink()
        pg.run(f"select pg_drop_replication_slot('{AFRESH.name}')")
        pg.run("delete from stock where id = 2", "update stock set quantity = 0 where id = 3")

        with debezium(folder, [*MAIN, BY_PARTITION, AFRESH], databases) as engine:
            _catch_up(engine, databases, 3)
            _later_changes(pg, my, chance)
            _snapshot_again(engine, databases, chance)
            _catch_up(engine, databases, 4)
        return Recording([first, Round(_messages(folder, first), _tables(databases))], exports)


def _create(database):
    kinds = KINDS[database.kind]
    if database.kind == "postgresql":
        database.run("create type mood as enum ('calm', 'very cross')")
    database.run(*TABLES.split(";"))
    database.run(f"create table kinds (id int primary key, {', '.join(f'{k.name} {k.type}' for k in kinds)})")
    _insert_kinds(database, 0)
    database.run("insert into marks values (0, 'start')", "insert into carts values (1, 'a'), (2, 'b')")
    database.run("insert into people values (1, 'Ada', 'f1', 1, 1.5), (2, 'Bo', 'f2', 2, 2.5), (3, 'Cy', null, 3, 0)")


def _insert_kinds(database, first_id):
    """Every value of every kind, and a row of nulls."""
    kinds = KINDS[database.kind]
    for number in range(max(len(kind.values) for kind in kinds) + 1):
        values = (kind.values[number] if number < len(kind.values) else "null" for kind in kinds)
        database.run(f"insert into kinds values ({first_id + number}, {', '.join(values)})")


def _create_postgresql(pg):
    pg.run(POSTGRESQL_TABLES, *(f"alter table docs alter {column} set storage external" for column in LARGE))
    for key in (1, 2, 3):
        pg.run(f"insert into docs select {key}, 0, {', '.join(LARGE.values())} from generate_series({key}, 600) i")
    pg.run(
        "insert into seats select i, 'guest ' || i from generate_series(1, 6) i",
        "insert into events select i, date '2030-12-28' + i, 'view' from generate_series(1, 6) i",
        "insert into readings select i * 30, i from generate_series(1, 6) i",
        "insert into stock select i, i from generate_series(1, 4) i",
    )


def _churn(database, chance, count):
    """Random transactions on a table with a key of two columns, and on one with no key and many equal rows."""
    is_postgresql = database.kind == "postgresql"

    def statement():
        region, number, other = chance.choice(["eu", "us"]), chance.randrange(20), chance.randrange(20)
        account, amount = f"region = '{region}' and id = {number}", chance.randrange(-(10**6), 10**6) / 100
        who, page = chance.choice(["'ann'", "'bob'", "null"]), chance.randrange(3)
        visit = (
            f"ctid = (select min(ctid) from visits where page = {page})" if is_postgresql else f"page = {page} limit 1"
        )
        is_free = not database.run(f"select 1 from accounts where region = '{region}' and id = {other}")
        insert = f"insert into accounts values ('{region}', {other}, {who}, {amount}, {chance.choice(['null', 1])})"
        move = f"update accounts set id = {other} where {account}"
        return chance.choice(
            [
                *([insert, insert, move, move] if is_free else []),
                f"update accounts set balance = {amount}, tier = null where {account}",
                f"update accounts set balance = balance + 1 where id % 7 = {page}",
                f"delete from accounts where {account}",
                f"insert into visits values ({who}, {page}), ({who}, {page})",
                f"update visits set who = {who} where {visit}",
                f"delete from visits where {visit}",
            ]
        )

    for _ in range(count):
        database.run("begin")
        for _ in range(chance.randint(1, 4)):
            database.run(statement())
        database.run("rollback" if chance.random() < 0.1 else "commit")


def _first_changes(pg, my, chance):
    for database in (pg, my):
        _insert_kinds(database, 100)
        database.run("update kinds set id = id + 200 where id in (1, 102)", "update kinds set big = 1 where id = 3")
        _churn(database, chance, 60)
    pg.run(
        "update seats set id = id + 1",
        "update docs set n = 1 where id = 1",
        "update events set day = '2031-06-01' where id = 1",
        "update readings set id = 199 where id = 30",
    )


def _later_changes(pg, my, chance):
    my.run("flush binary logs", "alter table people modify score bigint, modify price numeric(12,4)")
    pg.run("alter table people alter score type bigint, alter price type numeric(12,4)")
    for database in (pg, my):
        database.run(
            "update people set score = 9007199254740993, price = 12345678.1234 where id = 2",
            "alter table people add column email text",
            "update people set email = 'cy@example.com' where id = 3",
            "alter table people drop column fax",
            "insert into people values (4, 'Di', 4, 4, null)",
            "insert into carts values (3, 'gone')",
            "truncate table carts",
            "insert into carts values (2, 'back'), (4, 'new')",
        )
        _churn(database, chance, 40)
    pg.run(
        "update seats set id = 9 - id",
        "update docs set n = 2",
        "update docs set id = 22 where id = 2",
        "update docs set body = repeat('large ', 200000), scan = null where id = 3",
        "update docs set n = 3 where id = 3",
        "update events set day = '2030-02-02' where id = 6",
        "delete from events where id = 2",
        "truncate readings_low",
        "insert into readings values (5, 5)",
        "update stock set quantity = 9 where id = 1",
    )


def _snapshot_again(engine, databases, chance):
    """A blocking snapshot, with a transaction open across it, and an incremental one amid changes."""
    for connector in MAIN:
        database = databases[connector.kind]

        def signal(kind, *tables, database=database, schema=connector.schema):
            listed = ", ".join(f'"{schema}.{table}"' for table in tables)
            data = f'{{"type": "{kind}", "data-collections": [{listed}]}}'
            database.run(f"insert into signals values ('{kind}', 'execute-snapshot', '{data}')")

        journal = engine.folder / f"{connector.name}.journal"
        snapshots = journal.read_bytes().count(b'"snapshot":"last"')
        with (slow := database.session()).connection:
            if connector.kind == "postgresql":  # On MariaDB the snapshot's lock would wait for it.
                slow.run("begin", "update carts set note = 'across the snapshot' where id = 4")
            signal("blocking", "visits", "carts", "accounts")
            engine.wait_for('"snapshot":"last"', [connector], more_than=snapshots)
            slow.run("commit")
        signal("incremental", "accounts")
        _churn(database, chance, 30)
        engine.wait_for('"snapshot":"incremental"', [connector])


def _catch_up(engine, databases, number):
    for database in databases.values():
        database.run(f"insert into marks values ({number}, 'mark {number}')")
    engine.wait_for(f'"mark {number}"')


def _messages(folder, earlier):
    def new_lines(name):
        lines = (folder / f"{name}.journal").read_text("utf-8").split("\n")[:-1]
        return lines[len(earlier.messages[name]) if earlier else 0 :]

    return {connector.name: new_lines(connector.name) for connector in CONNECTORS}


def _tables(databases):
    tables = {}
    for kind, database in databases.items():
        columns = {}
        listing = (
            "select table_name, column_name from information_schema.columns where table_schema in ('public', 'shop')"
        )
        for table, column in database.run(f"{listing} order by ordinal_position"):
            columns.setdefault(table, {})[column] = READ_AS.get(column, column) if table == "docs" else column
        columns["kinds"] |= {each.name: each.read.format(each.name) for each in KINDS[kind]}
        for table, read in columns.items():
            rows = database.run(f"select {', '.join(read.values())} from {table}")
            tables[kind, table] = [dict(zip(read, row, strict=True)) for row in rows]
    return tables


def _export(database):
    manual = (REPOSITORY / "docs/feeds.md").read_text()
    query = re.search(rf"(?is)```sql\n-- [^\n]*{database.kind}[^\n]*\n(.*?)```", manual)[1]
    text = io.StringIO()
    with database.connection.cursor() as cursor:
        cursor.execute(query)
        csv.writer(text).writerows([[column[0] for column in cursor.description], *cursor.fetchall()])
    return text.getvalue()
