"""The example of docs/streams.md, as a user runs it, read back by another engine."""

import re
import signal
import subprocess
from contextlib import contextmanager

import pyarrow.compute as pc
import pytest
from feeds.kinesis.kinesalite import wait_for
from harness import REPOSITORY
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import NoSuchTableError

pytestmark = pytest.mark.long


@contextmanager
def running(project, *command):
    with (project.root / "output.log").open("a") as output:
        process = subprocess.Popen(["firn", *command], cwd=project.root, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print((project.root / "output.log").read_text())


def test_events_survive_a_split_and_a_killed_reader_and_keep_flowing(project, kinesalite):
    stream, sent = kinesalite.stream(), {"count": 0, "sum": 0}
    catalog = SqlCatalog("firn", uri=f"sqlite:///{project.server.home / 'catalog.db'}", init_catalog_tables="false")

    def send(count):
        script = REPOSITORY / "examples/stream/send_people.py"
        said = project.shell(f"python {script} {stream.name} --count {count} --endpoint-url {kinesalite.url}").stdout
        sent.update(count=sent["count"] + count, sum=sent["sum"] + int(re.search(r"sum\(age\) = (\d+)", said)[1]))

    def ages(schema):
        try:
            return catalog.load_table((schema, "people")).scan(selected_fields=("age",)).to_arrow()["age"].drop_null()
        except NoSuchTableError:
            return []

    def reach(process, schema, count):
        wait_for(
            lambda: process.poll() is not None or len(ages(schema)) >= count, f"{count} rows in {schema}", pause=0.3
        )
        assert process.poll() is None

    send(150)
    stream.split()
    send(100)
    options = f"--option endpoint_url={kinesalite.url} --option max_records=100 --schema {project.raw}"
    project.firn(f"add people --format json --path kinesis://{stream.name} {options}")

    with running(project, "ingest") as reader:
        reach(reader, project.raw, 1)
        reader.kill()
    assert 0 < len(ages(project.raw)) < sent["count"]

    with running(project, "run", "--follow", "--every", "2s") as follower:
        reach(follower, project.marts, sent["count"])
        send(20)
        reach(follower, project.marts, sent["count"])
        follower.send_signal(signal.SIGTERM)
        assert follower.wait(180) == 0

    published = ages(project.marts)
    assert {"count": len(published), "sum": pc.sum(published).as_py()} == sent
    assert len(ages(project.raw)) == sent["count"]
    assert not re.search("Traceback|Error|people: failed", (project.root / "output.log").read_text())
