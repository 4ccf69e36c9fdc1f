"""Builds many random models in one dbt project, through random batches, and compares each with Spark's own run.

The models are respelled. What they are compared with is the plain spelling, over rows that only Python has kept.
"""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from plain_sql import PlainProject
from planner.histories.queries import Queries
from planner.histories.spelling import respelled
from planner.histories.tables import FEEDS, KEYS, TYPES, as_select, history
from pyspark.errors import PySparkException

from firn.planner import planner, sizes
from firn.planner.contract import Relation

SHAPES = sorted({*Queries.SHAPES, "padded_chain", "looked_up", "null_safe_join"})
"""The shapes of whole queries. Those named here need rules that few others do, and are never nested."""
_ARROW = {"int": pa.int32(), "boolean": pa.bool_(), "string": pa.string(), "array<int>": pa.list_(pa.int32())}
_QUICK = {
    # Compiling a query's code takes far longer than running it on a dozen rows.
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.legacy.storeAnalyzedPlanForView": "true",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.lightweightPlanChangeValidation": "false",
    "spark.sql.maxPlanStringLength": "100",
    "spark.sql.optimizer.dynamicPartitionPruning.enabled": "false",
    "spark.sql.optimizer.runtime.bloomFilter.enabled": "false",
}
_FAULTY_RULE = "org.apache.spark.sql.catalyst.optimizer.PushProjectionThroughUnion"
"""It fails on some correlated subqueries. The expected rows are worked out without it; the models are not."""


@dataclass
class Tally:
    histories: int = 0
    builds: Counter = field(default_factory=Counter)
    """Of the builds after the first, how many went each way."""
    moved: int = 0
    """The histories in which the result changed."""
    faults: dict = field(default_factory=dict)


def lower_sizes(patch, rng):
    """Mostly, every table takes the ways of a large one. Sometimes only the larger half do, or the keys are many."""
    lowered = {
        "SMALL_BYTES": rng.choice([0, 0, 0, 4500]),
        "SMALL_BATCH": rng.choice([1, 3, 1000]),
        "MOST_FILTERED": rng.choice([2, 1000, 1000]),
        "LARGE_GROUP": rng.choice([1, 1, 100]),
        "DENSE_BATCH": rng.choice([1, 1000, 1000]),
        "MANY_FILES": 1,
        "MOST_NESTED": rng.choice([100, 300, 600]),
        "AUDITED_ROWS": 2,
    }
    assert lowered.keys() == {name for name in vars(sizes) if name.isupper()}
    for name, value in lowered.items():
        patch.setattr(sizes, name, value)


def any_slices(patch, seed):
    """Any slices are correct, so try those that no plan would choose too."""
    usual = planner.candidates

    def candidates(root, outputs, types, key):
        usable = [at for at, column in enumerate(outputs) if types[at].is_key and not column.doubt]
        rng = random.Random(f"{seed} {[column.label for column in outputs]}")
        chosen = tuple(sorted(rng.sample(usable, min(len(usable), rng.randint(1, 2)))))
        return [chosen] if chosen and not key and not root.doubt else usual(root, outputs, types, key)

    patch.setattr(planner, "candidates", candidates)


def random_models(seed, count, shapes=SHAPES, most_jobs=4):
    """By name, parents first. Spark's time goes on a plan's jobs, so queries that need more are passed over."""
    rng, models, parents = random.Random(seed), {}, {}
    relations = {f"s.{name}": Relation(tuple(TYPES.items()), key, bool(key), 8, 1) for name, key in KEYS.items()}
    while len(models) < count:
        shape = shapes[(seed + len(models)) % len(shapes)]
        queries, name = Queries(rng.random(), parents), f"m{len(models)}_{shape}"
        select = queries.select(rng.choice([1, 1, 2, 2, 3]), shape)
        columns = tuple((column, "bigint") for column in select.columns)
        plan = planner.derive(re.sub(r"@(\w+)", r"s.\1", select.sql), relations, columns)
        assert isinstance(plan, planner.FollowPlan) or "Make some of its CTEs" in plan.reason, f"{plan}: {select.sql}"
        if isinstance(plan, planner.FollowPlan) and plan.estimate(dict.fromkeys(relations, 1)).statements <= most_jobs:
            is_typed = rng.random() < 0.25
            models[name] = queries.with_types(select) if is_typed else select
            if not is_typed and "@m" not in select.sql:
                parents, relations[f"s.{name}"] = parents | {name: select}, Relation(columns, rows=8, bytes=1)
    return models


