"""Starts, finds and stops the server's JVM."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from firn.core.errors import FirnError
from firn.operations.server import jars, local_io, settings
from firn.operations.server.java import java_version, spark_environment, spark_submit
from firn.project.context import Project, is_listening

THRIFT_SERVER = "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2"
START_SECONDS = 300
STOP_SECONDS = 30
# Throughput matters more here than pauses, and Spark generates a great deal of code.
JVM_OPTIONS = (
    "-XX:+UseParallelGC -XX:InitialRAMPercentage=8 -XX:MetaspaceSize=512m -XX:ReservedCodeCacheSize=512m "
    "-Duser.timezone=UTC"
)


@dataclass(frozen=True)
class LocalServer:
    """The server's process and ports, as its pid file has them."""

    pid: int
    thrift_port: int
    connect_port: int

    def summary(self) -> str:
        """A sentence that says where it answers."""
        return (
            f"The server is running (pid {self.pid}): Thrift on {settings.LOOPBACK}:{self.thrift_port}, "
            f"Spark Connect on {settings.LOOPBACK}:{self.connect_port}."
        )


def pid_file(project: Project) -> Path:
    """The file that records the project's server."""
    return project.home / "server.pid"


def log_file(project: Project) -> Path:
    """The file that gets the server's output."""
    return project.home / "logs" / "server.log"


def find(project: Project) -> LocalServer | None:
    """The project's running server. A pid that now belongs to another program does not count."""
    try:
        server = LocalServer(**json.loads(pid_file(project).read_text()))
        is_ours = str(_properties_file(project)) in psutil.Process(server.pid).cmdline()
    except (OSError, ValueError, TypeError, psutil.Error):
        return None
    return server if is_ours else None


def start(project: Project, on_progress: Callable[[str], None] = lambda _: None) -> LocalServer:
    """Start the project's server unless it is running, and wait until it answers."""
    with project.lock("server"):
        server = find(project) or _launch(project, on_progress)
        if (server.thrift_port, server.connect_port) != (project.thrift_address[1], project.connect_address[1]):
            raise FirnError(f"{server.summary()} Those are not the ports now asked for: run `firn server stop` first.")
        _await_answer(project, server)
        return server


def stop(project: Project) -> LocalServer | None:
    """Stop the project's server, and give it; None if it was not running."""
    server = find(project)
    if server is not None:
        with suppress(psutil.NoSuchProcess):
            jvm = psutil.Process(server.pid)
            jvm.terminate()
            if not _has_ended(jvm, STOP_SECONDS):
                jvm.kill()
                _has_ended(jvm, STOP_SECONDS)
    pid_file(project).unlink(missing_ok=True)
    return server


def _has_ended(process: psutil.Process, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _properties_file(project: Project) -> Path:
    return project.home / "server.properties"


def _launch(project: Project, on_progress: Callable[[str], None]) -> LocalServer:
    host, thrift_port = project.thrift_address
    if host not in (settings.LOOPBACK, "localhost") or project.is_in_process:
        raise FirnError(f"The target {project.target['name']!r} uses a Spark of its own. Choose one on 127.0.0.1.")
    java_version()
    if pid_file(project).exists():
        on_progress("The last server left a stale pid file. Removing it and starting a new one.")
        pid_file(project).unlink()
    _require_free(thrift_port, "FIRN_THRIFT_PORT")
    _require_free(project.connect_address[1], "FIRN_CONNECT_PORT")
    class_path = [str(path) for path in jars.ensure(settings.jars_of(project), on_progress)]

    logging = Path(__file__).with_name("log4j2.properties").as_uri()
    conf = {
        "spark.driver.extraClassPath": os.pathsep.join(class_path),
        "spark.driver.defaultJavaOptions": f"{JVM_OPTIONS} -Dlog4j2.configurationFile={logging}",
        **({"spark.jars": ",".join(class_path)} if project.settings.get("master") else {}),
        **settings.spark_conf(project),
    }
    conf = local_io.added_to(conf)
    # The settings may hold a password, so they go in a private file and not on the command line.
    properties = _properties_file(project)
    properties.touch(mode=0o600)
    properties.write_text("".join(f"{key}={json.dumps(value)[1:-1]}\n" for key, value in conf.items()))
    scratch = project.home / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    (scratch / "hive-local").mkdir(parents=True)
    log_file(project).parent.mkdir(exist_ok=True)
    log_file(project).unlink(missing_ok=True)

    on_progress("Starting Spark")
    with log_file(project).open("a") as log:
        jvm = subprocess.Popen(
            [spark_submit(), "--properties-file", properties, "--class", THRIFT_SERVER, "spark-internal"],
            cwd=scratch,
            env=spark_environment(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    server = LocalServer(jvm.pid, thrift_port, project.connect_address[1])
    pid_file(project).write_text(json.dumps(asdict(server)))
    return server


def _require_free(port: int, variable: str) -> None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((settings.LOOPBACK, port))
        except (OSError, OverflowError) as error:
            raise FirnError(
                f"Port {port} is taken or cannot be used ({error}). "
                f"Stop the program that has it, or choose another with {variable}."
            ) from error


def _await_answer(project: Project, server: LocalServer) -> None:
    from pyhive import hive

    deadline = time.monotonic() + START_SECONDS
    while not all(is_listening(settings.LOOPBACK, port) for port in (server.connect_port, server.thrift_port)):
        time.sleep(0.2)
        if find(project) is None or time.monotonic() > deadline:
            stop(project)
            raise FirnError(f"Spark did not start. The cause is at the end of {log_file(project)}.")
    try:
        # Every Thrift client begins with `use default`, so that namespace must exist. This one only asks for itself.
        with closing(hive.connect(settings.LOOPBACK, server.thrift_port, database="spark_catalog`.`default")) as link:
            link.cursor().execute(f"create namespace if not exists {settings.CATALOG}.default")
    except hive.Error as error:
        stop(project)
        raise FirnError(
            f"Spark started but could not open its catalog. Check `firn: catalog:` in the target; "
            f"the cause is at the end of {log_file(project)}."
        ) from error
