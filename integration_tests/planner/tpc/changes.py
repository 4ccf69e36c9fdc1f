"""Small TPC tables, and three batches of changes to them."""

import duckdb
from planner.tpc.benchmark import TABLES, generate

FACTS = {
    "tpch": ["lineitem", "orders"],
    "tpcds": [f"{channel}_{kind}" for channel in ("store", "catalog", "web") for kind in ("sales", "returns")],
}
DIMENSIONS = {"tpch": ["customer", "part", "supplier", "partsupp"], "tpcds": ["item", "customer", "date_dim"]}


def history(suite, folder):
    """A DuckDB that holds the generated tables, and a SELECT over it for each table at first and after each batch.

    The batches change facts, then dimensions, then some of both.
    """
    db, generated = duckdb.connect(), generate(suite, folder)
    for name, data in generated.items():
        db.register("generated", data)
        db.execute(f"create table base_{name} as {_shrunk(name, data.column_names)}")
    facts, dimensions = FACTS[suite], DIMENSIONS[suite]
    states = [{name: f"from base_{name}" for name in generated}]
    for batch, changed in enumerate([facts + dimensions, facts, dimensions, [*facts[::2], dimensions[0]]]):
        versions = {
            name: _version(name, TABLES[suite][name].key, generated[name].column_names, batch) for name in changed
        }
        states.append(states[-1] | versions)
    return db, states[1:]


def _shrunk(name, columns):
    """A quarter of the items, the years with sales, and each kind of customer that the queries tell apart."""
    kept = [f"{column} % 4 = 1" for column in columns if column.endswith("_item_sk")]
    kept += {"date_dim": ["d_year between 1997 and 2004"], "customer_demographics": ["cd_demo_sk <= 5600"]}.get(
        name, []
    )
    values = (f"{one} % 5600 + 1 as {one}" if one.endswith("cdemo_sk") else one for one in columns)
    return f"select {', '.join(values)} from generated where {' and '.join(kept) or 'true'}"


def _version(name, key, columns, batch):
    """Each batch leaves out another twentieth of the rows, and gives another twentieth a neighbour's values."""
    hashed = f"hash({', '.join(key)})"
    moved = (
        one if one in key else f"if({hashed} % 20 = {batch + 10}, lag({one}, 1, {one}) over by_hash, {one}) as {one}"
        for one in columns
    )
    # Scalar subqueries expect one week or month for a date, so days only come and go.
    listed = "*" if name == "date_dim" else ", ".join(moved)
    return f"select {listed} from base_{name} where {hashed} % 20 <> {batch} window by_hash as (order by {hashed})"
