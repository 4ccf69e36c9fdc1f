"""Debezium's connectors in its embedded engine, all in one JVM."""

import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from firn.operations.server import jars
from firn.operations.server.java import java_command

VERSION = "3.1.1.Final"
PACKAGES = [
    *(f"io.debezium:debezium-{part}:{VERSION}" for part in ("embedded", "connector-postgres", "connector-mysql")),
    "org.slf4j:slf4j-simple:1.7.36",
]


@dataclass(frozen=True)
class Connector:
    name: str
    """Also the prefix of its topics."""
    kind: str
    tables: tuple[str, ...]
    decimal: str = "precise"
    binary: str = "bytes"
    time: str = "adaptive_time_microseconds"
    settings: dict = field(default_factory=dict, hash=False)

    @property
    def schema(self):
        return "public" if self.kind == "postgresql" else "shop"

    def configuration(self, port):
        common = {
            "name": self.name,
            "topic.prefix": self.name,
            "database.hostname": "127.0.0.1",
            "database.port": port,
            "database.password": "",
            "table.include.list": ",".join(f"{self.schema}.{table}" for table in (*self.tables, "marks")),
            "skipped.operations": "none",
            "decimal.handling.mode": self.decimal,
            "binary.handling.mode": self.binary,
            "time.precision.mode": self.time,
            "offset.storage.file.filename": f"{self.name}.offsets",
            "offset.flush.interval.ms": 0,
            "poll.interval.ms": 200,
        }
        postgresql = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.user": "firn",
            "database.dbname": "postgres",
            "plugin.name": "pgoutput",
            "slot.name": self.name,
            "publication.name": "by_root",
            "publication.autocreate.mode": "disabled",
        }
        mariadb = {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.user": "root",
            "database.server.id": int.from_bytes(self.name.encode()) % 10**9 + 2,
            "database.ssl.mode": "disabled",
            "bigint.unsigned.handling.mode": "precise",
            "enable.time.adjuster": "false",
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": f"{self.name}.history",
        }
        return common | (postgresql if self.kind == "postgresql" else mariadb) | self.settings


class Engine:
    def __init__(self, folder, connectors, process):
        self.folder, self.connectors, self.process = folder, connectors, process

    def wait_for(self, text, connectors=None, more_than=0):
        """Until each connector has sent the text."""
        deadline = time.monotonic() + 400
        for connector in connectors or self.connectors:
            while (self.folder / f"{connector.name}.journal").read_bytes().count(text.encode()) <= more_than:
                is_alive = self.process.poll() is None and time.monotonic() < deadline
                assert is_alive, f"{connector.name} lacks {text}\n{(self.folder / 'debezium.log').read_text()[-6000:]}"
                time.sleep(0.5)


@contextmanager
def debezium(folder, connectors, databases):
    """Runs the connectors from where they were, and at the end kills them."""
    for connector in connectors:
        settings = connector.configuration(databases[connector.kind].port)
        (folder / f"{connector.name}.properties").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        (folder / f"{connector.name}.journal").touch()
    options = ["-Xmx600m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.timezone=UTC"]
    program = ["-cp", f"{jars.program(f'debezium-{VERSION}', PACKAGES)}/*", Path(__file__).with_name("Sink.java")]
    with (folder / "debezium.log").open("a") as log:
        command = [java_command(), *options, *program, *(connector.name for connector in connectors)]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        yield Engine(folder, connectors, process)
    finally:
        process.kill()
        process.wait()
