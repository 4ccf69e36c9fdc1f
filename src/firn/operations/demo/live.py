"""The second demo: an order goes from PostgreSQL through Debezium and Kafka into a report."""

import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from firn.core.errors import Failure, FirnError
from firn.core.sql import table_name
from firn.feeds.databases.source import SourceDatabase
from firn.lake.session_connection import catalog_of
from firn.operations.cycle import CycleRunner
from firn.operations.demo import services
from firn.operations.demo.story import Narrator
from firn.operations.feeds.ingest import summarize
from firn.operations.feeds.verify import Verdict, Verifier
from firn.operations.reading.query import run_query
from firn.operations.server import process
from firn.project import add
from firn.project.adding.models import ModelChoices
from firn.project.context import Project
from firn.project.files import write_files
from firn.project.init import init_project

DEFAULT_FOLDER = Path("firn-kafka-demo")
SCHEMA = "kafka_demo"
ARRIVAL_SECONDS = 60
_SHOP = """
    create table orders (id int primary key, customer text not null, total numeric(10, 2) not null);
    create table order_lines (
        order_id int, line int, product text, amount numeric(10, 2), primary key (order_id, line));
    insert into orders values (1, 'Corner cafe', 12.50);
    insert into order_lines values (1, 1, 'Tea', 4.50), (1, 2, 'Cups', 8.00);
    create publication shop for table orders, order_lines;"""
_ORDER = """
    insert into orders values (2, 'Town library', 21.00);
    insert into order_lines values (2, 1, 'Tea', 9.00), (2, 2, 'Kettle', 12.00);"""
_UNSEEN = (
    "alter publication shop drop table orders",
    "update orders set customer = 'Harbour cafe' where id = 1",
    "alter publication shop add table orders",
)
_REPORT = """\
select orders.id, orders.customer, orders.total, count(lines.line) as lines, sum(lines.amount) as total_of_lines
from {{ ref('orders') }} as orders
left join {{ ref('order_lines') }} as lines on orders.id = lines.order_id
group by orders.id, orders.customer, orders.total
"""


def run_live_demo(root: Path, narrator: Narrator, show: Callable[[Verdict], None]) -> None:
    """Write a project, start the servers, and take an order from the database to the report."""
    programs = services.postgresql_programs()
    _write_project(root)
    with closing(Project(root)) as project, ExitStack() as stack:
        narrator.step("Start Spark, PostgreSQL, Kafka and Debezium on 127.0.0.1")
        narrator.say(process.start(project, narrator.say).summary())
        stack.enter_context(project.lock("demo"))
        _drop_tables(project)
        folder = Path(stack.enter_context(TemporaryDirectory()))
        port = stack.enter_context(services.postgresql(folder, programs))

        def psql(sql: str) -> None:
            address = f"postgresql://{services.USER}@127.0.0.1:{port}/postgres"
            services.run([str(programs / "psql"), "-X", "-c", sql, address])

        psql(_SHOP)
        broker = stack.enter_context(services.kafka(folder))
        stack.enter_context(services.debezium(folder, broker, port, "shop", "orders", "order_lines"))

        narrator.step("Declare every table's topic, and write a report in plain SQL")
        topics = f"kafka://{broker}/shop"
        narrator.say(f"firn add --all --format debezium --path {topics} --option transactions={topics}.transaction")
        meta = {"format": "debezium", "path": topics, "transactions": f"{topics}.transaction"}
        request = add.AddRequest(None, meta, schema=f"{SCHEMA}_raw", shape=ModelChoices(one_hop=True))
        write_files(add.plan(project, request).files | {root / "models/marts/rpt_orders.sql": _REPORT})
        _run(project, narrator)

        narrator.step("Place an order with two lines, in one transaction")
        psql(_ORDER)
        deadline = time.monotonic() + ARRIVAL_SECONDS
        while not all(each.records_waiting for each in summarize(project)) and time.monotonic() < deadline:
            time.sleep(1)
        _run(project, narrator)

        narrator.step("Change a row behind Debezium's back, and compare the lake with the database")
        for statement in _UNSEEN:
            psql(statement)
        url = f"jdbc:postgresql://127.0.0.1:{port}/postgres?user={services.USER}"
        for repair in (True, False):
            narrator.say(f"\nfirn verify --source '{url}'{' --repair' * repair}")
            for verdict in Verifier(project, SourceDatabase(project.spark, url), 3, repair, narrator.say).of_all(()):
                show(verdict)
                if not verdict.ok:
                    raise Failure("The lake differs from the database. The lines above say how.")
        _run(project, narrator)


def _run(project: Project, narrator: Narrator) -> None:
    narrator.say("firn run")
    if not CycleRunner(project, on_progress=narrator.say).cycle().ok:
        raise Failure("The demo's run failed. The lines above say why.")
    report = run_query(project, f"select * from {SCHEMA}_marts.rpt_orders order by id")
    narrator.show("The report:", report.columns, list(report.rows))


def _write_project(root: Path) -> None:
    mark = root / ".firn-kafka-demo"
    if root.exists() and not mark.exists() and (not root.is_dir() or any(root.iterdir())):
        raise FirnError(f"{root} already holds something else. Name a new folder: `firn demo --kafka DIR`.")
    root.mkdir(parents=True, exist_ok=True)
    mark.touch()
    shutil.rmtree(root / "models", ignore_errors=True)
    init_project(root)
    profiles = root / "profiles.yml"
    profiles.write_text(profiles.read_text().replace("env_var('FIRN_SCHEMA', 'default')", repr(SCHEMA)))


def _drop_tables(project: Project) -> None:
    for schema in (f"{SCHEMA}_{zone}" for zone in ("raw", "marts", "firn_state")):
        for table in catalog_of(project.spark).tables_in(schema):
            project.spark.sql(f"drop table {table_name(schema, table)} purge")
