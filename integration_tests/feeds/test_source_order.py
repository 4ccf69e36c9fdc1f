"""Histories whose positions, read plainly, give the wrong table. Each lands at once, in order and in reverse."""

import pytest
from feeds.events import my, pg, snapshot
from feeds.zone import Case, check, play
from unit.feeds.reading import lines

from firn.feeds.landing import repair
from firn.lake import feed_rows
from firn.lake.feed_log import LogHead


def move(lsn, second, tx, old, new, v):
    return [pg("d", lsn, second, (old, v), tx=tx), pg("c", lsn, second, (new, v), tx=tx)]


def dms(operation, number, row, before=None):
    metadata = {"operation": operation, "timestamp": f"2029-01-02T12:00:{number:02}Z"}
    if operation != "load":
        metadata |= {"commit-timestamp": "2029-01-02T12:00:00Z", "transaction-id": 7, "transaction-record-id": number}
    return {"data": {"id": row[0], "v": row[1]}, "metadata": metadata} | ({"was": before} if before else {})


KEYLESS = {"key": None}
HISTORIES = {
    "keys_shift_twice": (
        "debezium",
        [
            snapshot(10, 0, 1, (1, "a"), (2, "b"), (3, "b")),
            [*move(20, 1, 2, 1, 2, "a"), *move(21, 1, 2, 2, 3, "b"), *move(22, 1, 2, 3, 4, "b")],
            [*move(30, 2, 3, 2, 3, "a"), *move(31, 2, 3, 3, 4, "b"), *move(32, 2, 3, 4, 5, "b")],
        ],
        [(3, "a"), (4, "b"), (5, "b")],
        {},
    ),
    "keys_swap_through_a_free_one": (
        "debezium",
        [
            snapshot(10, 0, 1, (1, "a"), (2, "b"), (9, "a")),
            [pg("d", 15, 1, (9, "a"), tx=2)],
            [*move(20, 2, 3, 1, 9, "a"), *move(21, 2, 3, 2, 1, "b"), *move(22, 2, 3, 9, 2, "a")],
        ],
        [(1, "b"), (2, "a")],
        {},
    ),
    "keys_swap_in_dms_messages": (
        "dms_json",
        [
            [dms("load", 0, (1, "a")), dms("load", 0, (2, "b"))],
            [dms("update", 1, (2, "a"), {"id": 1})],
            [dms("update", 2, (1, "b"), {"id": 2})],
        ],
        [(1, "b"), (2, "a")],
        {},
    ),
    "keys_shift_in_dms_files": (
        "dms_csv",
        ["id,v\n1,a\n2,b\n", "Op,id,v,BI_id\nU,2,a,1\n", "Op,id,v,BI_id\nU,3,b,2\nU,9,b,3\nU,4,b,9\n"],
        [(2, "a"), (4, "b")],
        {},
    ),
    "failover_by_gtid": (
        "debezium",
        [
            [my("c", 7, 900, 0, (1, "a"), gtid="u:98"), my("c", 7, 950, 0, (2, "a"), gtid="u:99")],
            [my("u", 7, 40, 0, (1, "b"), gtid="u:100")],
            [my("d", 7, 80, 9, (2, "a"), gtid="u:101")],
        ],
        [(1, "b")],
        {},
    ),
    "failover_by_server": (
        "debezium",
        [[my("c", 412, 9, 0, (1, "a"))], [my("u", 3, 4, 60, (1, "b"), 2)], [my("u", 3, 8, 59, (1, "c"), 2)]],
        [(1, "c")],
        {},
    ),
    "failover_with_long_statements": (
        "debezium",
        [
            [my("c", 412, 9, 0, (1, "a")), my("c", 412, 10, 0, (2, "a"))],
            [my("u", 3, 40, 600, (1, "b"), 2)],
            [my("u", 3, 4, 100, (2, "b"), 2)],
            [my("u", 3, 80, 400, (1, "c"), 2)],
        ],
        [(1, "c"), (2, "b")],
        {},
    ),
    "keys_shift_after_a_snapshot_with_an_old_lsn": (
        "debezium",
        [
            snapshot(100, 0, 5, (1, "a"), (2, "a")),
            [pg("u", 200, 1, (2, "b"), tx=6), *move(300, 9, 8, 1, 2, "a"), *move(301, 9, 8, 2, 3, "b")],
            snapshot(100, 5, 7, (1, "a"), (2, "b")),
        ],
        [(2, "a"), (3, "b")],
        {"resnapshot": "replace"},
    ),
    "clock_steps_back": (
        "debezium",
        [[my("c", 1, 9, 7200, (1, "a"), gtid="u:1")], [my("u", 2, 4, 0, (1, "b"), gtid="u:2")]],
        [(1, "b")],
        {},
    ),
    "open_across_snapshots": (
        "debezium",
        [
            [*snapshot(100, 0, 51, (1, "old"), (2, "old")), *snapshot(200, 20, 61, (1, "new"), (2, "old"))],
            [pg("u", 90, 5, (1, "new"), tx=50), pg("u", 150, 25, (2, "new"), tx=60, after_commit=140)],
        ],
        [(1, "new"), (2, "new")],
        {},
    ),
    "snapshot_with_an_old_lsn": (
        "debezium",
        [
            snapshot(100, 0, 5, (1, "a"), (2, "a"), (3, "a")),
            [pg("u", 200, 1, (1, "b"), tx=6), pg("u", 300, 9, (2, "later"), tx=8)],
            snapshot(100, 5, 7, (1, "c"), (2, "c")),
        ],
        [(1, "c"), (2, "later")],
        {"resnapshot": "replace"},
    ),
    "lsn_is_a_stand_in": (
        "debezium",
        [[pg("c", 10, 0, (1, "a")), pg("u", 30, 4, (2, "last"))], [pg("u", -1, 2, (1, "b")), pg("c", -1, 2, (2, "b"))]],
        [(1, "b"), (2, "last")],
        {},
    ),
    "one_partition_is_truncated": (
        "debezium",
        [
            [pg("c", 10, 0, (1, "old"), table="t_1"), pg("c", 11, 0, (2, "other"), table="t_2")],
            [pg("t", 20, 1, table="t_1")],
            [pg("c", 30, 2, (3, "since"), table="t_1")],
        ],
        [(2, "other"), (3, "since")],
        {"table": "s.t_*"},
    ),
    "no_key": (
        "debezium",
        [
            [pg("c", 10, 0, (1, "a")), pg("c", 10, 0, (1, "a")), pg("c", 10, 0, (1, "a")), pg("c", 11, 0, (2, None))],
            [pg("d", 20, 1, (1, "a")), pg("u", 21, 1, (2, "b"), (2, None)), pg("c", 22, 1, (3, "c"))],
            [pg("d", 20, 1, (1, "a")), pg("c", 22, 1, (3, "c")), pg("d", 30, 2, (2, "b")), pg("c", 31, 2, (2, "b"))],
        ],
        [(1, "a"), (1, "a"), (2, "b"), (3, "c")],
        KEYLESS,
    ),
    "no_key_and_a_second_snapshot": (
        "debezium",
        [
            snapshot(100, 0, 5, (1, "a"), (1, "a"), (2, "a")),
            [pg("c", 200, 1, (3, "a"), tx=6), pg("d", 300, 9, (1, "a"), tx=8)],
            snapshot(100, 5, 7, (1, "a"), (1, "a"), (3, "a")),
        ],
        [(1, "a"), (3, "a")],
        KEYLESS,
    ),
    "no_key_in_dms_files": (
        "dms_csv",
        ["id,v\n1,a\n1,a\n2,\n", "Op,id,v,BI_id,BI_v\nU,2,b,2,\n", "Op,id,v,BI_id,BI_v\nD,1,a,,\n"],
        [(1, "a"), (2, "b")],
        KEYLESS,
    ),
}


