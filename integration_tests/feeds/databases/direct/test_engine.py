"""Debezium's engine and the checks of a source, against real servers and without Spark."""

import json
import re
import time
from contextlib import closing, contextmanager

import pyarrow as pa
import pytest
from feeds.databases.direct import every_type

from firn.core.errors import FirnError
from firn.feeds.databases.address import DatabaseAddress
from firn.feeds.databases.capture import payloads, servers, tracking
from firn.feeds.databases.capture.engine import CaptureEngine
from firn.feeds.databases.capture.state import TableState
from firn.feeds.databases.capture.streaming import request_of
from firn.feeds.databases.dialects import MySQL, PostgreSQL
from firn.feeds.feed import Feed
from firn.feeds.records.spec import ReadSpec
from firn.feeds.values.conversion import convert
from firn.feeds.values.style import ValueStyle
from firn.operations.server.capture_engine import engine_command
from firn.project.adding.database import describe_tables

pytestmark = pytest.mark.long
SLOT = "firn_test"


class Reader:
    """Follows all the tables from now on, as an ingest would, and gives what the engine says."""

    def __init__(self, source, server):
        self.source, self.server, self.engine, self.history = source, server, None, []
        self.start = server.begin(SLOT, self.tables().values())
        self.position = self.start.position
        server.publish(SLOT, self.tables().values())
        self.states = {name: self.state_of(table, TableState()) for name, table in self.tables().items()}
        if server.keeps_history:
            self.read(self.position)

    def tables(self):
        found = self.server.describe(self.server.listing())
        return {entry.name: table for entry, table in found.items() if not table.obstacle}

    def state_of(self, table, before):
        columns = [(name, "string") for name in table.key]
        feed = Feed.declare("t", {"format": "debezium", "path": self.source.url, "key": list(table.key)}, columns)
        return tracking.tracked(ReadSpec(feed, ()), before, table)[0]

    def restart(self):
        if self.engine:
            self.engine.close()
        tables = list(self.tables().values())
        start = self.server.engine_start(SLOT, self.position, tables)
        connector = self.server.connector(SLOT, tables)
        self.engine = CaptureEngine(engine_command(print), self.server, connector, start, self.history)
        if self.engine.position < self.position:
            self.engine.ask(self.position, [])
            assert self.engine.take(lambda: None).position == self.position

    def read(self, goal=None, most=None):
        goal, segments, deadline = goal or self.server.goal(), [], time.monotonic() + 60

        def ping():
            assert time.monotonic() < deadline, "the engine does not reach its goal"

        if not self.engine:
            self.restart()
        while not segments or (segments[-1].position or 0) < goal:
            self.engine.ask(goal, [request_of(name, state) for name, state in self.states.items()], most)
            segments.append(self.engine.take(ping))
            self.history += segments[-1].history
        self.position = segments[-1].position
        return segments


@contextmanager
def reading(source, url=None):
    with closing(servers.connect(DatabaseAddress.of(url or source.url))) as server:
        reader = Reader(source, server)
        try:
            yield reader
        finally:
            if reader.engine:
                reader.engine.close()


def events(segments, table):
    blocks = (block for segment in segments for block in segment.tables[table].blocks)
    texts = (pa.decompress(*block, payloads.CODEC, asbytes=True) for block in blocks)
    return [json.loads(line) for text in texts for line in text.splitlines()]


def told(segments, table="things"):
    return [(e["op"], *(e["after"] or e["before"] or {}).values()) for e in events(segments, table)]


