"""Whole transactions from files. kafka/test_transfers.py has them from a real Debezium."""

import re

import pytest
from unit.feeds.reading import lines

from firn.feeds.landing import repair


def change(transaction, number, table, **row):
    source = {"connector": "postgresql", "schema": "public", "table": table, "lsn": transaction * 10 + number}
    block = {"id": f"{transaction}:{source['lsn']}", "total_order": number, "data_collection_order": number}
    source |= {"ts_ms": 1_900_000_000_000 + transaction, "txId": transaction}
    return {"op": "c", "after": row, "source": source, "transaction": block}


def end(transaction, **counts):
    collections = [{"data_collection": f"public.{table}", "event_count": count} for table, count in counts.items()]
    stamp = {"ts_ms": 1_900_000_000_000 + transaction}
    return {"status": "END", "id": f"{transaction}:{transaction * 10 + 9}", "data_collections": collections, **stamp}


def test_a_transaction_waits_for_its_rejected_part_and_not_for_an_idle_or_undeclared_table(zone):
    names = ("orders", "parts", "idle")

    def declare(part):
        for name in names:
            zone.declare(
                name, "debezium", f"id int, v {part if name == 'parts' else 'int'}", transactions="landing/ends"
            )
        (zone.lake.root / "landing/idle").mkdir(parents=True, exist_ok=True)

    declare("int")
    zone.put("ends", {"a.json": lines(end(1, orders=1, notes=1), end(2, orders=1, parts=1), end(3, orders=1))})
    zone.put("orders", {"a.json": lines(*(change(id, 1, "orders", id=id, v=0) for id in (1, 2, 3)))})
    zone.put("parts", {"a.json": lines(change(2, 2, "parts", id=1, v=2**40))})
    said = "\n".join(report.describe() for report in zone.ingest(*names).values())
    assert "1 change of transaction 2" in said and "firn retry parts" in said
    assert zone.table("orders") == [(1, 0)]

    declare("bigint")
    repair.retry(zone.api, zone.feeds["parts"])
    assert all(report.ok for report in zone.ingest(*names).values())
    assert (zone.table("orders"), zone.table("parts")) == ([(1, 0), (2, 0), (3, 0)], [(1, 2**40)])


NOON, HOUR = 1_900_000_000_000, 3_600_000


def inserted(id, key, at, **source):
    """The one change of a transaction."""
    return {
        "op": "c",
        "after": {"id": key},
        "source": source | {"ts_ms": at},
        "transaction": {"id": id, "total_order": 1},
    }


def begin(id, at):
    return {"status": "BEGIN", "id": id, "event_count": None, "data_collections": None, "ts_ms": at}


def ended(id, at, table, count=1):
    counts = [{"data_collection": f"db.{table}", "event_count": count}]
    return {"status": "END", "id": id, "event_count": count, "data_collections": counts, "ts_ms": at}


class Source:
    """One feed, with transaction records of its own."""

    def __init__(self, zone, name):
        self.zone, self.name, self.rounds = zone, name, 0
        self.declare()

    def declare(self, **meta):
        self.zone.declare(self.name, "debezium", "id int", transactions=f"landing/{self.name}_ends", **meta)

    def land(self, changes=(), records=()):
        """Gives the table's ids."""
        self.rounds += 1
        for folder, values in ((self.name, changes), (f"{self.name}_ends", records)):
            self.zone.put(folder, {f"{self.rounds}.json": lines(*values)} if values else {})
        report = self.zone.ingest(self.name)[self.name]
        assert report.error is None, report.error
        self.said, self.doubts = report.describe(), self.zone.heads(self.name)[-1]["doubts"]
        return [id for (id,) in self.zone.table(self.name)]

    def accept_the_gap(self):
        self.declare(accept_gap=re.search(r'accept_gap: "(.+?)"', self.said)[1])


