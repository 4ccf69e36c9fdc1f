"""The examples on a standalone cluster with a PostgreSQL catalog, read by Trino as Athena would read them."""

import json
import re
from decimal import Decimal, InvalidOperation

import pytest
from harness import REPOSITORY
from servers import postgresql, spark_cluster, trino

pytestmark = pytest.mark.own_server


def in_spark_sql(athena):
    sql = re.sub(r'"(\w+)\$(\w+)"', r"\1.\2", athena).replace('"', "`")
    sql = re.sub(r"cross join unnest\((\w+)\) as (\w+) \((.*?)\)", r"lateral view explode(\1) \2 as \3", sql)
    return sql


def comparable(rows):
    """The engines write the same number or time in different ways."""

    def plain(value):
        if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d \d", value):
            return value.removesuffix(" UTC")[:23]
        try:
            return round(Decimal(str(value)), 9).normalize()
        except InvalidOperation:
            return value

    return sorted(([plain(value) for value in row] for row in rows), key=str)


def test_the_examples_on_a_cluster_and_every_shipped_query_on_trino(deployment, tmp_path):
    warehouse = f"file://{tmp_path}/warehouse"
    with postgresql(tmp_path) as catalog, spark_cluster(tmp_path) as master:
        lake = deployment("postgres", FIRN_CATALOG_URI=catalog, FIRN_WAREHOUSE=warehouse, FIRN_SPARK_MASTER=master)
        with lake.demo() as output:
            assert "4.7715916346582" in output
            assert all(any((tmp_path / worker).iterdir()) for worker in ("worker1", "worker2"))
            assert lake.query("select count(*) > 0 from marts.fct_product_stock.delete_files") == ["true"]

            [first] = json.loads(
                lake.run(
                    ["firn", "query", "select * from firn_state.releases where release = 1", "--format", "json"]
                ).stdout
            )
            [before_changes] = lake.query("select created_at from firn_state.releases where release = 2")
            values = {
                "<snapshot_id>": first["snapshots"]["marts.fct_product_stock"],
                "<utc_time>": before_changes[:23],
                "?": 1,
                **{f"<{name.split('.')[1]}_snapshot_id>": snapshot for name, snapshot in first["snapshots"].items()},
            }
            with trino(tmp_path / "trino", catalog, warehouse) as read:
                for path in sorted((REPOSITORY / "deploy/athena").glob("*.sql")):
                    sql = re.sub(r"--.*", "", path.read_text()).strip()
                    sql = re.sub(r"<\w+>|\?", lambda found: str(values[found[0]]), sql)
                    by_spark = json.loads(lake.run(["firn", "query", in_spark_sql(sql), "--format", "json"]).stdout)
                    assert by_spark, path.name
                    assert comparable(read(sql)) == comparable(row.values() for row in by_spark), path.name
                    if path.stem.startswith("stock_as_of"):
                        assert 103 in [row["product_id"] for row in by_spark]
            lake.assert_erases_a_customer()