def test_a_loaded_value_and_a_streamed_one_are_the_same(source):
    every_type.create(source)
    with reading(source) as reader:
        source.run(*every_type.inserts(source, 0))
        streamed, pairs = events(reader.read(), "kinds"), reader.states["kinds"].pairs
        dialect = PostgreSQL() if source.is_postgres else MySQL()
        reader.server.rows(dialect.read_only)
        loaded = reader.server.rows(f"select {', '.join(map(dialect.value, pairs))} from kinds order by id")
    feed, differences = Feed.declare("kinds", {"format": "debezium", "path": source.url}), {}
    for at, pair in enumerate(pairs):
        sent = [event["after"][pair.column.name] for event in streamed]
        ours, faults = convert(sent, pair.column, ValueStyle.of(feed))
        theirs, other_faults = convert([row[at] for row in loaded], pair.column, ValueStyle(feed.options))
        assert ours[-1].as_py() is None or pair.name == "id"
        if faults or other_faults or repr(ours.to_pylist()) != repr(theirs.to_pylist()):
            differences[pair.name] = [(a, row[at]) for a, row in zip(sent, loaded, strict=True) if a != row[at]], faults
    assert (len(streamed), len(pairs)) == (every_type.ROWS, len(every_type.KINDS[source.kind]) + 1)
    assert not differences, "\n".join(map(str, differences.items()))


def test_it_goes_on_from_any_boundary_and_repeats_nothing(source):
    source.run(f"create table {'things' if source.kind == 'mysql' else 'Things'} (id int primary key, n int)")
    steps = [
        (["insert into things values (1, 1), (2, 2)"], [("c", "1", "1"), ("c", "2", "2")]),
        (["update things set id = 3 where id = 1"], [("d", "1", None), ("c", "3", "1")]),
        (["truncate table things"], [("t",)]),
        (["insert into things values (4, 4)", "create table other (id int)"], [("c", "4", "4")]),
        (["truncate things", "insert into things values (5, 5)"], [("t",), ("c", "5", "5")]),
        (["checkpoint" if source.is_postgres else "flush binary logs"], []),
        (["update things set n = null", "delete from things"], [("u", "5", None), ("d", "5", None)]),
    ]
    with reading(source) as reader:
        for number, (statements, expected) in enumerate(steps):
            source.run(*statements)
            assert told(reader.read()) == expected, statements
            if number in (2, 3, 5):
                reader.restart()
        # A goal stops it, though later changes are there.
        source.run("insert into things values (6, 6)")
        goal = reader.server.goal()
        source.run("truncate table things", "insert into things values (7, 7)")
        assert told(reader.read(goal)) == [("c", "6", "6")]
        reader.restart()
        assert told(reader.read(most=1)) == [("t",), ("c", "7", "7")]

        compressed = ["set binlog_transaction_compression = on"] * (source.kind == "mysql")
        for id in (8, 9):
            source.run(
                *compressed,
                "begin",
                f"insert into things values ({id}, 0)",
                "update things set n = 1 where n = 0",
                "commit",
            )
        assert told(reader.read(most=2)) == [(op, id, n) for id in "89" for op, n in (("c", "0"), ("u", "1"))]

        rows = ", ".join(f"({id}, 0)" for id in range(100, 150))
        source.run(f"insert into things values {rows}")
        segments = reader.read(most=10)
        assert [len(events([each], "things")) for each in segments if each.position is None] == [20, 20]
        assert len({tuple(each["source"].values()) for each in events(segments, "things")}) == 50


def test_changes_are_read_by_the_columns_of_their_time(source):
    source.run("create table things (id int primary key, n int)")
    with reading(source) as reader:
        source.run("alter table things add m int")
        reader.states["things"] = reader.state_of(reader.tables()["things"], TableState())
        reader.read()
        source.run("insert into things values (1, 2, 3)")
        goal = reader.server.goal()
        source.run("alter table things drop n")
        reader.restart()
        segments = reader.read(goal)
        assert (told(segments), [each.history for each in segments]) == ([("c", "1", "2", "3")], [[]])


