"""A project's tests as the gate knows them, and what a run's results add to the record."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from firn.lake.ledger import Passes
from firn.models.graph import DbtNode, Graph
from firn.releases.gate import GateTest

_DEFINING = ("where", "severity", "warn_if", "error_if", "fail_calc")


def id_of(graph: Graph, test: DbtNode) -> str:
    """The id under which a test's passes are recorded. It changes when the test, or a unit test's model, is edited."""
    if test.kind == "unit_test":
        definition = [test.code, *(graph.nodes[id].code for id in test.parents if id in graph.nodes)]
    else:
        definition = [test.code, *(str(test.config.get(name)) for name in _DEFINING)]
    return f"{test.id}@{hashlib.md5('|'.join(definition).encode(), usedforsecurity=False).hexdigest()[:8]}"


@lru_cache(maxsize=1)
def tests_of(graph: Graph) -> dict[str, GateTest]:
    """The tests that concern a managed table, by their nodes' ids."""
    readers: dict[str, list[str]] = {}
    for name, node in graph.managed.items():
        for id in graph.lineage(node).reads:
            readers.setdefault(id, []).append(name)

    tests = {}
    for node in graph.nodes.values():
        if node.kind not in ("test", "unit_test"):
            continue
        managed = tuple(name for name in graph.lineage(node).inputs if name in graph.managed)
        guards = tuple(dict.fromkeys(name for id in node.parents for name in readers.get(id, ())))
        if node.kind == "unit_test":
            model = graph.nodes.get(node.parents[0]) if node.parents else None
            guards, managed = (model.table,) if model and model.table in graph.managed else guards, ()
        if managed or guards:
            can_fail = str(node.config.get("severity")).lower() != "warn"
            tests[node.id] = GateTest(id_of(graph, node), node.name, managed, () if managed else guards, can_fail)
    return tests


def passes_after(
    recorded: Passes, tests: Mapping[str, GateTest], results: Mapping[str, bool], tested: Passes
) -> Passes:
    """Add a run's results to the record of the versions on which each test last passed.

    A failure withdraws its pass.
    """
    passes = {test.id: recorded[test.id] for test in tests.values() if test.id in recorded}
    for node, test in tests.items():
        if node in results:
            passes.pop(test.id, None)
            passes |= {test.id: tested.get(node, {})} if results[node] else {}
    return passes


def failed_unit_tests(
    recorded: Collection[str], tests: Mapping[str, GateTest], results: Mapping[str, bool]
) -> tuple[str, ...]:
    """The node ids of the unit tests that have failed, in this run or before, and have not been seen to pass since."""
    return tuple(node for node in tests if is_unit_test(node) and not results.get(node, node not in recorded))


def due(tests: Mapping[str, GateTest], failed_units: Collection[str], *, all_units: bool) -> Sequence[GateTest]:
    """The tests that drafts must have passed. Without `all_units`, a unit test counts only if it last failed.

    dbt advises leaving unit tests out in production, so a command that runs tests waits for none that it left out.
    """
    return [test for node, test in tests.items() if all_units or not is_unit_test(node) or node in failed_units]


def is_unit_test(node_id: str) -> bool:
    """Whether a node's id is that of a unit test."""
    return node_id.startswith("unit_test.")
