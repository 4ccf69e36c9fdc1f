"""The ratios that Firn is held to."""

from contextlib import suppress

from tabulate import tabulate

from benchmarks import feeds, plans
from benchmarks.figures import Figures, batch_case, cycle_case, load_case

SPREAD, RECENT, LARGE = batch_case(10, 0.1, "spread"), batch_case(10, 0.1, "recent"), batch_case(10, 10, "spread")
MODEL, COLD, CYCLE, USUAL = "firn, one model", "firn run, cold", "firn --follow cycle", "usual job"
QUERY, MEMORY, FILES = "the report as a query", "firn's memory (MB)", "the server's files (open)"
FIRST, HUNDREDTH, LAST = (cycle_case(10, cycle) for cycle in (20, 100, 200))

# What is compared, the two figures to divide, and the least ratio that meets the goal.
SPEED_UPS = [
    ("One model against the usual job", (SPREAD, USUAL), (SPREAD, MODEL), 25),
    ("One model against the expert job", (SPREAD, "expert job"), (SPREAD, MODEL), 1),
    ("A cold `firn run` against the usual job", (SPREAD, USUAL), (SPREAD, COLD), 4),
    ("A `--follow` cycle against stock dbt", (SPREAD, "stock dbt"), (SPREAD, CYCLE), 10),
    ("The same with recent keys", (RECENT, "stock dbt"), (RECENT, CYCLE), 2),
    ("One model against the usual job, 10% batch", (LARGE, USUAL), (LARGE, MODEL), 1),
]
# The same, with the greatest ratio.
GROWTHS = [
    ("A cycle with recent keys, scale 10 over scale 1", (RECENT, CYCLE), (batch_case(1, 0.1, "recent"), CYCLE), 1.5),
    ("The first load over one plain write", (load_case(10), COLD), (load_case(10), USUAL), 3.5),
    ("One model after 100 batches", (HUNDREDTH, MODEL), (FIRST, MODEL), 1.3),
    ("The report as a query after 100 batches", (HUNDREDTH, QUERY), (FIRST, QUERY), 1.3),
    ("A cycle among many feeds over one feed", (feeds.CASE, feeds.AMONG_MANY), (feeds.CASE, feeds.ALONE), 3),
    ("Memory of the first load, scale 10 over scale 1", (load_case(10), MEMORY), (load_case(1), MEMORY), 1.1),
    ("Memory after 200 cycles", (LAST, MEMORY), (FIRST, MEMORY), 1.1),
    ("The server's open files after 200 cycles", (LAST, FILES), (FIRST, FILES), 1.1),
]


def table(figures: Figures) -> str:
    """Leaves out the goals whose cases were not run."""
    rows = []
    for bound, goals in (("at least", SPEED_UPS), ("at most", GROWTHS)):
        for what, over, under, goal in goals:
            with suppress(KeyError):
                ratio = figures.median(*over) / figures.median(*under)
                is_met = ratio >= goal if goals is SPEED_UPS else ratio <= goal
                rows.append([what, f"{ratio:.2f}", f"{bound} {goal}", "yes" if is_met else "no"])
    models = [case for case in figures if plans.AUTO in figures[case]]
    if worst := max(
        (figures.median(case, plans.AUTO) / figures.median(case, plans.FULL) for case in models), default=0
    ):
        rows.append(
            ["`auto` over a recompute, at worst", f"{worst:.2f}", "at most 1.3", "yes" if worst <= 1.3 else "no"]
        )
    return tabulate(rows, ["What", "Ratio", "Goal", "Met"], tablefmt="github", disable_numparse=True)
