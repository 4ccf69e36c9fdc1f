"""One `firn run --follow` process over many small batches: whether it slows down or grows."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.contest import Contest
from benchmarks.figures import Figures, cycle_case
from benchmarks.projects import CYCLE, MODEL
from firn.operations.server import process
from firn.project.context import Project

# Maintenance comes every 20 releases, so each figure is of the 20 cycles up to the one that it names.
WINDOW = 20
QUERY_EVERY = 5


def measure(contest: Contest, owner: Project, cycles: int, figures: Figures) -> None:
    firn, server = contest.firn, psutil.Process(process.start(owner).pid)
    report = f"select ws_sold_date_sk, count(*), sum(ws_quantity) from {firn.table} group by 1"
    batches = contest.source.next_batches(cycles, 0.001, "spread")
    command = ["firn", "run", "--follow", "--every", "0.3s", "--format", "json"]
    with (
        (firn.project.root / "follow.log").open("w") as log,
        subprocess.Popen(command, cwd=firn.project.root, stdout=subprocess.PIPE, stderr=log, text=True) as follower,
    ):
        try:
            for cycle, batch in enumerate(batches, 1):
                firn.land([batch])
                summary = _next_release(follower, Path(log.name))
                window = min(-(-cycle // WINDOW) * WINDOW, cycles)
                case = cycle_case(contest.scale, window)
                [merge] = (node["seconds"] for node in summary["nodes"] if node["unique_id"].endswith(".sales"))
                figures.record(case, {CYCLE: summary["seconds"], MODEL: merge})
                if summary["maintenance"]:
                    figures.record(case, {f"{CYCLE}, with maintenance": summary["seconds"]})
                if cycle % QUERY_EVERY == 0:
                    started = time.monotonic()
                    owner.spark.sql(report).collect()
                    figures.record(case, {"the report as a query": time.monotonic() - started})
                if cycle == window:
                    memory = psutil.Process(follower.pid).memory_info().rss / 1e6
                    figures.record(case, {"firn's memory (MB)": memory, "the server's files (open)": server.num_fds()})
        finally:
            follower.terminate()
            follower.communicate()


def _next_release(follower: subprocess.Popen[str], log: Path) -> dict:
    for summary in map(json.loads, follower.stdout):
        if not summary["ok"] or any(step.startswith("failed") for step in summary["maintenance"]):
            break
        if summary["release"]:
            return summary
    sys.exit(f"A cycle failed:\n{log.read_text()[-4000:]}")
