"""Drives a project made by `firn init` the way a user would."""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
import uuid
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from firn.cli.main import main
from firn.project.context import Project
from firn.project.init import init_project

REPOSITORY = Path(__file__).parents[1]
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def in_any_order(rows):
    return sorted((tuple(row) for row in rows), key=repr)


@dataclass(frozen=True)
class Ran:
    code: int
    output: str
    stdout: str

    def expect(self, code):
        __tracebackhide__ = True
        if code is not None and self.code != code:
            raise AssertionError(f"exit {self.code}, not {code}:\n{self.output[-8000:]}")
        return self


class Lake:
    """A project whose schemas are `raw`, `staging`, `marts` and `state`; SQL may write them as {raw} and so on."""

    def __init__(self, server, root):
        self.server, self.root = server, root
        self.prefix = f"t{uuid.uuid4().hex[:8]}"
        self.schemas = {zone: f"{self.prefix}_{zone}" for zone in ("raw", "staging", "marts")}
        self.schemas["state"] = f"{self.prefix}_firn_state"
        self.raw, self.staging, self.marts, self.state = self.schemas.values()
        self.warehouse = server.home / "warehouse"
        init_project(root)
        profiles = root / "profiles.yml"
        profiles.write_text(profiles.read_text().replace("'FIRN_SCHEMA', 'default'", f"'FIRN_SCHEMA', '{self.prefix}'"))
        self.api = Project(root)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()

    @property
    def spark(self):
        return self.server.spark

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def set_vars(self, **values):
        with (self.root / "dbt_project.yml").open("a") as config:
            config.write(f"\nvars: {json.dumps(values)}\n")

    def set_session(self, settings):
        """Spark settings for dbt's sessions. The Thrift server passes over those that lack the prefix."""
        profiles = self.root / "profiles.yml"
        prefixed = {f"set:hiveconf:{key}": value for key, value in settings.items()}
        listed = f"server_side_parameters: {json.dumps(prefixed)}"
        profiles.write_text(re.sub(r"( +)method: thrift", rf"\g<0>\n\1{listed}", profiles.read_text(), count=1))

    def model(self, name, sql, folder="marts", **config):
        """With a unique_key it is an incremental merge model, which has dbt's semantics unless `meta` says more."""
        if "unique_key" in config:
            config = {"materialized": "incremental", "incremental_strategy": "merge", **config}
        settings = ", ".join(f"{key}={value!r}" for key, value in config.items())
        header = f"{{{{ config({settings}) }}}}\n" if config else ""
        self.write(f"models/{folder}/{name}.sql", header + textwrap.dedent(sql))

    def followed(self, name, sql, **config):
        """A model that follows changes whatever the cost."""
        self.model(name, sql, **{"meta": {"firn_refresh": "incremental"}, **config})

    def add(self, name, arguments):
        """`firn add` for the folder landing/NAME."""
        (self.root / "landing" / name).mkdir(parents=True, exist_ok=True)
        added = self.firn(f"add {name} --path landing/{name} --schema {self.raw} {arguments}")
        # Tables as small as the tests' can be cheaper to recompute, and most tests are about following changes.
        for path in self.root.glob(f"models/*/*{name}*.sql"):
            path.write_text(path.read_text().replace("'firn_refresh': 'auto'", "'firn_refresh': 'incremental'"))
        return added

    def firn(self, command, code=0):
        """Runs `firn` in this process, which saves its imports. `code=None` accepts any exit code."""
        with chdir(self.root):
            result = CliRunner().invoke(main, shlex.split(command) if isinstance(command, str) else command)
        return Ran(result.exit_code, result.output, result.stdout).expect(code)

    def dbt(self, command, code=0):
        """Runs dbt in this process; the output is what it logged for the user."""
        from dbt.cli.main import dbtRunner

        lines = []

        def keep(event):
            if event.info.level != "debug":
                lines.append(event.info.msg)

        with chdir(self.root):
            result = dbtRunner(callbacks=[keep]).invoke([*shlex.split(command), "--no-use-colors"])
        output = "\n".join([*lines, str(result.exception or "")])
        return Ran(2 if result.exception else int(not result.success), output, output).expect(code)

    def shell(self, command, code=0, **environment):
        """Runs a command as a process of its own."""
        done = subprocess.run(
            shlex.split(command), cwd=self.root, env=os.environ | environment, capture_output=True, text=True
        )
        return Ran(done.returncode, done.stdout + done.stderr, done.stdout).expect(code)

    def sql(self, statement):
        for zone, schema in self.schemas.items():
            statement = statement.replace(f"{{{zone}}}", schema)
        return self.spark.sql(statement)

    def rows(self, statement):
        """Published rows, in the order of `in_any_order`."""
        return in_any_order(self.sql(statement).collect())


def steps_of(module):
    """A module's functions named step_*, in their order. One test runs them, as each starts where the last ended."""
    return [function for name, function in module.items() if name.startswith("step_")]
