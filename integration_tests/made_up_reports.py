"""The contents of a report on a made-up project of any size, with markup in its names and errors."""

import random

from firn.core import times
from firn.lake.feed_doubts import Doubt, DoubtKind
from firn.lake.ledger import Release
from firn.lake.runs import Cause
from firn.operations.problems import Assessment, Problem, answer_to
from firn.operations.report.contents import FeedEntry, ModelEntry, ReportContents, ShownState, states_in
from firn.operations.runs.summary import CycleSummary
from firn.operations.status import FeedStatus, ModelStatus, ProjectStatus

MARKUP = '"><img src=/leak><script>document.title="ran"</script></pre></svg>&amp;`<b id=injected>`\udcff'
START = 1_930_659_302_000_000


def run(minute=0, *, nodes=None, feeds=(), seconds=2.0, **more):
    """A stored run. `nodes` has each node's status, and `feeds` what differs from a feed with nothing new."""
    results = [{"unique_id": id, "status": s, "message": f"zz {s}", "seconds": 1} for id, s in (nodes or {}).items()]
    idle = {"feed": "sale", "source_id": "source.shop.raw.sale", "rows": 0, "rejected": 0, "error": None}
    reports = [idle | {"doubts": [], "notices": [], "arrived_at": None} | each for each in feeds]
    ok = not more.get("error") and not {"error", "fail"} & {*(nodes or {}).values()}
    at = times.moment(START + minute * 60_000_000).isoformat()
    return CycleSummary(at, seconds, ok, reports).as_stored() | {"nodes": results} | more


def contents(size):
    rng, feeds = random.Random(size), [f"raw.feed_{n}" for n in range(max(2, size // 12))]
    inputs, layer = {}, feeds
    for kind in ("stg", "int", "dim", "fct", "rpt"):
        names = [f"marts.{kind}_{'orders_by_customer_' * rng.randrange(3)}{n}" for n in range(size // 5)]
        earlier = [*feeds, *inputs]
        inputs |= {name: list({rng.choice(layer), *rng.sample(earlier, kind != "stg")}) for name in names}
        layer = names
    inputs[odd := f"marts.{MARKUP[:-1]}"] = [layer[0]]

    def below(root):
        found = [root]
        for name, parents in inputs.items():
            found += [name] * bool(set(parents) & set(found))
        return [name for name in found if name in inputs]

    broken, since = list(inputs)[size // 5], "2031-03-07 14:15:02"
    problems = [
        Problem(Cause.DOUBT, f"The feed {MARKUP} is in doubt", since, MARKUP, below(feeds[0]), feeds[:1], MARKUP),
        Problem(Cause.MODEL, "The model failed", since, "Run `firn run`.", [*below(broken), odd], [broken], "x" * 900),
    ]
    states, doubts = states_in(problems), (Doubt(DoubtKind.GAP, MARKUP, MARKUP, MARKUP),)
    feed_entries = [
        FeedEntry(
            name,
            states.get(name, ShownState.FRESH),
            FeedStatus(name, 0, 0, 9, since, since, 0, False, None, None, doubts=doubts * (name in states)),
        )
        for name in feeds
    ]
    models = [
        ModelEntry(
            states.get(name, ShownState.FRESH),
            ModelStatus(name, 4000 * (name in states), 180, since, None, False, None, 0),
            *(parents, "recomputed", MARKUP * (name == odd), rng.uniform(0, 9), rng.randrange(10**8), "none needed"),
        )
        for name, parents in inputs.items()
    ]
    runs = [
        run(
            5 * n,
            nodes={f"model.shop.{MARKUP}": "error" if n > 185 or n in (40, 41) else "success"},
            feeds=[{"rows": rng.randrange(90_000)}],
            seconds=rng.uniform(20, 40),
        )
        for n in range(200, 0, -1)
    ]
    status = ProjectStatus(180, [each.status for each in feed_entries], [each.status for each in models], [odd])
    assessed = Assessment(answer_to(problems, len(models)), "They see release 180.", problems, status)
    releases = [Release(n, n, START, "build", {}, list(inputs)[::-1]) for n in range(180, 160, -1)]
    return ReportContents(MARKUP, "prod", START, assessed, feed_entries, models, runs, releases)
