"""Finds the suites of a project: checks/MODEL.yml holds the expectations of that model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firn.core.errors import FirnError
from firn.project.context import Project
from firn.project.files import CHECKS
from firn.project.profile import read_yaml


@dataclass(frozen=True)
class Suite:
    name: str
    table: str
    path: Path
    expectations: list[dict[str, Any]]


def suites_of(project: Project) -> list[Suite]:
    suites = []
    for path in sorted((project.root / CHECKS).glob("*.y*ml")):
        shown = path.relative_to(project.root)
        nodes = [node for node in project.manifest.nodes.values() if node.name == path.stem and node.is_relational]
        if not nodes:
            raise FirnError(f"{shown}: there is no model {path.stem}. Name the file after the model that it checks.")
        expectations = read_yaml(path).get("expectations")
        if not isinstance(expectations, list) or not all(isinstance(e, dict) and "type" in e for e in expectations):
            raise FirnError(f"{shown}: it needs `expectations:`, a list in which each has a `type` and its arguments.")
        suites.append(Suite(path.stem, f"{nodes[0].schema}.{nodes[0].alias}", shown, expectations))
    return suites
