"""Runs dbt in this process, keeping the parsed project between commands."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dbt.cli.main import dbtRunner, dbtRunnerResult
from dbt.contracts.graph.manifest import Manifest

from firn.core.errors import Failure, FirnError, without_trace
from firn.project import dbt_startup, files

if TYPE_CHECKING:
    from firn.project.context import Project

Listener = Callable[[Any], None]

# The key in dbt's `graph` under which the macros keep what one invocation has learnt.
MEMO = "firn"


@dataclass(frozen=True)
class NodeResult:
    unique_id: str
    status: str
    message: str
    seconds: float

    @property
    def failed(self) -> bool:
        return self.status in ("error", "fail", "runtime error")


@dataclass(frozen=True)
class DbtResult:
    success: bool
    nodes: tuple[NodeResult, ...]
    reply: Any
    """What a macro handed to `firn.reply`."""


class Dbt:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._manifest: Manifest | None = None
        self._parsed_from: files.Stamps = []
        dbt_startup.shorten(project.home / "cache")

    def manifest(self) -> Manifest:
        stamps = files.stamps(self._project.root)
        if self._manifest is None or stamps != self._parsed_from:
            parsed = self._run(None, ["parse", "--no-write-json"], quiet=True).result
            assert isinstance(parsed, Manifest)
            self._manifest, self._parsed_from = parsed, stamps
        return self._manifest

    def invoke(self, *args: str, quiet: bool = False, listeners: Sequence[Listener] = ()) -> DbtResult:
        manifest = self.manifest()
        _forget_compilation(manifest)
        outcome = self._run(manifest, list(args), quiet=quiet, listeners=listeners)
        nodes = tuple(
            NodeResult(
                result.node.unique_id if hasattr(result, "node") else result.unique_id,
                str(result.status),
                without_trace(result.message or ""),
                result.execution_time,
            )
            for result in getattr(outcome.result, "results", ())
        )
        return DbtResult(outcome.success, nodes, manifest.flat_graph.pop(MEMO, {}).get("reply"))

    def operation(self, macro: str, args: dict[str, Any], on_message: Callable[[str], None]) -> Any:
        errors = []

        def listen(event: Any) -> None:
            if event.info.name == "JinjaLogInfo":
                on_message(event.data.msg)
            elif event.info.name in ("RunningOperationCaughtError", "RunningOperationUncaughtError"):
                errors.append(event.data.exc)

        command = ("run-operation", macro, "--args", json.dumps(args), "--no-write-json")
        result = self.invoke(*command, quiet=True, listeners=[listen])
        if not result.success:
            raise Failure(_first_cause(without_trace("\n".join(errors))))
        return result.reply

    def _run(
        self, manifest: Manifest | None, args: list[str], *, quiet: bool, listeners: Sequence[Listener] = ()
    ) -> dbtRunnerResult:
        if self._project.target_name:
            args += ["--target", self._project.target_name]
        file_level = os.environ.get("DBT_LOG_LEVEL_FILE", "debug")
        args += ["--log-level", "none", "--log-level-file", file_level, "--no-use-colors"]
        listeners = listeners if quiet else [*listeners, _show]
        with chdir(self._project.root):
            outcome = dbtRunner(manifest, list(listeners)).invoke(args)
        if outcome.exception is not None:
            if not isinstance(outcome.exception, Exception):
                raise outcome.exception
            raise FirnError(f"dbt could not run: {without_trace(str(outcome.exception))}") from outcome.exception
        return outcome


def _show(event: Any) -> None:
    """dbt's own progress lines, but for the JVM's traces, which stay in dbt's log file."""
    if event.info.level != "debug":
        print(without_trace(event.info.msg, limit=100_000), flush=True)


def _forget_compilation(manifest: Manifest) -> None:
    """dbt adds ephemeral models to a node's SQL once per manifest; a second command needs them added again."""
    for node in manifest.nodes.values():
        if getattr(node, "extra_ctes_injected", False):
            vars(node).update(compiled=False, extra_ctes_injected=False, extra_ctes=[])


def _first_cause(message: str) -> str:
    """A macro's error without the chain of macros that led to it."""
    lines = [line.strip() for line in message.split("> in macro")[0].splitlines()]
    wrappers = ("Compilation Error", "Database Error", "Runtime Error", "Encountered an error")
    return "\n".join(line for line in lines if line and not line.startswith(wrappers)) or message
