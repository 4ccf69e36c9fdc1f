"""What a source does to its rows with no event for them is mended, or is a doubt; and so is an order that misleads."""

from datetime import date, datetime
from decimal import Decimal

import pytest
from feeds.events import NOON, my, pg
from feeds.test_source_order import ARRIVALS, files_of
from feeds.zone import Case, play
from harness import in_any_order
from unit.feeds.reading import lines

from firn.feeds.landing import repair

TEXT = {"type": "string", "optional": True}
NUMBER = {"type": "int32", "optional": False}
PLAN = {"type": "string", "optional": False, "default": "it's free"}
ZERO = NUMBER | {"default": 0}
CLOCK = {"type": "int64", "optional": False, "name": "io.debezium.time.MicroTimestamp", "default": 0}
DAY = NUMBER | {"name": "io.debezium.time.Date", "default": 21551}
FEE = {"type": "bytes", "optional": False, "name": "x.Decimal", "parameters": {"scale": "2"}, "default": "AJY="}
TOAST = "__debezium_unavailable_value"


def change(op, lsn, id, **fields):
    """Each field is text, or its part of the schema block and its value."""
    typed = {"id": (NUMBER, id)} | {n: each if isinstance(each, tuple) else (TEXT, each) for n, each in fields.items()}
    row = [{"field": name, **schema} for name, (schema, _) in typed.items()]
    side = "before" if op == "d" else "after"
    payload = pg(op, lsn, lsn) | {side: {name: value for name, (_, value) in typed.items()}}
    return {"schema": {"fields": [{"field": side, "fields": row}]}, "payload": payload}


def binlog(op, pos, row_number, row, **source):
    event = my(op, 4, pos, 0, row)
    return event | {"source": event["source"] | {"row": row_number} | source}


