"""Each feed is given files in rounds. After each round it has the listed doubts, and at the end the listed rows."""

from dataclasses import dataclass, field

import pytest
from feeds.events import my, pg
from harness import in_any_order
from unit.feeds.reading import lines

from firn.feeds.landing import repair
from firn.feeds.log import accepting


@dataclass
class Story:
    format: str
    rounds: list
    """Each has its files, where None removes one, and then the kinds of doubt that are open."""
    rows: list | None = None
    meta: dict = field(default_factory=dict)


def dms(operation, second, *row, committed=None):
    def time(second):
        return f"2029-01-02T03:{second // 60:02}:{second % 60:02}Z"

    metadata = {"record-type": "data" if row else "control", "operation": operation, "timestamp": time(second)}
    metadata |= {"commit-timestamp": time(committed)} if committed else {}
    return {"data": dict(zip(("id", "v"), row, strict=False)), "metadata": metadata}


def read(lsn, marker, *row):
    return pg("r", lsn, lsn, row, tx=lsn, snapshot=marker)


def of_table(table, event):
    return event | {"source": event["source"] | {"db": "shop", "table": table}}


def sink(offset, *events):
    return {f"t+0+{offset:010}.json": lines(*events)}


FIRST = {"a": lines(read(10, "first", 1, "a"), read(10, "true", 2, "a"), read(10, "last", 3, "a"))}
OLD_LOAD = {"a": lines(dms("load", 1, 1, "old"), dms("load", 1, 2, "old"), dms("update", 9, 1, "older", committed=8))}
NEW_LOAD = {"c": lines(dms("load", 61, 1, "new"), dms("load", 61, 3, "new"))}
NO_KEY = {"key": None}
SHORT = {
    "gap": Story(
        "debezium",
        [
            (sink(0, pg("c", 1, 1, (1, "a"))) | sink(2, pg("c", 3, 3, (3, "a"))), "gap"),
            (sink(1, pg("c", 2, 2, (2, "a"))), ""),
        ],
        [(1, "a"), (2, "a"), (3, "a")],
    ),
    "restart": Story(
        "dms_json",
        [
            (OLD_LOAD, ""),
            ({"b": lines(dms("drop-table", 60))}, "dropped_table"),
            # The source's clock is behind DMS's.
            (NEW_LOAD | {"d": lines(dms("update", 70, 3, "newer", committed=59))}, ""),
        ],
        [(1, "new"), (3, "newer")],
    ),
    "unpadded_numbers": Story(
        "csv",
        [({"part-9": "id,v\n1,a\n", "part-10": "id,v\n1,a\n2,a\n"}, ""), ({"part-11": "id,v\n1,b\n"}, "order")],
    ),
    "lacks_a_row": Story(
        "debezium",
        [(FIRST, ""), ({"b": lines(read(90, "first", 1, "a"), read(90, "last", 3, "a"))}, "second_snapshot")],
    ),
}
LONG = {
    "truncate_lands_last": Story(
        "dms_json",
        [(OLD_LOAD, ""), (NEW_LOAD, "second_load"), ({"b": lines(dms("truncate-table", 60))}, "")],
        [(1, "new"), (3, "new")],
    ),
    "restarts_twice_with_no_key": Story(
        "dms_json",
        [
            ({"a": lines(dms("truncate-table", 1), dms("load", 2, 9, "old"))}, ""),
            (NEW_LOAD | {"b": lines(dms("truncate-table", 60))}, ""),
            ({"d": lines(dms("delete", 70, 3, "new")), "aa": lines(dms("insert", 5, 8, "old"))}, ""),
        ],
        [(1, "new")],
        NO_KEY,
    ),
    "same_snapshot_in_parts": Story(
        "debezium",
        [
            (FIRST, ""),
            ({"b": lines(read(90, "first", 1, "a"))}, ""),
            ({"c": lines(read(90, "true", 2, "a"), read(90, "last", 3, "a"))}, ""),
        ],
    ),
    "other_snapshot_in_parts": Story(
        "debezium",
        [
            (FIRST, ""),
            ({"b": lines(read(90, "first", 1, "b"))}, "second_snapshot"),
            ({"c": lines(read(90, "true", 2, "a"), read(90, "last", 3, "a"))}, ""),
        ],
    ),
    "snapshot_ends_with_a_change": Story(
        "debezium",
        [
            (FIRST, ""),
            ({"b": lines(read(90, "first", 1, "a"), read(90, "true", 2, "a"))}, ""),
            ({"c": lines(pg("u", 95, 95, (1, "b")))}, "second_snapshot"),
            ({"d": lines(pg("d", 50, 50, (3, None)))}, ""),
        ],
        [(1, "b"), (2, "a")],
    ),
    "snapshot_replaces_in_parts": Story(
        "debezium",
        [
            (FIRST, ""),
            ({"b": lines(read(90, "first", 1, "a"))}, "second_snapshot"),
            ({"c": lines(read(90, "last", 3, "a"))}, ""),
        ],
        [(1, "a"), (3, "a")],
        NO_KEY,
    ),
    "snapshot_mends_a_gap": Story(
        "debezium",
        [
            (sink(0, pg("c", 1, 1, (1, "a"))) | sink(2, pg("c", 3, 3, (3, "a"))), "gap"),
            (sink(3, read(90, "first", 1, "a"), read(90, "true", 2, "a"), read(90, "last", 3, "a")), ""),
            (sink(6, pg("c", 99, 99, (4, "a"))), ""),
        ],
    ),
    "snapshot_with_only_times": Story(
        "debezium",
        [
            (
                {
                    "a": lines(
                        *(
                            {"op": "r", "after": {"id": id}, "source": {"ts_ms": id, "snapshot": "true"}}
                            for id in (1, 2)
                        )
                    )
                },
                "",
            )
        ],
    ),
    "incremental_with_no_key": Story(
        "debezium", [(FIRST, ""), ({"b": lines(read(90, "incremental", 1, "a"))}, "repeated_rows")], meta=NO_KEY
    ),
    "row_comes_after_its_delete": Story(
        "debezium",
        [
            ({"b": lines(pg("c", 1, 1, (1, "a")), pg("d", 5, 5, (2, "a")))}, "unmatched_delete"),
            ({"c": lines(pg("c", 6, 6, (3, "a")))}, "unmatched_delete"),
            ({"a": lines(pg("c", 2, 2, (2, "a")))}, ""),
        ],
        [(1, "a"), (3, "a")],
        NO_KEY,
    ),
    "files_go_and_return": Story(
        "dms_csv",
        [({"1.csv": "I,1,a\n"}, ""), ({"1.csv": None, "2.csv": "I,2,a\n"}, "files_gone"), ({"1.csv": "I,1,a\n"}, "")],
    ),
    "files_are_moved_away": Story(
        "dms_csv", [({"1.csv": "I,1,a\n"}, ""), ({"1.csv": None}, "")], meta={"accept": ["files_gone"]}
    ),
    "file_is_overtaken": Story(
        "json",
        [({"a": '{"id": 1}\n', "b": '{"id":'}, ""), ({"c": '{"id": 3}\n'}, "waiting_file"), ({"b": '{"id": 2}\n'}, "")],
        [(1, None), (2, None), (3, None)],
    ),
    "another_table_takes_over": Story(
        "debezium",
        [
            ({"a": lines(of_table("another_table_takes_over", my("c", 1, 1, 1, (1, "a"))))}, ""),
            ({"b": lines(of_table("other", my("u", 1, 2, 2, (1, "b"))))}, "renamed_table"),
            ({"c": lines(of_table("another_table_takes_over", my("c", 1, 3, 3, (2, "a"))))}, ""),
            ({"d": lines(of_table("other", my("u", 1, 4, 4, (1, "c"))))}, ""),
        ],
        [(1, "a"), (2, "a")],
    ),
    "own_column_like_a_before_image": Story(
        "dms_csv", [({"1.csv": "Op,id,v,bi_id\nI,1,a,5\n"}, ""), ({"2.csv": "Op,id,v,bi_id\nU,1,b,6\n"}, "")]
    ),
    "before_image_in_another_case": Story(
        "dms_csv", [({"1.csv": "Op,id,v,bi_id\nI,1,a,\n"}, ""), ({"2.csv": "Op,id,v,bi_id\nU,2,a,1\n"}, "before_image")]
    ),
}


