"""One Spark server for the whole suite. Each project gets schemas of its own on it."""

import os
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from harness import Lake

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


@contextmanager
def serving(root):
    """The project that owns the server. FIRN_TEST_SERVER_HOME names the home of one that is already running."""
    init_project(root)
    with closing(Project(root)) as owner, ExitStack() as stack:
        if running := os.environ.get("FIRN_TEST_SERVER_HOME"):
            owner.home = Path(running)
        else:
            os.environ.update(FIRN_THRIFT_PORT=str(free_port()), FIRN_CONNECT_PORT=str(free_port()))
            # On tiny tables the JVM's optimising compiler costs more than it gives back, and so do large pages.
            os.environ.setdefault("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -Dspark.buffer.pageSize=1m")
            process.start(owner)
            stack.callback(process.stop, owner)
            stack.callback(owner.close)
        yield owner


def pytest_configure(config):
    """With `-n 2 --dist loadgroup`, the first process starts the server for the others."""
    if config.getoption("dist") == "loadgroup" and not hasattr(config, "workerinput"):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        owner = stack.enter_context(serving(Path(stack.enter_context(TemporaryDirectory()))))
        os.environ["FIRN_TEST_SERVER_HOME"] = str(owner.home)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A module's tests share its project, so one process runs them."""
    for item in items:
        name = "home" if item.path.name in IN_THE_SERVER_S_HOME else f"{item.path.parent.name}.{item.path.stem}"
        name = "kafka" if item.path.parent.name == "kafka" else name
        item.add_marker(pytest.mark.xdist_group(name))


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
