"""From moto's Kinesis through Spark's executors into a feed's log."""

import json

import boto3
import pytest
from feeds.kinesis.stub import aggregate
from feeds.zone import Zone
from moto.server import ThreadedMotoServer


@pytest.fixture
def url():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


def message(operation, second, **data):
    metadata = {"operation": operation, "timestamp": f"2031-03-07T14:15:{second:02}Z"}
    return json.dumps({"data": data, "metadata": metadata}).encode()


def test_stream_lands_once_and_in_source_order(project, url):
    zone, client = Zone(project), boto3.client("kinesis", "us-east-1", endpoint_url=url)
    client.create_stream(StreamName="stores", ShardCount=1)
    name = zone.new("dms_json", path="kinesis://stores", endpoint_url=url)

    def send(*payloads):
        client.put_records(StreamName="stores", Records=[{"Data": each, "PartitionKey": "k"} for each in payloads])

    send(message("update", 5, id=1, v="new"), aggregate(message("load", 0, id=1, v="old"), message("load", 0, id=2)))
    assert zone.land(name).rows == 3
    send(message("load", 50, id=3), b"{")
    report = zone.land(name, ok=False)
    assert (report.rows, report.rejected, zone.table(name)) == (1, 1, [(1, "new"), (2, None), (3, None)])
    assert [doubt.kind for doubt in report.doubts] == ["rejected", "second_load"]
    idle = zone.land(name, ok=False)
    assert (idle.committed, idle.missing) == (False, 1)