FIRST = [change("c", 1, 1, v="a"), change("c", 2, 2, v="b")]
SPARSE = [{"id": 1, "v": "a"}, {"id": 2}, {"id": 3, "v": "c"}]
IN_SNAPSHOT = {"snapshot": "true", "server_id": 0, "ts_ms": 0}
# Each has its files, its columns, its rows and the doubts that are left.
HISTORIES = {
    "defaults_fill_old_rows": (
        [
            FIRST,
            [change("d", 3, 2, v=None), change("c", 4, 3, v="c")],
            [change("u", 5, 3, v="c", plan=(PLAN, "paid"), day=(DAY, 0), fee=(FEE, "AQ=="))],
        ],
        "id v plan day fee",
        [(1, "a", "it's free", date(2029, 1, 2), Decimal("1.5")), (3, "c", "paid", date(1970, 1, 1), Decimal("0.01"))],
        "",
    ),
    "default_may_have_come_later": (
        [FIRST, [change("u", 3, 1, v="a", plan=(PLAN | TEXT, "x"))]],
        "id plan",
        [(1, "x"), (2, None)],
        "added_default:plan",
    ),
    "default_is_a_clock": ([FIRST, [change("u", 3, 1, v="a", at=(CLOCK, 5))]], "id", [(1,), (2,)], "added_default:at"),
    "every_old_row_is_sent_again": (
        [FIRST, [change("u", 3, 1, v="a", at=(CLOCK, 5))], [change("u", 4, 2, v="b", at=(CLOCK, 0))]],
        "id at",
        [(1, datetime(1970, 1, 1, 0, 0, 0, 5)), (2, datetime(1970, 1, 1))],
        "",
    ),
    "zero_may_be_a_sequence": (
        [FIRST, [change("c", 3, 3, v="c", n=(ZERO, 3))]],
        "v",
        ["a", "b", "c"],
        "added_default:n",
    ),
    "zero_is_a_constant": ([FIRST, [change("u", 3, 1, v="a", n=(ZERO, 0))]], "id n", [(1, 0), (2, 0)], ""),
    "dropped_and_added_again": (
        [FIRST, [change("c", 3, 3)], [change("c", 4, 4, v="new")]],
        "id v",
        [(1, None), (2, None), (3, None), (4, "new")],
        "",
    ),
    "writer_may_leave_nulls_out": (
        [[{"op": "c", "after": row, "source": {"lsn": row["id"]}}] for row in SPARSE],
        "id v",
        [(1, "a"), (2, None), (3, "c")],
        "added_default:v",
    ),
    "added_and_later_dropped": (
        [FIRST, [change("u", 3, 1, v="a", w="x")], [change("u", 4, 1, w="y")]],
        "id w",
        [(1, "y"), (2, None)],
        "",
    ),
    "last_column_may_be_renamed": ([FIRST, [change("u", 3, 1, w="a")]], "id", [(1,), (2,)], "renamed_column:v"),
    "inner_column_is_renamed": (
        [
            [change("c", 1, 1, v="a", z="1"), change("c", 2, 2, v="large", z="1")],
            [change("u", 3, 2, w=TOAST, z="2")],
            [change("c", 4, 3, w="c", z="1"), change("u", 5, 2, w=TOAST, z="3")],
        ],
        "id v w",
        [(1, "a", "a"), (2, "large", "large"), (3, "c", "c")],
        "",
    ),
    "compressed_transaction": (
        [
            [binlog("c", 90, 0, (1, "new")), binlog("c", 90, 1, (2, "new")), binlog("c", 90, 2, (3, "new"))],
            [binlog("u", 90, 0, (3, "paid")), binlog("u", 90, 1, (2, "paid"))],
            [binlog("d", 90, 0, (2, "paid")), binlog("u", 95, 0, (1, "later"))],
        ],
        "id v",
        [(1, "later"), (3, "paid")],
        "",
    ),
    "rows_of_one_event_are_shuffled": (
        [[binlog("u", 90, 1, (1, "b"))], [binlog("u", 90, 0, (1, "a"))]],
        "id v",
        [(1, "b")],
        "",
    ),
    "mariadb_gives_no_offsets": (
        [
            [binlog("r", 800, 0, (id, "old"), snapshot="true") for id in (1, 2)],
            [binlog("u", -52, 0, (1, "c"), gtid="0-1-10")],
            [binlog("u", 0, n, row, gtid="0-1-9") for n, row in ((0, (1, "b")), (1, (2, "b")), (0, (2, "c")))],
        ],
        "id v",
        [(1, "c"), (2, "c")],
        "",
    ),
    "snapshot_is_sent_as_creates": (
        [[binlog("c", 50, 0, (id, "old"), **IN_SNAPSHOT) for id in (1, 2)], [binlog("u", 90, 0, (1, "new"))]],
        "id v",
        [(1, "new"), (2, "old")],
        "",
    ),
    "snapshot_reaches_the_table_late": (
        [
            [binlog("r", 50, 0, (1, "old"), snapshot="last", ts_ms=(NOON + 900) * 1000)],
            [binlog("u", 90, 0, (1, "new"))],
        ],
        "id v",
        [(1, "new")],
        "",
    ),
    "binlog_is_reset": (
        [[my("c", 9, 4, 0, (1, "a"))], [my("c", 1, 4, 900, (2, "b"))]],
        "v",
        ["a", "b"],
        "order:binlog",
    ),
}


def table_of(zone, name, columns):
    log = [{n: v for n, v in row.items() if n in columns.split() or n[0] == "_" or n == "id"} for row in zone.log(name)]
    names = [n for n in log[0] if n[0] != "_"]
    return in_any_order([row[names.index(n)] for n in columns.split()] for row in zone.table(name, log))


@pytest.mark.parametrize(
    "arrival", [pytest.param(each, marks=[pytest.mark.long] * (each != "in_order")) for each in ARRIVALS]
)
def test_table_is_right_or_in_doubt(zone, subtests, arrival):
    cases = {
        f"{name}_{arrival}": Case("debezium", ARRIVALS[arrival](files_of("debezium", parts)), rows)
        for name, (parts, _, rows, _) in HISTORIES.items()
    }
    for (name, reports), (_, columns, rows, doubts) in zip(play(zone, cases).items(), HISTORIES.values(), strict=True):
        with subtests.test(name):
            assert [report.error for report in reports] == [None] * len(reports)
            assert " ".join(doubt.name for doubt in reports[-1].doubts) == doubts
            assert table_of(zone, name, columns) == in_any_order(rows)


