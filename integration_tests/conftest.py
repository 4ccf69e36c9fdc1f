"""One Spark server for the whole suite. Each project gets schemas of its own on it."""

import os
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from harness import Lake
from long_parts import PARTS, WITH_OWN_SERVER, part_of

from firn.operations.demo.services import free_port
from firn.operations.server import process
from firn.project.context import Project
from firn.project.init import init_project

# No test, and no server that one starts, may find real AWS credentials or ask the instance metadata service for any.
for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
    os.environ.pop(name, None)
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
)
# These run `firn` in the server's own home, and would wait for each other's locks.
IN_THE_SERVER_S_HOME = ("test_demo.py", "test_manual.py", "test_workspace.py")
LONGEST_GROUPS = ("home", "format_1.test_carry_on", "histories.test_histories", "kafka")
# Tiny tables gain nothing from more shuffle files, or from compressing them. Plans are made and run as a user's are.
FOR_TINY_TABLES = {
    "spark.sql.shuffle.partitions": 2,
    "spark.shuffle.compress": False,
    "spark.broadcast.compress": False,
}


@contextmanager
def serving(root, conf=()):
    """The project that owns the server. FIRN_TEST_SERVER_HOME names the home of one that is already running."""
    init_project(root)
    with closing(Project(root)) as owner, ExitStack() as stack:
        if running := os.environ.get("FIRN_TEST_SERVER_HOME"):
            owner.home = Path(running)
        else:
            os.environ.update(FIRN_THRIFT_PORT=str(free_port()), FIRN_CONNECT_PORT=str(free_port()))
            # On tiny tables the JVM's optimising compiler costs more than it gives back, and so do large pages.
            os.environ.setdefault("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -Dspark.buffer.pageSize=1m")
            owner.profile["firn"] = {"conf": dict(conf)}
            process.start(owner)
            stack.callback(process.stop, owner)
            stack.callback(owner.close)
        yield owner


def pytest_addoption(parser):
    parser.addoption("--part", choices=list(PARTS), help="Of the long tests that -m chooses, run only this part.")


def pytest_configure(config):
    """With `-n 2 --dist loadgroup`, the first process starts the server for the others."""
    if config.getoption("dist") == "loadgroup" and not hasattr(config, "workerinput"):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        owner = stack.enter_context(serving(Path(stack.enter_context(TemporaryDirectory())), FOR_TINY_TABLES))
        os.environ["FIRN_TEST_SERVER_HOME"] = str(owner.home)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Checks that each long test has a part, keeps those of --part, and hands out the longest groups first."""
    parts = {item: checked_part(item) for item in items}
    if chosen := config.getoption("part"):
        config.hook.pytest_deselected(items=[item for item in items if parts[item] != chosen])
        items[:] = [item for item in items if parts[item] == chosen]
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    if hasattr(config, "workerinput"):
        items.sort(key=place_in_queue)


def checked_part(item):
    """The part of a long test; None for any other."""
    has_own_server = item.get_closest_marker("own_server") is not None
    if not (has_own_server or item.get_closest_marker("long")):
        return None
    part = part_of(item.nodeid)
    if part is None or has_own_server != (part in WITH_OWN_SERVER):
        raise pytest.UsageError(f"{item.nodeid} is in no part of the long suite that suits it. See long_parts.py.")
    return part


def group_of(item):
    """A module's tests share its project, so one process runs them."""
    if item.path.name in IN_THE_SERVER_S_HOME:
        return "home"
    return "kafka" if item.path.parent.name == "kafka" else f"{item.path.parent.name}.{item.path.stem}"


def place_in_queue(item):
    """The unit tests go last. They are quick, so both processes end together."""
    if (group := group_of(item)) in LONGEST_GROUPS:
        return LONGEST_GROUPS.index(group)
    return len(LONGEST_GROUPS) + item.nodeid.startswith("integration_tests/unit/")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as owner:
        yield owner


@pytest.fixture
def spark(server):
    return server.spark


@pytest.fixture
def project(server, tmp_path):
    with Lake(server, tmp_path / "lake") as lake:
        yield lake


@pytest.fixture(scope="module")
def module_project(server, tmp_path_factory):
    with Lake(server, tmp_path_factory.mktemp("module") / "lake") as lake:
        yield lake
