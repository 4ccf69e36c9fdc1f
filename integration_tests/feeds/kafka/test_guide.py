"""The guide from PostgreSQL and Kafka to a report, with a real Debezium between them; and the demo of the same."""

import os

import pytest
from project.manual import blocks, run_script
from servers import postgresql_programs

from firn.operations.demo import services

pytestmark = pytest.mark.long


def with_postgresql():
    return f"{postgresql_programs()}{os.pathsep}{os.environ['PATH']}"


def test_the_guide(server, broker, database, tmp_path):
    page = "docs/guide-kafka.md"
    database.run(*blocks(page, "sql"))
    environment = {"KAFKA": broker.address, "PATH": with_postgresql()}
    environment |= {"PGHOST": "127.0.0.1", "PGPORT": str(database.port), "PGUSER": "firn", "PGDATABASE": "postgres"}
    script = (
        "".join(blocks(page, "sh")).replace(" marts.", " guide_marts.").replace("--all", "--all --schema guide_raw")
    )
    with services.debezium(tmp_path, broker.address, database.port, "shop", "orders", "order_lines"):
        output = run_script(server, tmp_path, script, FIRN_SCHEMA="guide", FIRN_LOCK_WAIT="600", **environment)
    for shown in blocks(page, "text"):
        assert shown in output


def test_the_demo(server, tmp_path):
    output = run_script(server, tmp_path, "firn demo --kafka", PATH=with_postgresql())
    print(output)
    assert "orders: 1 changed, against 2 rows of public.orders" in output
    assert [line.split() for line in output.rpartition("The report:")[2].splitlines()[3:5]] == [
        ["1", "Harbour", "cafe", "12.50", "2", "12.50"],
        ["2", "Town", "library", "21.00", "2", "21.00"],
    ]