def test_a_table_that_gets_its_feed_later_is_known(source, monkeypatch):
    source.run("create table first (id int primary key)", "create table things (id int primary key)")
    tables = Reader.tables
    monkeypatch.setattr(Reader, "tables", lambda reader: {"first": tables(reader)["first"]})
    with reading(source) as reader:
        source.run("insert into things values (1)", "alter table things add n int")
        reader.read()
        monkeypatch.undo()
        reader.server.publish(SLOT, reader.tables().values())
        reader.states["things"] = reader.state_of(reader.tables()["things"], TableState())
        assert reader.tables()["first"].published == reader.states["first"].published
        reader.restart()
        source.run("insert into things values (2, 2)")
        assert told(reader.read()) == [("c", "2", "2")]


def test_the_source_is_acknowledged_only_when_asked(source):
    if not source.is_postgres:
        pytest.skip("A binlog has no acknowledgements.")
    source.run("create table things (id int primary key)")

    def confirmed():
        return source.run("select (confirmed_flush_lsn - '0/0')::bigint from pg_replication_slots")[0][0]

    with reading(source) as reader:
        source.run("insert into things values (1)")
        reader.read()
        first = reader.position
        source.run("insert into things values (2)")
        reader.read()
        time.sleep(2.5)
        assert confirmed() == reader.start.position
        reader.engine.acknowledge(first)
        time.sleep(2.5)
        assert confirmed() == first
        reader.engine.close()
        reader.server.release(SLOT, reader.position)
        assert confirmed() == reader.position
        assert "moved past" in reader.server.loss(SLOT, reader.start, [])


PLAIN = "create table things (id int primary key, n int, words varchar(9))"
PARTITIONED = [
    "create table things (id int primary key, n int) partition by range (id)",
    "create table low partition of things for values from (0) to (10)",
]
ALTERATIONS = {
    "any": [
        ([PLAIN], ["alter table things add more int", "insert into things values (2, 2, 'b', 2)"], False),
        ([PLAIN], ["create index by_n on things (n)", "alter table things alter n set default 3"], False),
        ([PLAIN], ["truncate table things", "create table if not exists things (id int)"], False),
        ([PLAIN], ["alter table things add more int default 3", "alter table things alter more drop default"], True),
        ([PLAIN], ["alter table things rename column n to m"], True),
        ([PLAIN], ["alter table things drop words", "alter table things add words varchar(9)"], True),
        ([PLAIN], ["drop table things", PLAIN], True),
        (
            [PLAIN],
            [
                *("alter table things rename column n to m", "update things set m = 2"),
                "alter table things rename column m to n",
            ],
            True,
        ),
    ],
    "postgresql": [
        ([PLAIN], ["vacuum full things", "alter table things replica identity full"], False),
        ([PLAIN], ["alter table things alter words type varchar(20)"], False),
        ([PLAIN], ["alter table things alter n type int using n + 1"], True),
        ([PLAIN], ["alter table things add luck float default random()"], True),
        ([PLAIN], [f"alter publication {SLOT} drop table things", f"alter publication {SLOT} add table things"], True),
        (["create type e as enum ('a')", "create table things (id int primary key, n int, v e)"], [], False),
        (["create table things (id int primary key, n int, v e)"], ["alter type e rename value 'a' to 'b'"], True),
        (PARTITIONED, ["create table high partition of things for values from (10) to (20)"], False),
        (PARTITIONED, ["alter table things add more int default 3"], True),
        (PARTITIONED, ["truncate low"], True),
        (PARTITIONED, ["drop table low"], True),
        (
            [*PARTITIONED, "create table high (like things)", "insert into high values (11)"],
            ["alter table things attach partition high for values from (10) to (20)"],
            True,
        ),
    ],
    "binlog": [
        ([PLAIN], ["optimize table things", "alter table things comment 'a, b', add unique key u (n, words)"], False),
        ([PLAIN], ["alter table things modify words varchar(1)"], True),
        (
            [PLAIN],
            ["create table copy like things", "rename table things to old, copy to things", "drop table old"],
            True,
        ),
        ([f"{PLAIN} partition by hash (id) partitions 2"], ["alter table things truncate partition p1"], True),
        ([PLAIN], ["set session binlog_format = statement", "update things set n = 2"], True),
    ],
}


