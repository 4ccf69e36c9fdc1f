"""Real servers on loopback that stand in for AWS: PostgreSQL, a Spark standalone cluster, and Trino for Athena."""

import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import requests

from firn.operations.demo import services
from firn.operations.demo.services import free_port, running
from firn.operations.server import jars
from firn.operations.server.java import spark_environment, spark_home
from firn.project.context import is_listening


def installed(name, package):
    """A program from conda-forge, kept beside the cached jars."""
    folder = jars.cache_folder().parent / "tools" / name
    if not (folder / "conda-meta").is_dir():
        if shutil.which("micromamba") is None:
            pytest.fail(f"These tests install {package} with micromamba. Put that on the PATH.")
        subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", package], check=True)
    return folder


def postgresql_programs():
    return installed("postgresql", "postgresql=17") / "bin"


@contextmanager
def postgresql(folder):
    """Gives the JDBC address of a database that the user firn may enter without a password."""
    with services.postgresql(folder, postgresql_programs()) as port:
        yield f"jdbc:postgresql://127.0.0.1:{port}/postgres"


@contextmanager
def spark_cluster(folder):
    """Gives the address of a master with two workers."""
    port, launcher = free_port(), spark_home() / "bin" / "spark-class"
    master = f"spark://127.0.0.1:{port}"
    environment = spark_environment() | {
        "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1"
    }
    on_loopback = ["--host", "127.0.0.1", "--webui-port", "0"]
    with ExitStack() as stack:
        command = [launcher, "org.apache.spark.deploy.master.Master", *on_loopback, "--port", str(port)]
        stack.enter_context(
            running(command, folder / "master.log", lambda: is_listening("127.0.0.1", port), env=environment)
        )
        for name in ("worker1", "worker2"):
            log = folder / f"{name}.log"
            size = ["--cores", "1", "--memory", "2g", "--work-dir", folder / name]
            command = [launcher, "org.apache.spark.deploy.worker.Worker", *on_loopback, *size, master]
            stack.enter_context(
                running(command, log, lambda log=log: "Successfully registered" in log.read_text(), env=environment)
            )
        yield master


@contextmanager
def trino(folder, catalog_uri, warehouse):
    """Gives a function from SQL to its rows, on the Iceberg catalog at that address."""
    tools, port = installed("trino", "trino-server=434"), free_port()
    home = next(tools.glob("**/plugin/iceberg")).parents[1]
    for path in ("etc/catalog", "plugin"):
        (folder / path).mkdir(parents=True)
    (folder / "plugin/iceberg").symlink_to(home / "plugin/iceberg")
    (folder / "etc/config.properties").write_text(
        f"node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\nplugin.dir={folder}/plugin\n"
        f"http-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}\nhttp-server.log.enabled=false\n"
    )
    (folder / "etc/catalog/lake.properties").write_text(
        "connector.name=iceberg\niceberg.catalog.type=jdbc\n"
        + "".join(
            f"iceberg.jdbc-catalog.{key}={value}\n"
            for key, value in {
                "driver-class": "org.postgresql.Driver",
                "connection-url": catalog_uri,
                "connection-user": "firn",
                "catalog-name": "firn",
                "default-warehouse-dir": warehouse,
            }.items()
        )
    )
    java = next((Path(path) for path in tools.glob("lib/jvm/bin/java")), "java")
    options = [
        "-Xmx2g",
        "-XX:TieredStopAtLevel=1",
        "-Djdk.attach.allowAttachSelf=true",
        "-Dconfig=etc/config.properties",
    ]
    log = folder / "trino.log"

    def rows(sql, attempts=30):
        headers = {"X-Trino-User": "reader", "X-Trino-Catalog": "lake", "X-Trino-Time-Zone": "UTC"}
        headers["X-Trino-Client-Capabilities"] = "PARAMETRIC_DATETIME"
        reply, found = requests.post(f"http://127.0.0.1:{port}/v1/statement", sql, headers=headers).json(), []
        while "error" not in reply and "nextUri" in reply:
            reply = requests.get(reply["nextUri"], headers=headers).json()
            found += reply.get("data", [])
        # For a moment after it starts, Trino has not yet found itself as a worker.
        if attempts and "No nodes available" in reply.get("error", {}).get("message", ""):
            time.sleep(1)
            return rows(sql, attempts - 1)
        assert "error" not in reply, f"{reply['error']['message']}\n{sql}"
        return found

    command = [java, "-cp", f"{home}/lib/*", *options, "io.trino.server.TrinoServer"]
    with running(command, log, lambda: "SERVER STARTED" in log.read_text(), cwd=folder):
        yield rows