@pytest.mark.long
def test_declared_rename_ends_the_doubt_and_keeps_the_values(zone):
    name = zone.new("debezium")
    zone.land(name, {"1": lines(*FIRST)})
    assert (
        "renamed: {v: plan}" in zone.land(name, {"2": lines(change("c", 3, 3, plan=(PLAN, "c")))}, ok=False).describe()
    )
    zone.declare(name, "debezium", "id int, plan string", renamed="v:plan")
    zone.land(name)
    assert zone.table(name) == [(1, "a"), (2, "b"), (3, "c")]


@pytest.mark.long
def test_row_that_a_retraction_brings_back_has_the_default(zone):
    name = zone.new("debezium")
    zone.land(name, {"1": lines(*FIRST), "2": lines(change("u", 3, 1, v="wrong"))})
    zone.land(name, {"3": lines(change("u", 4, 2, v="b", plan=(PLAN, "paid")))})
    assert repair.retract(zone.api, zone.feeds[name], "2").ok
    assert zone.table(name) == [(1, "a", "it's free"), (2, "b", "paid")]


@pytest.mark.long
def test_delete_with_no_key_finds_its_row_after_columns_have_changed(zone):
    name = zone.new("debezium", key=None)
    zone.land(name, {"1": lines(*FIRST)})
    zone.land(name, {"2": lines(change("d", 3, 1, v="a", plan=(PLAN, "it's free")))})
    zone.land(name, {"3": lines(change("c", 4, 3, v="c", plan=(PLAN, "x")), change("d", 5, 3, plan=(PLAN, "x")))})
    assert zone.table(name) == [(2, "b", "it's free")]


@pytest.mark.long
def test_dms_file_brings_a_dropped_column_back(zone):
    name = zone.new("dms_csv")
    for files in files_of("dms_csv", ["id,v\n1,a\n", "Op,id,v\nI,2,b\n", "Op,id\nI,3\n", "Op,id,v\nI,4,d\n"]):
        zone.land(name, files)
    assert zone.table(name) == [(1, None), (2, None), (3, None), (4, "d")]


def test_epoch_unit_and_spellings_outlast_their_batch(zone):
    name = zone.new("debezium", "id int, born_at timestamp")
    rows = [{"born_at": 486_432_000_000_000}, {"born_at": 777_600_000_000, "bornat": None}, {"bornat": "Ghent"}]
    for number, row in enumerate(rows):
        zone.land(name, {f"{number}": lines({"op": "c", "after": {"id": number, "born_at": None} | row})})
    assert zone.table(name) == [(0, datetime(1985, 6, 1), None), (1, datetime(1970, 1, 10), None), (2, None, "Ghent")]


def test_shards_stop_the_feed_until_their_table_is_in_the_key(zone):
    name = zone.new("debezium", table="t_*")
    moved = [pg("c", 1, 0, (1, "a"), table="t_1"), pg("d", 2, 1, (1, None), table="t_1")]
    zone.land(name, {"1": lines(*moved, pg("c", 3, 1, (1, "b"), table="t_2"))})
    shard = [pg("c", 4, 2, (1, "other"), table="t_1"), pg("d", 5, 3, (1, None), table="t_1")]
    assert "s.t_2 and s.t_1 each have a row with the same id" in zone.land(name, {"2": lines(*shard)}, ok=False).error
    zone.declare(name, "debezium", "id int, v string, _source_table string", table="t_*", key="id,_source_table")
    zone.land(name, {"3": lines(pg("c", 6, 4, (1, "c"), table="t_3"))})
    assert zone.table(name) == [(1, "b", "s.t_2"), (1, "c", "s.t_3")]