def test_a_table_is_loaded_again_just_when_its_changes_do_not_tell_all(source):
    source.run(PLAIN)
    wrong = []
    with reading(source) as reader:
        for create, alter, expected in (
            ALTERATIONS["any"] + ALTERATIONS[source.kind if source.is_postgres else "binlog"]
        ):
            source.run("drop table things", *create, "insert into things (id, n) values (1, 1)")
            reader.server.publish(SLOT, [reader.tables()["things"]])
            reader.read()
            before = reader.state_of(reader.tables()["things"], TableState())
            source.run(*alter or ["select 1"])
            table = reader.tables()["things"]
            now = reader.states["things"] = reader.state_of(table, before)
            feed = Feed.declare("things", {"format": "debezium", "path": source.url})
            causes = [tracking.reload_cause(before, now, table)]
            for segment in reader.read():
                segment.tables[feed.full_name] = segment.tables["things"]
                causes.append(tracking.cause_in_segment(feed, now, table, segment, ["things"]))
            wrong += [(alter, causes)] * (any(causes) != expected)
    assert wrong == []


def test_a_cascade_that_the_binlog_lacks_is_noticed(source):
    source.run(
        "create table parents (id int primary key, n int)",
        "create table things (id int primary key, p int, foreign key (p) references parents (id) on delete cascade)",
        "insert into parents values (1, 1)",
        "insert into things values (1, 1)",
    )
    feed = Feed.declare("things", {"format": "debezium", "path": source.url})
    with reading(source) as reader:
        for statement, is_cascade in (("update parents set n = 2", False), ("delete from parents", True)):
            source.run(statement)
            [segment] = reader.read()
            cause = tracking.cause_in_segment(feed, reader.states["things"], reader.tables()["things"], segment, [])
            assert [bool(cause), told([segment]) == [("d", "1", None)]].count(True) == is_cascade


def test_a_lost_position_is_noticed(source):
    source.run(PLAIN)
    with reading(source) as reader:
        source.run("insert into things values (1, 1, 'a')")
        assert reader.server.loss(SLOT, reader.start, []) is None
        assert reader.server.retained_bytes(SLOT, reader.position) > 0
        if source.is_postgres:
            source.run(f"drop publication {SLOT}", f"create publication {SLOT}")
            assert "publication" in reader.server.loss(SLOT, reader.start, [])
            source.run(f"select pg_drop_replication_slot('{SLOT}')")
        else:
            reader.engine.close()
            source.run("reset master" if source.kind == "mariadb" else "reset binary logs and gtids")
            source.run("flush binary logs", "flush binary logs", "flush binary logs")
        assert reader.server.loss(SLOT, reader.start, [])


def test_it_follows_a_binlog_that_was_empty_at_its_start(source):
    if source.is_postgres:
        pytest.skip("It has no binlog.")
    source.run("create table things (id int primary key, n int)")
    source.run("reset master" if source.kind == "mariadb" else "reset binary logs and gtids")
    with reading(source) as reader:
        source.run("insert into things values (1, 1)", "update things set n = 2")
        reader.restart()
        assert told(reader.read(most=1)) == [("c", "1", "1"), ("u", "1", "2")]


