"""A prefix on S3. Listing needs boto3 here; the executors need neither it nor credentials."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from threading import Lock
from typing import IO, Any, cast
from urllib.request import Request, urlopen

from firn.core.errors import Failure
from firn.feeds.transports.interfaces import FileEntry

MAX_HASHED_BYTES = 64 << 20
"""A larger object is known by its ETag, so that a full load does not pass through this process."""
LINK_SECONDS = 12 * 3600
_MAKING_CLIENT = Lock()


class S3Store:
    """The objects under an S3 prefix, as a `FileStore`."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._bucket, _, prefix = location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._client = _client()

    def entries(self) -> Iterator[FileEntry]:
        """Every object under the prefix, but for the markers of folders."""
        with self._explained():
            for page in self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix
            ):
                for item in page.get("Contents", ()):
                    if not item["Key"].endswith("/"):
                        modified = item["LastModified"].timestamp()
                        yield FileEntry(item["Key"][len(self._prefix) :], item["Size"], item["ETag"], modified)

    def open(self, entry: FileEntry) -> IO[bytes]:
        """Stream an object in this process."""
        return self._get(entry)

    def tail(self, entry: FileEntry, size: int) -> bytes:
        """An object's last bytes."""
        with self._get(entry, Range=f"bytes={max(entry.size - size, 0)}-") as body:
            return body.read()

    def digest(self, entry: FileEntry) -> str:
        """The SHA-256 of an object's content, or the ETag of a large one."""
        if entry.size > MAX_HASHED_BYTES:
            return entry.stamp
        return hashlib.sha256(self.tail(entry, entry.size)).hexdigest()

    def opener(self, entry: FileEntry) -> Callable[[], IO[bytes]]:
        """A function that downloads the object on an executor, by a signed link."""
        link = self._signer.generate_presigned_url("get_object", self._address(entry), LINK_SECONDS)
        return partial(_download, link)

    def spark_path(self, entry: FileEntry) -> str:
        """The object's address for Spark's own readers."""
        return f"s3://{self._bucket}/{self._prefix}{entry.path}"

    def is_unchanged(self, entry: FileEntry) -> bool:
        """Whether the object still has the ETag with which it was listed."""
        with self._explained():
            page = self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix + entry.path, MaxKeys=1)
        return [item["ETag"] for item in page.get("Contents", ())] == [entry.stamp]

    @cached_property
    def _signer(self) -> Any:
        """The client that signs links. A link holds for one region, and by default boto3 gives it another's host."""
        if ".amazonaws.com" not in self._client.meta.endpoint_url:
            return self._client
        with self._explained():
            return _client(self._client.head_bucket(Bucket=self._bucket)["BucketRegion"])

    def _address(self, entry: FileEntry) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + entry.path}

    def _get(self, entry: FileEntry, **request: Any) -> IO[bytes]:
        with self._explained():
            return cast(IO[bytes], self._client.get_object(**self._address(entry), **request)["Body"])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            raise Failure(
                f"cannot read {self._location}: {error}. Check the bucket's name, and that your AWS credentials "
                "allow s3:ListBucket and s3:GetObject on it."
            ) from None


def _client(region: str | None = None) -> Any:
    with _MAKING_CLIENT:
        return _client_for(region, frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@lru_cache(maxsize=8)
def _client_for(region: str | None, _settings: frozenset[tuple[str, str]]) -> Any:
    import boto3
    from botocore.config import Config

    config = Config(signature_version="s3v4", retries={"mode": "standard"}, max_pool_connections=32)
    regional = Config(region_name=region, s3={"addressing_style": "virtual"}) if region else Config()
    return boto3.Session().client("s3", config=config.merge(regional))


def _download(link: str) -> IO[bytes]:
    copy = tempfile.SpooledTemporaryFile(MAX_HASHED_BYTES)  # noqa: SIM115
    with urlopen(Request(link), timeout=120) as response:
        shutil.copyfileobj(response, copy)
        if copy.tell() != int(response.headers["Content-Length"]):
            raise ConnectionError("A download from S3 ended early.")
    copy.seek(0)
    return copy
