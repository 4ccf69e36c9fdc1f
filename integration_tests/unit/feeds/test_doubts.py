"""What raises a doubt and what ends it, as far as that is decided without Spark. Ordinary days raise none."""

import random
import re
from datetime import UTC, datetime
from itertools import count, pairwise

import pytest
from harness import REPOSITORY
from unit.feeds.reading import declare, lines, read

from firn.feeds.formats.registry import reader_of
from firn.feeds.landing import doubting, offsets
from firn.feeds.log.state import FileVersion, LogState
from firn.feeds.records.findings import merged_times
from firn.feeds.transports.interfaces import FileEntry
from firn.lake.feed_doubts import MOST_OF_A_KIND, Doubt, DoubtChanges, DoubtKind
from firn.lake.feed_log import LogHead


def names(changes, before=(), accepted=()):
    return [each.name for each in changes.applied_to(before, 9, accepted=accepted)]


def test_every_kind_is_in_the_manual():
    listed = re.findall(r"^\| `(\w+)` \|", (REPOSITORY / "docs/doubts.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(DoubtKind)


def test_doubts_beyond_the_limit_outlive_those_that_are_listed():
    many = [Doubt(DoubtKind.GAP, "", "", str(number)) for number in range(50)]
    stored = DoubtChanges(many).applied_to((), 1)
    assert len(stored) == MOST_OF_A_KIND + 1
    assert names(DoubtChanges(ended=[(each.kind, each.subject) for each in many]), stored) == ["gap:more"]


@pytest.mark.parametrize(
    ("head", "meta", "is_held"),
    [
        (LogHead(rejected=1, records=10**6), {}, True),
        (LogHead(rejected=2), {"max_rejected": 2}, False),
        (LogHead(rejected=3), {"max_rejected": "2"}, True),
        (LogHead(rejected=1, records=199), {"max_rejected": "0.5%"}, False),
        (LogHead(rejected=1, records=198), {"max_rejected": "0.5%"}, True),
        (LogHead(rejected=4), {"max_rejected": "100%"}, False),
        (LogHead(rejected=4, excused=4), {}, False),
        (LogHead(rejected=5, excused=4), {}, True),
        (LogHead(rejected=1), {"accept": ["gap", "rejected"]}, False),
        (LogHead(rejected=1), {"accept": "gap"}, True),
    ],
)
def test_rejected_records(head, meta, is_held):
    assert bool(head.open_doubts("f", meta)) == is_held


def test_a_retry_does_not_pass_an_acceptance_on_to_other_records():
    assert LogHead(rejected=5, excused=3).with_rejected(2)["excused"] == 0
    assert LogHead(rejected=3, excused=3).with_rejected(2)["excused"] == 2


@pytest.mark.parametrize(
    ("operations", "meta", "restart", "doubts"),
    [
        ("drop-table create-table load load update", {}, None, []),
        ("load update truncate-table insert", {}, None, []),
        ("load update load", {}, None, ["second_load"]),
        ("create-table load create-table load", {}, None, ["second_load"]),
        ("truncate-table load", {}, 0, []),
        ("truncate-table load update truncate-table insert", {}, None, []),
        ("load update truncate-table load load update", {}, 2, []),
        ("load update drop-table create-table load update", {}, 2, []),
        ("load drop-table create-table insert", {}, 1, []),
        ("load drop-table", {}, None, ["dropped_table"]),
        ("load drop-table load", {"order_by": "v"}, None, ["dropped_table"]),
        ("truncate-table load", {"table": "*"}, None, ["second_load"]),
    ],
)
def test_dms_starts_again(operations, meta, restart, doubts):
    feed, messages = declare("dms_json", **meta), []
    for minute, operation in enumerate(operations.split()):
        kind = "control" if "table" in operation else "data"
        metadata = {"record-type": kind, "operation": operation, "timestamp": f"1970-01-02T00:{minute:02}:00Z"}
        messages.append({"data": {"id": 1}, "metadata": metadata})
    loads = reader_of(feed).loads_of(feed, {}, read("dms_json", lines(*messages), **meta).found.times)
    assert loads.restart == (None if restart is None else (86400 + 60 * restart) * 10**6)
    assert names(loads.doubts) == doubts


@pytest.mark.parametrize("seed", range(20))
def test_announced_loads_raise_no_doubt_however_they_are_batched(seed):
    chance, feed, times = random.Random(seed), declare("dms_json"), {}
    loads, clock = ["truncate load load", "drop create load load"], count(10**7, 10**7)
    steps = [chance.choice(loads), *chance.choices([*loads, "change", "change", "truncate"], k=60)]
    while steps:
        batch, steps, new = steps[: (size := chance.randint(1, 6))], steps[size:], {}
        for kind in " ".join(batch).split():
            new = merged_times(new, {kind: [next(clock)]})
        times, _, doubts = reader_of(feed).loads_of(feed, times, new)
        assert names(doubts) == [], batch


def landed(*files):
    return LogState(files={name: [FileVersion("", 1, "", batch=batch)] for batch, name in enumerate(files, 1)})


def test_files_vanish_as_after_a_truncate():
    feed, state = declare("dms_csv"), landed("a", "b", "c")
    assert names(doubting.of_vanished_files(feed, state, {"c", "d"})) == []
    gone = doubting.of_vanished_files(feed, state, {"d"})
    assert (names(gone), names(gone, accepted=["files_gone:3"])) == (["files_gone:3"], [])

    state, doubts = landed("a", "b", "c", "d"), gone.applied_to((), 4)
    state.head = LogHead(doubts=[each.to_dict() for each in doubts])
    assert names(doubting.of_vanished_files(feed, state, {"d"}), doubts) == ["files_gone:3"]
    assert names(doubting.of_vanished_files(feed, state, {"c", "d"}), doubts) == []


@pytest.mark.parametrize(("waiting", "is_held"), [("3.csv", False), ("1.csv", True), ("LOAD00000002.csv", True)])
def test_a_file_that_waits_is_a_doubt_once_a_later_one_has_landed(waiting, is_held):
    assert bool(names(doubting.of_waiting_files(declare("dms_csv"), landed("2.csv"), [waiting]))) == is_held


@pytest.mark.parametrize(("second_stamp", "is_held"), [("020500", True), ("030500", False)])
def test_stamps_repeat_an_hour(second_stamp, is_held):
    def entry(stamp, hour, minute):
        return FileEntry(
            f"20291028-{stamp}000.csv", 1, "", datetime(2029, 10, 28, hour, minute, tzinfo=UTC).timestamp()
        )

    entries = [entry("025500", 0, 55), entry(second_stamp, 1, 5)]
    assert bool(doubting.of_names(declare("dms_csv"), entries, {entries[1].name})) == is_held
    assert not doubting.of_names(declare("dms_csv", order_by="v"), entries, {entries[1].name})


def sink_files(counts):
    return {f"t/partition=0/t+0+{start:010}.json": count for start, count in counts}


@pytest.mark.parametrize("seed", range(50))
def test_gaps_are_the_offsets_that_no_file_has_in_any_order_of_arrival(seed):
    chance = random.Random(seed)
    starts = sorted(chance.sample(range(60), 12))
    files = [(start, end - start) for start, end in pairwise(starts)]
    chance.shuffle(files)
    reached, gaps, have = {}, [], set()
    while files:
        batch, files = files[: (size := chance.randint(1, 3))], files[size:]
        reached, gaps = offsets.with_files(reached, gaps, sink_files(batch))
        have |= {offset for start, count in batch for offset in range(start, start + count)}
        assert {at for gap in gaps for at in range(gap.start, gap.end)} == set(range(min(have), max(have))) - have


def test_files_whose_offsets_interleave_leave_no_gap():
    assert offsets.with_files({}, [], sink_files([(0, 5), (1, 5), (10, 1)]))[1] == []
    reached, gaps = offsets.with_files({}, [], sink_files([(0, 5), (10, 1)]))
    assert "offsets 5 to 9 of t, partition 0" in offsets.doubt_of("f", gaps).cause
    assert offsets.with_files(reached, gaps, sink_files([(1, 5)]))[1] == []


@pytest.mark.parametrize(
    ("ddl", "meta", "kind"),
    [
        ("RENAME TABLE orders TO sales", {}, "renamed_table"),
        (
            "/* tool */ rename table `shop`.`orders` to `shop`.`_old`, `shop`.`_new` to `shop`.`orders`",
            {},
            "renamed_table",
        ),
        ("alter table orders add x int, rename to sales;", {}, "renamed_table"),
        ("alter table staged rename orders", {}, "renamed_table"),
        ("rename table orders to sales", {"table": "orders,sales"}, None),
        ("rename table orders to t, sales to orders, t to sales", {"table": "orders,sales"}, "renamed_table"),
        ("rename table items to things", {}, None),
        ("rename table other.orders to other.sales", {}, None),
        ("alter table orders rename column a to b", {}, None),
        ("alter table orders rename index a to b", {}, None),
        ("alter table orders add note text comment 'rename to x'", {}, None),
        ("DROP TABLE IF EXISTS `a`, `orders` /* generated by server */", {}, "dropped_table"),
        ("drop temporary table orders", {}, None),
        ("alter table orders drop partition p1", {}, "dropped_table"),
        ("alter table archive exchange partition p1 with table orders", {}, "dropped_table"),
        ("alter table orders drop column x", {}, None),
    ],
)
def test_statements_that_move_rows_with_no_event(ddl, meta, kind):
    def kinds(snapshot):
        record = {"source": {"db": "shop", "table": "x", "snapshot": snapshot}, "ddl": ddl}
        found = read("debezium", lines(record), **meta).found.table_changes
        return [each.kind for each in doubting.of_table_changes(declare("debezium", **meta), "shop.orders", found)]

    assert (kinds("false"), kinds("true")) == ([kind] * bool(kind), [])
