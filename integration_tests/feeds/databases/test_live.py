"""Every table equals its database, through a real Debezium. FIRN_TEST_SEED picks another workload."""

import json
import os

import pytest
from feeds.databases.comparison import differences
from feeds.databases.replay import TOPICS, Replay
from feeds.databases.workload import record

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record(tmp_path_factory.mktemp("live"), int(os.environ.get("FIRN_TEST_SEED", 1)))


@pytest.fixture(scope="module")
def outcomes(request, module_project, recording):
    """For each round and each topic that -k leaves: the feed's report, and its mart's rows."""
    topics = {item.callspec.params["topic"] for item in request.session.items if item.path == request.path}
    replay, outcomes = Replay(module_project, recording), {}
    for number in range(len(recording.rounds)):
        replay.land(number)
        if number == 0:
            replay.declare()
            for topic in set(TOPICS) - topics:
                replay.remove(topic)
        else:
            # Without a schema block, nothing announces a wider column.
            for topic in (topic for topic in topics if topic.table == "people" and not topic.has_schema):
                replay.edit(topic, {}, score="bigint", price="decimal(12,4)")
        summary = json.loads(module_project.firn("run --format json", code=None).stdout.splitlines()[-1])
        reports, feeds = {report["feed"]: report for report in summary["feeds"]}, replay.feeds()
        for topic in topics:
            name = feeds[str(topic)]
            outcomes[number, topic] = reports[name], rows_of(module_project, name)
    return outcomes


def rows_of(project, name):
    exists = project.spark.catalog.tableExists(f"{project.marts}.{name}")
    return project.sql(f"select * from {{marts}}.{name}").toArrow().to_pylist() if exists else []


@pytest.mark.parametrize("topic", TOPICS, ids=str)
@pytest.mark.parametrize("number", [0, 1], ids=["first", "after_restart"])
def test_the_table_equals_the_database(recording, outcomes, number, topic):
    report, rows = outcomes[number, topic]
    true_rows = recording.rounds[number].tables[topic.connector.kind, topic.table]
    assert (report["error"], report["rejected"]) == (None, 0)
    assert differences(topic.connector, topic.table, rows, true_rows, topic.left_out) == []
