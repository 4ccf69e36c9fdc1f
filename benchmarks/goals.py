"""The ratios that Firn is held to."""

from collections.abc import Iterator
from contextlib import suppress

from tabulate import tabulate

from benchmarks import demo, feeds, landing, plans, wide
from benchmarks.figures import Figures, batch_case, cycle_case, load_case
from benchmarks.profile import floor_of
from benchmarks.projects import COLD, CYCLE, MODEL

SPREAD, RECENT, LARGE = batch_case(10, 0.1, "spread"), batch_case(10, 0.1, "recent"), batch_case(10, 10, "spread")
SMALL = batch_case(1, 0.1, "spread")
USUAL = "usual job"
QUERY, MEMORY, FILES = "the report as a query", "firn's memory (MB)", "the server's files (open)"
FIRST, HUNDREDTH, LAST = (cycle_case(10, cycle) for cycle in (20, 100, 200))

# What is compared, the two figures to divide, and the least ratio that meets the goal.
SPEED_UPS = [
    ("One model against the usual job", (SPREAD, USUAL), (SPREAD, MODEL), 35),
    ("One model against the expert job", (SPREAD, "expert job"), (SPREAD, MODEL), 1),
    ("One model against Delta Lake", (SPREAD, "delta job"), (SPREAD, MODEL), 1),
    ("A `--follow` cycle against the usual job", (SPREAD, USUAL), (SPREAD, CYCLE), 12),
    ("The same with recent keys", (RECENT, USUAL), (RECENT, CYCLE), 1.5),
    ("The same at scale 1", (SMALL, USUAL), (SMALL, CYCLE), 1.5),
    ("The same with a 10% batch", (LARGE, USUAL), (LARGE, CYCLE), 1.3),
    ("A cold `firn run` against the usual job", (SPREAD, USUAL), (SPREAD, COLD), 7),
    ("The same with recent keys", (RECENT, USUAL), (RECENT, COLD), 0.9),
    ("A wide join against its recompute", (wide.CASE, plans.FULL), (wide.CASE, plans.AUTO), 8),
    ("A `--follow` cycle against stock dbt", (SPREAD, "stock dbt"), (SPREAD, CYCLE), 10),
    ("The same with recent keys", (RECENT, "stock dbt"), (RECENT, CYCLE), 2),
]
# The same, with the greatest ratio.
GROWTHS = [
    ("A cycle with recent keys, scale 10 over scale 1", (RECENT, CYCLE), (batch_case(1, 0.1, "recent"), CYCLE), 1.5),
    ("The first load over one plain write", (load_case(10), COLD), (load_case(10), USUAL), 2.2),
    ("The demo's incremental build over its first", (demo.CASE, demo.INCREMENTAL), (demo.CASE, demo.FIRST), 0.35),
    *(
        (f"{case}, over Spark's own", (case, landing.FIRN), (case, landing.SPARK), 2)
        for case in (landing.FILES, landing.KAFKA)
    ),
    ("One model after 100 batches", (HUNDREDTH, MODEL), (FIRST, MODEL), 1.3),
    ("The report as a query after 100 batches", (HUNDREDTH, QUERY), (FIRST, QUERY), 1.3),
    ("A cycle among many feeds over one feed", (feeds.CASE, feeds.AMONG_MANY), (feeds.CASE, feeds.ALONE), 1.3),
    ("Memory of the first load, scale 10 over scale 1", (load_case(10), MEMORY), (load_case(1), MEMORY), 1.1),
    ("Memory after 200 cycles", (LAST, MEMORY), (FIRST, MEMORY), 1.1),
    ("The server's open files after 200 cycles", (LAST, FILES), (FIRST, FILES), 1.1),
]


def table(figures: Figures) -> str:
    """Leaves out the goals whose cases were not run."""
    rows = []
    for is_least, goals in ((True, SPEED_UPS), (False, [*GROWTHS, *_worst_cases(figures)])):
        for what, over, under, goal in goals:
            if ratio := _ratio(figures, over, under):
                bound, is_met = ("at least", ratio >= goal) if is_least else ("at most", ratio <= goal)
                best = _ratio(figures, over, _floor(under)) if is_least else _ratio(figures, _floor(over), under)
                at_floor = f"{best:.2f}" if best and not is_met else ""
                rows.append([what, f"{ratio:.2f}", f"{bound} {goal}", "yes" if is_met else "no", at_floor])
    return tabulate(rows, ["What", "Ratio", "Goal", "Met", "At its floor"], tablefmt="github", disable_numparse=True)


def _ratio(figures: Figures, over: tuple[str, str], under: tuple[str, str]) -> float | None:
    with suppress(KeyError):
        return figures.median(*over) / figures.median(*under)
    return None


def _floor(figure: tuple[str, str]) -> tuple[str, str]:
    return figure[0], floor_of(figure[1])


def _worst_cases(figures: Figures) -> Iterator[tuple[str, tuple[str, str], tuple[str, str], float]]:
    if models := [case for case in figures if case != wide.CASE and plans.AUTO in figures[case]]:
        worst = max(models, key=lambda case: figures.median(case, plans.AUTO) / figures.median(case, plans.FULL))
        yield "`auto` over a recompute, at worst", (worst, plans.AUTO), (worst, plans.FULL), 1.3
    if windows := [case for case in figures if FILES in figures[case]]:
        worst = max(windows, key=lambda case: figures.median(case, CYCLE))
        yield "The slowest 20 cycles over the first 20", (worst, CYCLE), (FIRST, CYCLE), 1.25
