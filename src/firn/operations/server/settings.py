"""The server's Spark configuration, from the target's `firn:` block."""

import os
from pathlib import Path
from urllib.parse import quote

from firn.operations.server import jars
from firn.project.context import Project

CATALOG = "firn"
LOOPBACK = "127.0.0.1"


def local_catalog(home: Path) -> dict[str, str]:
    """The settings of the default catalog: SQLite and a warehouse folder, both in Firn's home."""
    # Spark opens the catalog once per session and never closes it. With a shared cache those connections use one
    # set of file descriptors; reading uncommitted (each statement commits by itself) keeps them from blocking.
    options = "cache=shared&read_uncommitted=true&busy_timeout=30000&journal_mode=WAL&synchronous=NORMAL"
    return {
        "type": "jdbc",
        "uri": f"jdbc:sqlite:file:{quote(str(home / 'catalog.db'))}?{options}",
        "jdbc.schema-version": "V1",
        "warehouse": str(home / "warehouse"),
    }


def catalog_of(project: Project) -> dict[str, str]:
    """The target's catalog settings. Unless they name a type, they are laid over those of the local catalog."""
    declared = {key: _text(value) for key, value in (project.settings.get("catalog") or {}).items()}
    return declared if "type" in declared else local_catalog(project.home) | declared


def jars_of(project: Project) -> list[jars.Jar]:
    """The jars that the target's catalog and storage need."""
    catalog = catalog_of(project)
    uri = catalog.get("uri", "")
    needed = [jars.ICEBERG, *jars.SOURCES]
    if uri.startswith("jdbc:sqlite:"):
        needed.append(jars.SQLITE)
    if project.settings.get("s3") or catalog["type"] == "glue" or catalog.get("warehouse", "").startswith("s3"):
        needed += jars.AWS
    return needed


def spark_conf(project: Project) -> dict[str, str]:
    """Every setting of the server. The target's `conf` has the last word."""
    conf = _services(project) | _lakehouse(catalog_of(project))
    if master := project.settings.get("master"):
        conf["spark.master"] = master
    else:
        conf |= _one_machine()
    if jars.AWS[0] in jars_of(project):
        conf |= _s3()
    return conf | {key: _text(value) for key, value in (project.settings.get("conf") or {}).items()}


def _services(project: Project) -> dict[str, str]:
    scratch = project.home / "scratch"
    return {
        "spark.app.name": "firn",
        "spark.driver.memory": os.environ.get("FIRN_SERVER_MEMORY", "4g"),
        "spark.driver.host": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": LOOPBACK,
        "spark.connect.grpc.binding.port": str(project.connect_address[1]),
        "spark.hadoop.hive.server2.thrift.bind.host": LOOPBACK,
        "spark.hadoop.hive.server2.thrift.port": str(project.thrift_address[1]),
        "spark.hadoop.hive.server2.logging.operation.enabled": "false",
        "spark.hadoop.hive.exec.scratchdir": str(scratch / "hive"),
        "spark.hadoop.hive.exec.local.scratchdir": str(scratch / "hive-local"),
        # The Thrift server insists on a Hive metastore, which no table uses.
        "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "spark.sql.warehouse.dir": str(scratch / "hive-warehouse"),
        "spark.local.dir": str(scratch),
        # Nobody reads this history without the UI, and it would grow for days.
        "spark.ui.retainedJobs": "20",
        "spark.ui.retainedStages": "20",
        "spark.sql.ui.retainedExecutions": "10",
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.thriftserver.ui.retainedSessions": "10",
        "spark.sql.thriftserver.ui.retainedStatements": "10",
        # Spark frees a finished job's broadcasts only after a full collection. At its own interval of 30 minutes, a
        # busy server fills its heap with them, and then does nothing but collect.
        "spark.cleaner.periodicGC.interval": "3min",
        # Freeing one broadcast scans all the others. A cleaner that waits for each never catches up once it is behind.
        "spark.cleaner.referenceTracking.blocking": "false",
    }


def _lakehouse(catalog: dict[str, str]) -> dict[str, str]:
    prefix = f"spark.sql.catalog.{CATALOG}"
    return {
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.defaultCatalog": CATALOG,
        prefix: "org.apache.iceberg.spark.SparkCatalog",
        # Other sessions commit too, so a cached table would be stale.
        f"{prefix}.cache-enabled": "false",
        "spark.sql.filesourceTableRelationCacheSize": "0",
        **{f"{prefix}.{key}": value for key, value in catalog.items()},
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.variable.substitute": "false",
        # A merge's batch is small, and sorting the table to join it would cost more than the rest of the merge.
        "spark.sql.join.preferSortMergeJoin": "false",
        # Lets a small cached result be one partition.
        "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
    }


def _one_machine() -> dict[str, str]:
    cores = os.cpu_count() or 2
    return {
        # A task sleeps 10 ms while Iceberg loads each file's deletes, so a few cores need more tasks to stay busy.
        "spark.master": "local[*]" if cores >= 4 else "local[4]",
        "spark.sql.shuffle.partitions": str(4 * cores),
        # Each hash table takes a whole page. With Spark's own, of up to 64 MB, many joins would fill the heap.
        "spark.buffer.pageSize": "4m",
        # Per-session class loaders would make each new session compile its generated code again.
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.sql.codegen.cache.maxEntries": "2000",
    }


def _s3() -> dict[str, str]:
    conf = {
        "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        "spark.hadoop.fs.s3a.aws.credentials.provider": (
            "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider"
        ),
    }
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        conf["spark.hadoop.fs.s3a.endpoint"] = endpoint
        conf["spark.hadoop.fs.s3a.path.style.access"] = "true"
        conf[f"spark.sql.catalog.{CATALOG}.s3.endpoint"] = endpoint
        conf[f"spark.sql.catalog.{CATALOG}.s3.path-style-access"] = "true"
        conf[f"spark.sql.catalog.{CATALOG}.glue.endpoint"] = endpoint
    return conf


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
