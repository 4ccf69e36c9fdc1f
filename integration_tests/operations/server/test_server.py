"""What can go wrong before Spark starts, and the commands' shared behaviour. No test here starts a second server."""

import json
import os
import socket
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from pyhive import hive

from firn.operations.demo.services import free_port
from firn.operations.server import jars, process


@pytest.fixture
def ports():
    return {"FIRN_THRIFT_PORT": str(free_port()), "FIRN_CONNECT_PORT": str(free_port())}


def test_no_java(project, ports, tmp_path):
    assert "Install Java 17" in project.shell("firn server start", code=2, JAVA_HOME=str(tmp_path), **ports).output


def test_a_taken_port_after_a_stale_pid_file(project, ports):
    # The pid is this test's own: a live process that is not the server must be left alone.
    project.write(".firn/server.pid", json.dumps({"pid": os.getpid(), "thrift_port": 1, "connect_port": 2}))
    assert "pid file is stale" in project.shell("firn server status", code=1).output
    with socket.create_server(("127.0.0.1", int(ports["FIRN_CONNECT_PORT"]))):
        output = project.shell("firn server start", code=2, **ports).output
    assert "stale pid file" in output
    assert "choose another with FIRN_CONNECT_PORT" in output
    assert project.shell("firn server stop").output == "The server is not running.\n"


def test_a_failed_or_altered_download(project, ports, tmp_path):
    environment = {
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "FIRN_MAVEN_MIRROR": (tmp_path / "mirror").as_uri(),
        **ports,
    }
    assert "set FIRN_MAVEN_MIRROR" in project.shell("firn server start", code=2, **environment).output

    for jar in (jars.ICEBERG, *jars.SOURCES, jars.SQLITE):
        group, artifact, version = jar.coordinates.split(":")
        folder = tmp_path.joinpath("mirror", *group.split("."), artifact, version)
        folder.mkdir(parents=True)
        (folder / f"{artifact}-{version}.jar").write_text("not the real one")
    assert "does not match its pinned checksum" in project.shell("firn server start", code=2, **environment).output
    assert list((tmp_path / "cache").rglob("*.jar")) == []


def test_the_server_listens_on_loopback_only_and_sessions_leave_no_files_open(server):
    jvm = psutil.Process(process.find(server).pid)
    listening = {each.laddr.ip for each in jvm.net_connections() if each.status == psutil.CONN_LISTEN}
    assert listening <= {"127.0.0.1", "::ffff:127.0.0.1"}
    for _ in range(20):
        with closing(hive.connect(*server.thrift_address)) as connection:
            connection.cursor().execute("show namespaces like 'default'")
    assert sum("catalog.db" in file.path for file in jvm.open_files()) <= 3


def test_without_a_server_or_a_project_the_message_has_the_fix(project, ports):
    assert "Start it with `firn server start`" in project.shell("firn query 'select 1'", code=2, **ports).output
    assert (
        "target names for this profile are:\n - local" in project.firn("query 'select 1' --target nope", code=2).output
    )
    (project.root / "dbt_project.yml").unlink()
    assert "make one with `firn init DIR`" in project.firn("run", code=2).output


def test_query_formats_and_a_short_error(project):
    sql = (
        "select 1.50 as d, timestamp '2031-03-07 14:15:02.337Z' as t, '' as e, null as n, array(date '2031-03-07') as a"
    )
    assert json.loads(project.shell(f'firn query "{sql}" --format json', TZ="Asia/Tokyo").stdout) == [
        {"d": "1.50", "t": "2031-03-07 14:15:02.337000", "e": "", "n": None, "a": ["2031-03-07"]}
    ]
    as_csv = project.firn(["query", sql, "--format", "csv"]).stdout
    assert as_csv == 'd,t,e,n,a\n1.50,2031-03-07 14:15:02.337000,"",,"[""2031-03-07""]"\n'
    error = project.firn("query 'select nope'", code=1).output
    assert "`nope` cannot be resolved" in error
    assert len(error.splitlines()) <= 2


def test_help_imports_neither_spark_nor_dbt():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "firn", "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "rollback" in done.stdout
    assert not imported & {"pyspark", "dbt", "boto3", "great_expectations", "pyarrow"}
