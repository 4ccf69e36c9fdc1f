"""Lands a recording in a project twice, with schema blocks and without, and declares it as a user would."""

import re
from dataclasses import dataclass

import yaml
from feeds.databases.connectors import Connector
from feeds.databases.sink import Sink
from feeds.databases.workload import AFRESH, CONNECTORS, MODES

NOT_LANDED = ("marks", "signals")
UNITS = {"connect": "ms", "microseconds": "us"}


@dataclass(frozen=True)
class Topic:
    connector: Connector
    table: str
    has_schema: bool

    def __str__(self):
        return f"{self.connector.name}{'' if self.has_schema else '_bare'}.{self.connector.schema}.{self.table}"

    @property
    def left_out(self):
        """The columns that only a schema block explains."""
        return () if self.has_schema else _unexplained(self.connector)


TOPICS = [
    Topic(connector, table.removesuffix("_.*"), has_schema)
    for connector in CONNECTORS
    for table in connector.tables
    for has_schema in (True, False)
    if table not in NOT_LANDED
]


class Replay:
    def __init__(self, project, recording):
        self.project, self.recording = project, recording
        self.sinks = {name: Sink(project.root / name) for name in ("topics", *(c.name for c in CONNECTORS))}

    def land(self, number):
        for name, lines in self.recording.rounds[number].messages.items():
            records = [fields for line in lines if not (fields := line.split("\t"))[0].endswith(NOT_LANDED)]
            self.sinks["topics"].write(fields[:3] for fields in records)
            self.sinks[name].write((topic.replace(name, f"{name}_bare", 1), *rest[2:]) for topic, *rest in records)

    def declare(self):
        """One command for all that has schema blocks. The rest needs an export, and each connector's modes."""
        add = f"add --all --format debezium --one-hop --schema {self.project.raw}"
        self.project.firn(f"{add} --path topics")
        for connector in MODES:
            # In these modes the schema block says only that a value is a string.
            amount = {"amount": "decimal(12,2)", "wide": "decimal(38,10)"} if connector.decimal == "string" else {}
            self.edit(Topic(connector, "kinds", True), {"binary_handling": connector.binary}, bytes="binary", **amount)
        for connector in CONNECTORS:
            self.project.write("columns.csv", self.recording.exports[connector.kind])
            options = {
                "decimal_handling": connector.decimal != "double" and connector.decimal,
                "binary_handling": connector.binary.replace("bytes", "base64"),
                "epoch_unit": UNITS.get(connector.time),
                "ignore_columns": "kinds" in connector.tables and ",".join(_unexplained(connector)),
            }
            flags = " ".join(f"--option {name}={value}" for name, value in options.items() if value)
            self.project.firn(f"{add} --path {connector.name} --information-schema columns.csv {flags}")
        for has_schema in (True, False):
            self.edit(Topic(AFRESH, "stock", has_schema), {"resnapshot": "replace"})

    def edit(self, topic, options, **types):
        path = self._files()[str(topic)]
        declaration = yaml.safe_load(path.read_text())
        [table] = declaration["sources"][0]["tables"]
        table["config"]["meta"] |= options
        for column in table["columns"]:
            column["data_type"] = types.get(column["name"], column["data_type"])
        path.write_text(yaml.safe_dump(declaration))

    def remove(self, topic):
        name = self.feeds()[str(topic)]
        for path in (f"staging/src_{name}.yml", f"marts/{name}.sql", f"marts/{name}.yml"):
            (self.project.root / "models" / path).unlink()

    def feeds(self):
        """The name of each topic's feed."""
        return {topic: path.stem.removeprefix("src_") for topic, path in self._files().items()}

    def _files(self):
        files = self.project.root.glob("models/staging/src_*.yml")
        return {re.search(r"path: \w+/([\w.]+)", path.read_text())[1]: path for path in files}


def _unexplained(connector):
    columns = []
    if connector.decimal == "precise":
        columns += ["widest"]
    if connector.decimal == "double":
        columns += ["wide", "widest"]  # Rounded up past their declared size.
    if connector.kind == "mariadb" and connector.decimal == "string":
        columns += ["big_up"]  # In base64, while the other decimals are digits.
    return tuple(columns)