def kinds(report):
    return " ".join(sorted(doubt.kind for doubt in report.doubts))


@pytest.mark.parametrize(
    "stories", [pytest.param(SHORT, id="short"), pytest.param(LONG, marks=pytest.mark.long, id="long")]
)
def test_doubts_come_and_go(zone, subtests, stories):
    reports = {name: [] for name in stories}
    for name, story in stories.items():
        zone.declare(name, story.format, **story.meta)
    for number in range(max(len(story.rounds) for story in stories.values())):
        playing = {name: story.rounds[number][0] for name, story in stories.items() if number < len(story.rounds)}
        for name, files in playing.items():
            zone.put(name, {file: content for file, content in files.items() if content is not None})
            for file in (file for file, content in files.items() if content is None):
                (zone.lake.root / "landing" / name / file).unlink()
        for name, report in zone.ingest(*playing).items():
            reports[name].append(report)
    for name, story in stories.items():
        with subtests.test(name):
            said = "\n".join(report.describe() for report in reports[name])
            assert [kinds(report) for report in reports[name]] == [open_ for _, open_ in story.rounds], said
            assert reports[name][-1].error is None
            assert story.rows is None or zone.table(name) == in_any_order(story.rows)


@pytest.mark.long
def test_an_acceptance_covers_what_was_shown_and_nothing_later(zone):
    name = zone.new("debezium", key=None)
    first = sink(0, pg("d", 1, 1, (1, "a"))) | sink(5, pg("c", 2, 2, (2, "a")), {"op": "x", "after": {}})
    assert kinds(zone.land(name, first, ok=False)) == "gap rejected unmatched_delete"
    assert accepting.accept(zone.api, zone.feeds[name], (), print) == []
    zone.land(name, sink(7, pg("d", 3, 3, (2, "a"))))
    later = sink(20, pg("d", 4, 4, (4, "a")), {"op": "y", "after": {}})
    assert kinds(zone.land(name, later, ok=False)) == "gap rejected unmatched_delete"


@pytest.mark.long
def test_a_reload_follows_a_rename_and_a_retraction_takes_a_snapshot_back(zone):
    rename = {"source": {"db": "shop", "table": "new"}, "ddl": "rename table old to new"}
    name = zone.new("debezium")
    zone.land(name, {"a": lines(of_table("old", my("c", 1, 1, 1, (1, "a"))))})
    assert kinds(zone.land(name, {"b": lines(rename)}, ok=False)) == "renamed_table"
    zone.put(name, {"c": lines(of_table("new", my("u", 1, 2, 2, (1, "b"))))})
    assert repair.reload(zone.api, zone.declare(name, "debezium", table="old,new")).ok
    assert zone.table(name) == [(1, "b")]

    name = zone.new("debezium")
    assert kinds(zone.land(name, FIRST | {"b": lines(read(90, "last", 1, "a"))}, ok=False)) == "second_snapshot"
    assert repair.retract(zone.api, zone.feeds[name], "b").ok