def test_a_truncate_in_mariadb_has_no_end_and_keeps_its_place(zone):
    def at(number):
        return inserted(f"0-1-{number}", number, NOON + number, file="b.000001", pos=number, row=0, server_id=1)

    def records(number):
        return [begin(f"0-1-{number}", NOON + number), ended(f"0-1-{number}", NOON + number, "maria")]

    source, truncate = Source(zone, "maria"), at(3) | {"op": "t", "after": None}
    assert source.land([at(1), truncate], [*records(1), *records(2), records(3)[0]]) == [1]
    assert source.land([at(2)]) == []
    # In MySQL, the next truncate brings this one's END after all.
    assert source.land([at(4)], [records(3)[1], *records(4)]) == [4]
    assert "Holding" not in source.said and not source.doubts


@pytest.mark.long
@pytest.mark.parametrize("hours", [-8, 9])
def test_oracle_s_end_is_in_local_time(zone, hours):
    source = Source(zone, f"oracle{abs(hours)}")

    def at(number):
        return inserted(f"{number:016x}", number, NOON + number, scn=str(number), commit_scn=str(number))

    def records(number):
        id = f"{number:016x}"
        return [begin(id, NOON + number), ended(id, NOON + number + hours * HOUR, source.name)]

    assert source.land([at(1)], records(1)) == [1]
    assert source.land([at(3)], [*records(2), *records(3)]) == [1]
    assert "1 change of transaction 0000000000000002, of 2030-03-17T17:46:40.002" in source.said
    assert source.land([at(2)]) == [1, 2, 3]
    assert source.land([at(2), at(4)], records(4)) == [1, 2, 3, 4]
    assert "Holding" not in source.said


@pytest.mark.long
def test_only_going_on_without_a_change_is_a_doubt(zone):
    """As from SQL Server's replica, where an END comes with the next transaction and has its time."""
    source, ids = Source(zone, "server"), [f"00000025:0000{number:04}:0002" for number in range(5)]

    def at(number):
        return inserted(ids[number], number, NOON + number * 5 * HOUR, commit_lsn=ids[number], change_lsn=ids[number])

    def records(number):
        return [
            ended(ids[number - 1], NOON + number * 5 * HOUR, "server"),
            begin(ids[number], NOON + number * 5 * HOUR),
        ]

    assert source.land([at(1)], records(1)[1:]) == []
    assert "have a job update a captured table" in source.said
    source.accept_the_gap()
    assert source.land() == [1]
    assert source.land([at(2), at(4)], [*records(2), *records(3), *records(4)]) == [1, 2]
    assert not source.doubts and f"1 change of transaction {ids[3]}" in source.said
    source.accept_the_gap()
    assert source.land() == [1, 2]
    assert [(doubt["kind"], doubt["subject"]) for doubt in source.doubts] == [("gap", ids[3])]


def test_a_transaction_file_of_dms_waits_for_a_feed_that_cannot_land_it(zone):
    def declare(columns):
        for name, own in (("sales", "id int, v string"), ("items", columns)):
            zone.declare(name, "dms_csv", own, path="landing/dms", transactions="landing/dms/cdc")

    declare("id int, v int")
    files = {"cdc/CDC_TXN-20310307100000000.csv": "I,sales,shop,1,a\nI,items,shop,1,5\n"}
    zone.put("dms", files)
    zone.ingest("sales", "items")
    zone.put("dms", {"cdc/CDC_TXN-20310307110000000.csv": "I,sales,shop,2,b\nI,items,shop,2,six\n"})
    reports = zone.ingest("sales", "items")
    assert [doubt.kind for doubt in reports["items"].doubts] == ["rejected"]

    declare("id int, v string")
    repair.retry(zone.api, zone.feeds["items"])
    assert [report.error for report in zone.ingest("sales", "items").values()] == [None, None]
    assert (zone.table("sales"), zone.table("items")) == ([(1, "a"), (2, "b")], [(1, "5"), (2, "six")])
