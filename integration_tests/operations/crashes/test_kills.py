"""SIGKILL for the client or the server at random moments."""

import os
import random
import signal
import subprocess
import time

import pytest
from shop import land, sales

from firn.operations.server import process

pytestmark = pytest.mark.own_server


def interrupt(lake, command, victim, after):
    """Whether the kill came while the command was still running."""
    client = subprocess.Popen(
        ["firn", *command.split()], cwd=lake.root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    time.sleep(after)
    was_running = client.poll() is None
    if victim == "server":
        os.kill(process.find(lake.server).pid, signal.SIGKILL)
    client.kill()
    client.wait()
    if victim == "server":
        lake.server.close()
        process.start(lake.server)
    return was_running


def test_the_same_command_again_gives_the_clean_result(project, survived):
    chance, source, faults = random.Random(7), {}, 0
    sales(project)

    def survive(command, victim):
        nonlocal faults
        faults += interrupt(project, command, victim, chance.uniform(3, 8))
        project.firn(command)

    def check():
        totals = {store: sum(a for s, a in source.values() if s == store) for store, _ in source.values()}
        assert project.rows("select * from {marts}.sale") == [(key, *source[key]) for key in sorted(source)]
        assert project.rows("select * from {marts}.rpt_store") == sorted(totals.items())

    for victim in ("client", "client", "server", "client", "client", "server", "client"):
        changes = {chance.randint(1, 9): (chance.choice("abc"), chance.randint(1, 9)) for _ in range(4)}
        gone = chance.randint(1, 9)
        land(project, "sale", *(("U", key, *row) for key, row in changes.items()), ("D", gone, None, None))
        source = {key: row for key, row in (source | changes).items() if key != gone}
        survive("run", victim)
        check()

    survive("maintain --retain-days 0", "client")
    erased = min(source)
    del source[erased]
    survive(f"erase sale --key id={erased} --yes", "server")
    check()
    assert faults >= 6
    survived(faults)