def files_of(format, parts):
    if format == "dms_csv":
        return [{f"20290102-12000{n}000.csv" if n else "LOAD00000001.csv": part} for n, part in enumerate(parts)]
    return [{f"{number}.json": lines(*part)} for number, part in enumerate(parts)]


ARRIVALS = {
    "reversed": lambda files: files[::-1],
    "in_order": lambda files: files,
    "at_once": lambda files: [{name: text for each in files for name, text in each.items()}],
    "middle_last": lambda files: [*files[::2], *files[1::2]],
}


@pytest.mark.long
@pytest.mark.parametrize("arrival", ARRIVALS)
def test_table_equals_source(zone, subtests, arrival):
    cases = {
        f"{name}_{arrival}": Case(format, ARRIVALS[arrival](files_of(format, parts)), rows, meta=meta)
        for name, (format, parts, rows, meta) in HISTORIES.items()
    }
    for name, reports in play(zone, cases).items():
        with subtests.test(name):
            check(zone, name, cases[name], reports)


@pytest.mark.long
def test_deleted_row_without_a_key_returns_when_its_delete_is_retracted(zone):
    def latest():
        log, shape = f"{zone.lake.raw}.{name}", feed_rows.LogShape.of(LogHead(**zone.heads(name)[-1]), ("_record_id",))
        return zone.api.spark.sql(f"select id from {feed_rows.latest(feed_rows.changes(log), log, shape)}").count()

    name = zone.new("debezium", key=None)
    zone.land(name, {"a": lines(pg("c", 1, 0, (1, "a")), pg("c", 2, 0, (1, "a")))})
    report = zone.land(name, {"b": lines(pg("d", 3, 1, (1, "a")), pg("d", 4, 1, (5, "never seen")))}, ok=False)
    assert (latest(), [doubt.kind for doubt in report.doubts]) == (1, ["unmatched_delete"])
    assert repair.retract(zone.api, zone.feeds[name], "b").ok
    assert latest() == 2


@pytest.mark.long
def test_later_snapshot_with_a_key_asks_whether_it_is_whole(zone):
    name = zone.new("debezium")
    assert not zone.land(name, {"a": lines(*snapshot(100, 0, 5, (1, "a"), (2, "a")))}).notices
    assert "resnapshot" in zone.land(name, {"b": lines(*snapshot(900, 9, 7, (1, "b")))}, ok=False).doubts[0].fix
    assert zone.table(name) == [(1, "b"), (2, "a")]
    zone.declare(name, "debezium", resnapshot="replace")
    zone.land(name)
    assert zone.table(name) == [(1, "b")]
    assert not zone.land(name).committed
