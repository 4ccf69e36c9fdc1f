"""The random histories are worth only what they notice. Each rule is broken in turn, and they must find wrong rows."""

import pytest
from faults import break_function
from harness import Lake
from planner.histories.worlds import run_world

from firn.planner.reading import subqueries
from firn.planner.rules import deltas, linear, restrict, sums, supersets, touched

pytestmark = pytest.mark.long
Changes, Restrictor = touched.ChangedInputs, restrict.Restrictor
# The function, a piece of its code, what to put there, and a shape of query that needs the rule.
BREAKS = {
    "both sides of a join change": (Changes._term, "child in later and", "False and", "comma_join"),
    "the right side touches the left": (Changes._preserved, "if self.reach(node.right)", "if not terms", "semi_join"),
    "padding comes and goes": (Changes._padding, ", padded(unmatched, columns)]", "]", "padded_key"),
    "a window touches its partition": (Changes._window, ", others]", "]", "first_rows"),
    "old aggregates": (Changes._both_states, ", self.old(node)]", "]", "group"),
    "rows that leave a limit": (Changes._compared, ", states[::-1])", ",)", "joined_top"),
    "padding is possible": (supersets.possible, "union([matched, ", "union([matched] or [", "padded_chain"),
    "filter again above": (restrict._finished, "part and part.keys is where.keys", "part", "join"),
    "whole partitions": (Restrictor._window, "node.child, whole)", "node.child, part)", "window"),
    "null matches null": (Restrictor._join_values, "not link.condition.is_null_safe", "True", "null_safe_join"),
    "later inputs are old": (deltas._inner, "map(changes.old, order[at + 1 :])", "order[at + 1 :]", "summed"),
    "deltas meet the old right": (deltas._matching, "weight), old_right]", "weight), node.right]", "padded_key"),
    "empty groups go": (sums._KeptGroups.totals, "<> 0", ">= 0", "distinct"),
    "a sum of nulls is null": (sums._KeptGroups._result, "> 0", ">= 0", "group"),
    "not in minds nulls": (subqueries._not_false, "is null", "and false", "tested"),
    "logs serve only the left": (linear.over_written, "holder is node.left", "True", "looked_up"),
}


@pytest.mark.parametrize(("function", "piece", "broken", "shape"), BREAKS.values(), ids=BREAKS)
def test_a_broken_rule_is_noticed(function, piece, broken, shape, monkeypatch, server, tmp_path):
    """The product's own audit may be the first to notice."""
    break_function(monkeypatch, function, piece, broken)
    for seed in range(30):
        with Lake(server, tmp_path / f"lake{seed}") as lake:
            faults = run_world(lake, seed, count=10, batches=4, shapes=[shape], most_jobs=6).faults.values()
        if any(fault.startswith("wrong rows") or "its audit found" in fault for fault in faults):
            return
    pytest.fail("no history noticed")
