"""`firn explain`: has dbt compile the models, and the engine plan them."""

from collections.abc import Mapping, Sequence
from typing import Any

from firn.core.errors import FirnError
from firn.models.explain import Explanation, explain
from firn.project.context import Project


def explain_models(project: Project, selection: Sequence[str]) -> list[Explanation]:
    """Explain the models that dbt's selectors choose. With none, all the models that are tables."""
    chosen = [f"{each},resource_type:model" for each in selection] or ["resource_type:model"]
    compiled = project.dbt("compile", "--no-write-json", "--indirect-selection", "empty", "--select", *chosen)
    if selection and not compiled.nodes:
        raise FirnError(f"There is no model {' or '.join(selection)}. `dbt ls` lists them.")
    nodes: Mapping[str, Any] = project.manifest.nodes
    with project.lakehouse() as lake:
        models = sorted((lake.graph.nodes[each.unique_id] for each in compiled.nodes), key=lambda node: node.name)
        return [
            explain(lake, node, nodes[node.id].compiled_code) for node in models if selection or not node.passes_through
        ]