def test_the_sql_that_it_prints_is_all_that_a_new_user_needs(source, monkeypatch):
    password, url = "s3cret'; &é", source.url_of("reader")
    source.run(PLAIN)
    if source.is_postgres:
        source.run("create user reader password 's3cret''; &é'", "grant select on things to reader")
    else:
        source.run("create user reader identified by 's3cret''; &é'", "grant select on shop.things to reader")
        source.run("delete from mysql.user where user = ''", "flush privileges")
    meta = {"format": "debezium", "path": url}
    monkeypatch.setenv("FIRN_SOURCE_PASSWORD", "wrong password")
    with pytest.raises(FirnError, match=r"cannot reach the database reader@.*FIRN_SOURCE_PASSWORD") as refused:
        describe_tables(None, meta, (), [])
    assert "wrong password" not in str(refused.value)

    monkeypatch.setenv("FIRN_SOURCE_PASSWORD", password)
    lacking = [each for each in describe_tables(None, meta, (), []).warnings if each.startswith("Before")]
    source.run(*dict.fromkeys(re.search(r"(?<!first )[Rr]un: (.*?;)", each)[1] for each in lacking))
    found = describe_tables(None, meta, (), [])
    assert [each for each in found.warnings if each.startswith("Before")] == []
    assert found.tables["things"].columns == [("id", "int"), ("n", "int"), ("words", "string")]
    with reading(source, url) as reader:
        source.run("insert into things values (1, 1, 'a')")
        assert told(reader.read()) == [("c", "1", "1", "a")]
        reader.server.await_writers(reader.tables()["things"])
        reader.restart()
        reader.engine.close()
        reader.server.release(SLOT, reader.position)
        reader.server.drop(SLOT)


def test_no_table_is_published_whose_writes_would_then_fail(source):
    if not source.is_postgres:
        pytest.skip("A binlog publishes nothing.")
    unfit = {
        "bare": "create table bare (id int)",
        "nothing": "create table nothing (id int primary key); alter table nothing replica identity nothing",
        "deferred": "create table deferred (id int primary key deferrable)",
        "unlogged": "create unlogged table unlogged (id int primary key)",
        "seen": "create view seen as select * from bare",
        "lost": "create table lost (id int not null); create unique index i on lost (id); "
        "alter table lost replica identity using index i; drop index i",
        "parted": "create table parted (id int) partition by list (id); alter table parted replica identity full; "
        "create table part partition of parted default",
        "heir": "create table heir () inherits (parent)",
    }
    fit = {
        "parent": "create table parent (id int primary key, twice int generated always as (id * 2) stored)",
        "whole": "create table whole (id int); alter table whole replica identity full",
        "odd_name": 'create table "Odd Name" (id int not null, n int primary key default 1); create unique index j on '
        '"Odd Name" (id); alter table "Odd Name" replica identity using index j',
    }
    source.run(*fit.values(), *unfit.values())
    found = describe_tables(None, {"format": "debezium", "path": source.url}, (), [])
    keys = {name: table.meta.get("key") for name, table in found.tables.items()}
    assert keys == {"parent": ["id"], "whole": None, "odd_name": ["id"]}
    assert sorted(re.findall(r"Skipped public\.(\w+): .{20}", "\n".join(found.notes))) == sorted(unfit)
    with reading(source) as reader:
        for table in (*unfit, "parent", "whole", '"Odd Name"'):
            source.run(f"insert into {table} (id) values (1)", f"update {table} set id = 2", f"delete from {table}")
        segments = reader.read()
    assert told(segments, "Odd Name") == [("c", "1", "1"), ("d", "1", None), ("c", "2", "1"), ("d", "2", None)]
    assert [each["before"] for each in events(segments, "whole")] == [None, {"id": "1"}, {"id": "2"}]


def test_a_server_that_insists_on_tls(source):
    source.run("create table things (id int primary key)")
    with source.insisting_on_tls() as certificate:
        strictest = f"verify-full&sslrootcert={certificate}" if source.is_postgres else "require"
        for id, mode in enumerate(("prefer", strictest)):
            with reading(source, f"{source.url}?sslmode={mode}") as reader:
                source.run(f"insert into things values ({id})")
                assert told(reader.read()) == [("c", str(id))]
        for mode in ("disable", "verify-full"):
            with pytest.raises(FirnError, match="cannot reach the database"):
                servers.connect(DatabaseAddress.of(f"{source.url}?sslmode={mode}"))
