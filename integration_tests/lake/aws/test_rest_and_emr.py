"""The targets `rest`, on Iceberg's reference REST catalog, and `emr`, on a server that the project did not start."""

import os
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from ivy import classified

from firn.operations.demo.services import free_port, running
from firn.operations.server import jars
from firn.operations.server.java import java_command, spark_home
from firn.project.context import is_listening

pytestmark = pytest.mark.own_server
LIBRARIES = (
    "org.apache.iceberg:iceberg-core:1.11.0",
    "org.eclipse.jetty:jetty-servlet:11.0.26",
    jars.SQLITE.coordinates,
)


@contextmanager
def rest_catalog(folder):
    port, hadoop = free_port(), [*(spark_home() / "jars").glob("hadoop-client-*.jar")]
    path = [f"{jars.program('rest-1.11.0', LIBRARIES)}/*", classified(f"{LIBRARIES[0]}:tests"), *hadoop]
    source = Path(__file__).with_name("RestCatalog.java")
    command = [java_command(), "-cp", os.pathsep.join(map(str, path)), source, str(port), folder]
    with running(command, folder / "rest.log", partial(is_listening, "127.0.0.1", port)):
        yield f"http://127.0.0.1:{port}"


def test_the_demo_on_a_rest_catalog_and_a_cycle_through_the_emr_target(deployment, tmp_path):
    with rest_catalog(tmp_path) as address:
        lake = deployment("rest", FIRN_CATALOG_URI=address, FIRN_WAREHOUSE=f"file://{tmp_path}/warehouse")
        with lake.demo() as output:
            assert "4.7715916346582" in output
            assert (tmp_path / "warehouse/marts/fct_reviews/metadata").is_dir()
            lake.assert_erases_a_customer()

            (lake.root / "models/marts/rpt_emr.sql").write_text("select count(*) as n from {{ ref('fct_reviews') }}")
            lake.run("firn run", DBT_TARGET="emr", FIRN_HOST="127.0.0.1")
            assert lake.query("select n from marts.rpt_emr") == lake.query("select count(*) from marts.fct_reviews")