class World:
    def __init__(self, lake, seed, models, settings):
        self.lake, self.seed, self.models = lake, seed, dict(models)
        self.spark = lake.api.spark
        for setting, value in settings.items():
            self.spark.conf.set(setting, value)
        lake.set_session(settings)
        lake.set_vars(firn_large_log=2, firn_audit_share=0)
        self.project = project = PlainProject(lake, [name for name in KEYS if name not in FEEDS])
        project.threads = 3
        columns = ", ".join(f"{name} {type}" for name, type in TYPES.items())
        for feed in FEEDS:
            lake.add(feed, f"--format dms_parquet --key id --columns '{columns}' --one-hop")
        for unused in lake.root.glob("models/marts/b.*"):
            unused.unlink()
        # A model with a key, a feed read directly, a model whose key may be null, and a table that has no log.
        project.inputs |= {"a": "{{ ref('a') }}", "b": "{{ firn.latest(source('raw', 'b')) }}"}
        project.stage("c", KEYS["c"])
        rng = random.Random(seed)
        for name, select in models.items():
            project.model(name, respelled(select.sql, rng))
            project.inputs[name] = f"{{{{ ref('{name}') }}}}"

    def run(self, batches):
        tally, results = Tally(len(self.models)), {name: set() for name in self.models}
        for number, step in enumerate(history(self.seed, batches)):
            self._apply(number, step)
            said = self.project.build()
            if not number:
                self._drop_what_spark_cannot_run(said)
                tally.histories = len(self.models)
            for name, (stored, expected) in self._rows([*self.models] if number else []).items():
                way = re.match(r"\w+", said[name])[0]
                tally.builds[way] += 1
                results[name].add(tuple(expected))
                if stored != expected or way not in ("incremental", "unchanged"):
                    kind = "fell back" if stored == expected else "wrong rows"
                    fault = f"{kind} after batch {number}: {said[name]}\n{self.models[name].sql}\n{stored}\n{expected}"
                    tally.faults.setdefault(f"{self.seed} {name}", fault)
            failed = {name: said[name] for name in self.models if not number and not said[name].startswith("full")}
            assert not failed, json.dumps(
                {name: [why, self.models[name].sql] for name, why in failed.items()}, indent=1
            )
        tally.moved = sum(len(found) > 1 for found in results.values())
        return tally

    def _drop_what_spark_cannot_run(self, said):
        """Spark's optimizer has faults of its own, as with some correlated counts. Such a query is no history."""
        unrunnable = set()
        for name in [name for name in self.models if not said[name].startswith("full")]:
            try:
                self.spark.sql(self._plain(name)).collect()
            except PySparkException:
                (self.lake.root / f"models/marts/{name}.sql").unlink()
                unrunnable.add(name)
        self.models = {name: select for name, select in self.models.items() if name not in unrunnable}

    def _apply(self, number, step):
        for name, changes in step.changes.items():
            self.spark.sql(f"create or replace temporary view kept_{name} as {as_select(step.rows[name])}")
            if name in FEEDS:
                schema = pa.schema([("Op", pa.string()), *((column, _ARROW[type]) for column, type in TYPES.items())])
                table = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in changes], schema)
                pq.write_table(table, self.lake.root / f"landing/{name}/20310307-1{number:02}000000.parquet")
            else:
                self.project.load(name, as_select(step.rows[name]))
        self.lake.firn("ingest")

    def _plain(self, name):
        def rows(found):
            if found[1] not in self.models:
                return f"kept_{found[1]}"
            # As if it were a table. Spark fails where it pushes a correlated subquery into a parent's union.
            return f"(select /*+ coalesce(1) */ * from ({self._plain(found[1])}))"

        return re.sub(r"@(\w+)", rows, self.models[name].sql)

    def _rows(self, names):
        """For each model, its table's rows and its SELECT's, as sorted hex, since some strings are not UTF-8."""
        found = {name: ([], []) for name in names}
        self.spark.conf.set("spark.sql.optimizer.excludedRules", _FAULTY_RULE)
        for start in range(0, len(names), 10):
            selects = []
            for name in names[start : start + 10]:
                columns = self.models[name].columns or self.spark.sql(self._plain(name)).columns
                values = ", ".join(f"coalesce(hex(string({column})), '-')" for column in columns)
                for side, rows in enumerate([f"{self.lake.marts}.{name}", f"({self._plain(name)})"]):
                    # The hint keeps Spark from joining a model's own union to this one, which runs the faulty rule.
                    row = f"'{name}', {side}, concat_ws(' ', {values})"
                    selects.append(f"select /*+ coalesce(1) */ {row} from {rows}")
            for name, side, text in self.spark.sql(" union all ".join(selects)).collect():
                found[name][side].append(text)
        self.spark.conf.unset("spark.sql.optimizer.excludedRules")
        return {name: tuple(map(sorted, sides)) for name, sides in found.items()}


def run_world(lake, seed, batches, models=None, settings=_QUICK, **options):
    """With these models, or else with random ones. Odd seeds take random slices."""
    with pytest.MonkeyPatch.context() as patch:
        lower_sizes(patch, random.Random(seed))
        if seed % 2:
            any_slices(patch, seed)
        return World(lake, seed, models or random_models(seed, **options), settings).run(batches)
