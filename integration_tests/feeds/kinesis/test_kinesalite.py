"""From kinesalite through Spark's executors into a feed's log."""

import json
import re

import pytest
from feeds.kinesis.stub import aggregate
from feeds.zone import Zone

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def zone(module_project):
    return Zone(module_project)


def dms(operation, second, **data):
    metadata = {"record-type": "data", "operation": operation, "schema-name": "shop", "table-name": "stores"}
    metadata |= {
        "timestamp": "2031-03-07T15:00:00.000000Z",
        "commit-timestamp": f"2031-03-07T14:15:{second:02}.000000Z",
    }
    return json.dumps({"data": data, "metadata": metadata}, indent=2).encode()


def debezium(op, lsn, **row):
    source = {"connector": "postgresql", "schema": "shop", "table": "stores", "ts_ms": 1930000000000, "lsn": lsn}
    return {"before": row if op == "d" else None, "after": None if op == "d" else row, "source": source, "op": op}


def test_each_format_lands_in_source_order(zone, kinesalite):
    streams = {"dms_json": kinesalite.stream(2), "debezium": kinesalite.stream(2), "json": kinesalite.stream(2)}
    for format, stream in streams.items():
        zone.declare(format, format, **stream.meta)
    streams["dms_json"].send(dms("update", 3, id=1, v="new"), dms("delete", 4, id=2), dms("insert", 5, id=3))
    streams["dms_json"].send(aggregate(dms("insert", 1, id=1, v="old"), dms("load", 0, id=2, v="gone")))
    streams["debezium"].send(debezium("u", 30, id=1, v="new"), debezium("d", 40, id=2), debezium("c", 50, id=3, v=None))
    streams["debezium"].send(debezium("c", 10, id=1, v="old"), debezium("c", 20, id=2, v="gone"), b"null")
    # With no position in the payload, the stream's own order decides.
    streams["json"].send({"id": 1, "v": "older"}, {"id": 1, "v": "old"}, key="1")
    streams["json"].merge(0, 1)
    streams["json"].send(aggregate(b'{"id": 1, "v": "newish"}', b'{"id": 1, "v": "new"}\n{"id": 3}'), b"\x00\xff{")

    reports = zone.ingest(*streams)
    assert [(report.error, report.rejected) for report in reports.values()] == [(None, 0), (None, 0), (None, 1)]
    assert [zone.table(format) for format in streams] == [[(1, "new"), (3, None)]] * 3
    assert re.fullmatch(r"shardId-000000000002/\d{56}", zone.rejected("json")[0][0])
    assert [(report.error, report.committed) for report in zone.ingest(*streams).values()] == [(None, False)] * 3


def test_a_gap_is_a_doubt_and_a_recreated_stream_stops_the_feed_with_a_fix_that_works(zone, kinesalite):
    stream = kinesalite.stream()
    stream.send({"id": 0, "v": "before the start"})
    kinesalite.wait_hours(1)
    name = zone.new("json", start="latest", **stream.meta)
    zone.land(name)

    def mend(cause):
        report = zone.land(name, ok=False)
        assert cause in report.error
        assert not report.committed
        fix = dict(re.findall(r'`(\w+): "(.+?)"`', report.error))
        zone.declare(name, "json", start="latest", **stream.meta, **fix)
        assert zone.ingest(name)[name].error is None

    stream.send({"id": 1, "v": "expired"})
    kinesalite.wait_hours(25)
    stream.send({"id": 2, "v": "kept"})
    assert zone.ingest(name)[name].rows == 1
    assert "may have expired unread" in zone.heads(name)[-1]["doubts"][0]["cause"]
    stream.delete()
    kinesalite.wait_hours(1)
    kinesalite.stream(name=stream.name).send({"id": 3, "v": "anew"})
    kinesalite.wait_hours(1)
    mend("was deleted and created again")
    assert zone.table(name) == [(2, "kept"), (3, "anew")]


def test_add_says_why_it_cannot_read_the_columns(module_project, kinesalite):
    def refusal(name, url):
        command = f"add people --format json --path kinesis://{name} --option endpoint_url={url}"
        ran = module_project.firn(command, code=None)
        assert ran.code
        return ran.output

    assert "no records yet" in refusal(kinesalite.stream().name, kinesalite.url)
    assert "Check its name" in refusal("missing", kinesalite.url)
