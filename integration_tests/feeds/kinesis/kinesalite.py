"""kinesalite, a Kinesis stand-in, installed with npm into the user's cache."""

import json
import os
import shutil
import subprocess
import time
import uuid
from pathlib import Path

import boto3
import pytest
from filelock import FileLock

from firn.operations.server.jars import cache_folder

VERSION = "3.3.3"


def installed():
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.fail("The Kinesis tests run kinesalite, which needs node and npm on PATH. Install Node.js.", False)
    folder = cache_folder().parent / f"kinesalite-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "install.lock"):
        if not (folder / "installed").exists():
            flags = ["--prefix", folder, "--ignore-scripts", "--omit=optional", "--no-audit", "--no-fund"]
            done = subprocess.run(["npm", "install", *flags, f"kinesalite@{VERSION}"], capture_output=True, text=True)
            if done.returncode:
                pytest.fail(f"npm could not install kinesalite {VERSION}:\n{done.stderr}", False)
            (folder / "installed").touch()
    return folder / "node_modules"


def wait_for(condition, what, seconds=300, pause=0.02):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)


class Kinesalite:
    def __enter__(self):
        self._process = subprocess.Popen(
            ["node", Path(__file__).with_suffix(".js")],
            env=os.environ | {"NODE_PATH": str(installed())},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.url = f"http://127.0.0.1:{int(self._process.stdout.readline())}"
        self.client = boto3.client("kinesis", "us-east-1", endpoint_url=self.url)
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def wait_hours(self, hours):
        print(hours, file=self._process.stdin, flush=True)
        self._process.stdout.readline()

    def stream(self, shards=1, name=None):
        return Stream(self, name or f"s{uuid.uuid4().hex[:8]}", shards)


class Stream:
    def __init__(self, server, name, shards):
        self._client, self.name = server.client, name
        self.meta = {"path": f"kinesis://{name}", "endpoint_url": server.url}
        self._client.create_stream(StreamName=name, ShardCount=shards)
        self._settle()

    def send(self, *values, key=None):
        """Bytes go as they are and the rest as JSON. Without a key, they spread over the shards."""
        records = [
            {"Data": value if isinstance(value, bytes) else json.dumps(value), "PartitionKey": key or str(number)}
            for number, value in enumerate(values)
        ]
        assert self._client.put_records(StreamName=self.name, Records=records)["FailedRecordCount"] == 0

    def split(self, shard=0):
        self._client.split_shard(StreamName=self.name, ShardToSplit=_id(shard), NewStartingHashKey=str(2**127))
        self._settle_children()

    def merge(self, first, second):
        self._client.merge_shards(StreamName=self.name, ShardToMerge=_id(first), AdjacentShardToMerge=_id(second))
        self._settle_children()

    def delete(self):
        self._client.delete_stream(StreamName=self.name)
        wait_for(lambda: self.name not in self._client.list_streams(Limit=1000)["StreamNames"], "the deletion")

    def _settle(self):
        def status():
            return self._client.describe_stream(StreamName=self.name)["StreamDescription"]["StreamStatus"]

        wait_for(lambda: status() == "ACTIVE", "the stream")

    def _settle_children(self):
        self._settle()
        time.sleep(1.05)  # kinesalite dates a child, and the records sent to it, one second ahead.


def _id(number):
    return f"shardId-{number:012}"
