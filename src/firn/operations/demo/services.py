"""PostgreSQL, Kafka and Debezium on loopback, each for as long as its context lasts."""

import base64
import os
import shutil
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from firn.core.errors import Failure, FirnError
from firn.feeds.feed import Feed
from firn.feeds.transports.kafka import sample
from firn.operations.server import jars
from firn.operations.server.java import java_command, spark_home

START_SECONDS = 240
USER = "firn"
AS_A_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
"""Goes in front of a command. PostgreSQL will not run as root, so root runs it as an ordinary user of a namespace."""
_LOGGER = "org.slf4j:slf4j-reload4j:1.7.36"
_BROKER = ("org.apache.kafka:kafka_2.13:3.9.0", _LOGGER)
_CONNECT = (
    *("org.apache.kafka:connect-runtime:3.9.0", "org.apache.kafka:connect-json:3.9.0"),
    *("io.debezium:debezium-connector-postgres:3.1.1.Final", _LOGGER),
)
_LOGGING = {
    "log4j.rootLogger": "INFO, out",
    "log4j.appender.out": "org.apache.log4j.ConsoleAppender",
    "log4j.appender.out.layout": "org.apache.log4j.SimpleLayout",
}


def free_port() -> int:
    """A port on loopback that no program has now."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def running(
    command: Sequence[str | Path], log: Path, ready: str | Callable[[], bool], **options: Any
) -> Iterator[None]:
    """Run a server while the block lasts. `ready` is a test of whether it has started, or what it logs then."""
    with log.open("w") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not (ready() if callable(ready) else ready in log.read_text()):
            if server.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{log.stem} did not start. The end of {log}:\n{log.read_text()[-2000:]}")
            time.sleep(0.3)
        yield
    finally:
        server.terminate()
        try:
            server.wait(15)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def postgresql_programs() -> Path:
    """The folder of this machine's initdb, postgres and psql."""
    places = [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
    if (found := shutil.which("initdb", path=os.pathsep.join(places))) is None:
        raise FirnError(
            "PostgreSQL's server is not installed. Install it (`apt install postgresql`, `brew install postgresql`), "
            "so that initdb is on the PATH."
        )
    return Path(found).resolve().parent


@contextmanager
def postgresql(folder: Path, programs: Path) -> Iterator[int]:
    """Run PostgreSQL, and give its port. USER may enter the database postgres without a password."""
    data, port = str(folder / "pg"), free_port()
    create = [str(programs / "initdb"), "-U", USER, "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync", data]
    run([*AS_A_USER, *create])
    serve = [str(programs / "postgres"), "-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
    with running([*AS_A_USER, *serve, "--wal_level=logical"], folder / "postgresql.log", "ready to accept connections"):
        yield port


@contextmanager
def kafka(folder: Path, listeners: Sequence[str] = (), settings: Mapping[str, object] | None = None) -> Iterator[str]:
    """Run a Kafka broker, and give the address of its plain listener."""
    address, controller = (f"127.0.0.1:{free_port()}" for _ in range(2))
    own = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{controller}",
        "listeners": ",".join([f"PLAINTEXT://{address}", f"CONTROLLER://{controller}", *listeners]),
        "controller.listener.names": "CONTROLLER",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "log.dirs": "kafka",
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        "num.partitions": 3,
    }
    file = _properties(folder / "kafka.properties", own | dict(settings or {}))
    java = _java(folder, jars.program("kafka-3.9.0", _BROKER))
    cluster = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
    run([*java, "kafka.tools.StorageTool", "format", "-t", cluster, "-c", file], cwd=folder)
    with running([*java, "kafka.Kafka", file], folder / "kafka.log", "Kafka Server started", cwd=folder):
        yield address


@contextmanager
def debezium(folder: Path, broker: str, port: int, prefix: str, *awaited: str, **settings: object) -> Iterator[None]:
    """Sends the tables of the publication with the prefix's name, and their transactions.

    Its snapshot reaches the broker after it says that it is ready, so it also waits for a row of each `awaited` table.
    """
    worker = {
        "bootstrap.servers": broker,
        **dict.fromkeys(("key.converter", "value.converter"), "org.apache.kafka.connect.json.JsonConverter"),
        "listeners": f"http://127.0.0.1:{free_port()}",
        "plugin.discovery": "service_load",
        "offset.storage.file.filename": f"{prefix}.offsets",
    }
    connector = {
        **dict.fromkeys(("name", "topic.prefix", "publication.name", "slot.name"), prefix),
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": "127.0.0.1",
        "database.port": port,
        "database.user": USER,
        "database.password": "",
        "database.dbname": "postgres",
        "plugin.name": "pgoutput",
        "publication.autocreate.mode": "disabled",
        "provide.transaction.metadata": "true",
        "skipped.operations": "none",
        "poll.interval.ms": 100,
    }
    files = (
        _properties(folder / "worker.properties", worker),
        _properties(folder / f"{prefix}.properties", connector | settings),
    )
    java = _java(folder, jars.program("connect-3.9.0", _CONNECT))
    command = [*java, "org.apache.kafka.connect.cli.ConnectStandalone", *files]
    log, paths = folder / "debezium.log", [f"kafka://{broker}/{prefix}.public.{table}" for table in awaited]

    def is_ready() -> bool:
        feeds = (Feed.declare("awaited", {"format": "debezium", "path": path}) for path in paths)
        return "Processing messages" in log.read_text() and all(sample(feed, 1) for feed in feeds)

    with running(command, log, is_ready, cwd=folder):
        yield


def run(command: Sequence[str], **options: Any) -> str:
    """Run a program to its end, and give its output. If it fails, raise with the end of what it said."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise Failure(f"{Path(command[0]).name} failed: {(done.stderr or done.stdout)[-2000:]}")
    return str(done.stdout)


def _java(folder: Path, libraries: Path) -> list[str]:
    logging = Path(_properties(folder / "log4j.properties", _LOGGING)).as_uri()
    small = ["-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    # Spark's resolver leaves out Scala's library, since Spark has it.
    path = os.pathsep.join([f"{libraries}/*", *map(str, (spark_home() / "jars").glob("scala-library-*.jar"))])
    return [java_command(), *small, f"-Dlog4j.configuration={logging}", "-cp", path]


def _properties(path: Path, settings: Mapping[str, object]) -> str:
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return str(path.resolve())
