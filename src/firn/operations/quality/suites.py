"""Finds the suites of a project: checks/MODEL.yml holds the expectations of that model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firn.core.errors import FirnError
from firn.project.context import Project
from firn.project.files import CHECKS, read_yaml


@dataclass(frozen=True)
class QualitySuite:
    """The expectations of one model, as its file in checks/ gives them."""

    name: str
    table: str
    path: Path
    expectations: list[dict[str, Any]]


def suites_of(project: Project) -> list[QualitySuite]:
    """Read every suite of the project. One that is malformed or names no model is an error."""
    suites = []
    for path in sorted((project.root / CHECKS).glob("*.y*ml")):
        shown = path.relative_to(project.root)
        nodes = [node for node in project.manifest.nodes.values() if node.name == path.stem and node.is_relational]
        if not nodes:
            raise FirnError(f"{shown}: there is no model {path.stem}. Name the file after the model that it checks.")
        expectations = read_yaml(path).get("expectations")
        if not isinstance(expectations, list) or not all(isinstance(e, dict) and "type" in e for e in expectations):
            raise FirnError(f"{shown}: it needs `expectations:`, a list in which each has a `type` and its arguments.")
        suites.append(QualitySuite(path.stem, f"{nodes[0].schema}.{nodes[0].alias}", shown, expectations))
    return suites


def suites_named(project: Project, models: Sequence[str]) -> list[QualitySuite]:
    """The suites of these models or tables, or all. It is an error if one is missing, or there is none."""
    suites = [suite for suite in suites_of(project) if not models or {suite.name, suite.table} & set(models)]
    missing = [model for model in models if not any(model in (suite.name, suite.table) for suite in suites)]
    if missing or not suites:
        raise FirnError(f"There is no suite checks/{next(iter(missing), 'MODEL')}.yml. See docs/quality.md.")
    return suites
