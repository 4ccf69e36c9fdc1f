"""The AWS clients, with paging and the retries that botocore does not make."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from firn.core.errors import FirnError

Json = dict[str, Any]

RETRY_SECONDS = (1, 2, 4, 8, 16)
NOT_FOUND = "EntityNotFoundException"
ALREADY_EXISTS = "AlreadyExistsException"
CONCURRENT = "ConcurrentModificationException"
TRANSIENT = {CONCURRENT, "InternalServiceException", "OperationTimeoutException", "ThrottlingException"}


@dataclass(frozen=True)
class Aws:
    """The caller's account, and its clients for Glue, Lake Formation and RAM."""

    account: str
    partition: str
    glue: Any
    lakeformation: Any
    ram: Any
    sleep: Callable[[float], None] = time.sleep

    def attempts(self) -> Iterator[bool]:
        """Waits longer before each attempt, and yields whether it is the last."""
        for seconds in RETRY_SECONDS:
            yield False
            self.sleep(seconds)
        yield True

    def call(self, operation: Callable[..., Json], *, ignore: str = "", **request: Any) -> Json:
        """Calls until the error, if any, is a lasting one. The error code `ignore` gives an empty reply."""
        for is_last in self.attempts():
            try:
                return operation(**request)
            except ClientError as error:
                problem = AwsProblem.of(error)
                if ignore and problem.code == ignore:
                    break
                if is_last or not problem.is_transient:
                    raise
        return {}

    def pages(self, operation: Callable[..., Json], key: str, token: str = "NextToken", **request: Any) -> list[Json]:
        """The items under `key` in every page of a listing."""
        items: list[Json] = []
        while True:
            page = self.call(operation, **request)
            items += page.get(key, [])
            if not page.get(token):
                return items
            request[token] = page[token]


@dataclass(frozen=True)
class AwsProblem:
    """An error from a call, or from one entry of a batch."""

    code: str
    message: str

    @classmethod
    def of(cls, error: ClientError) -> "AwsProblem":
        """The problem that botocore's error reports."""
        detail = error.response.get("Error", {})
        return cls(detail.get("Code", "Unknown"), detail.get("Message", ""))

    @property
    def is_transient(self) -> bool:
        """Whether the same request may pass later."""
        # Lake Formation takes some seconds to learn of a new IAM role.
        return self.code in TRANSIENT or "Invalid principal" in self.message

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


@contextmanager
def explained() -> Iterator[None]:
    """Turns what AWS refuses into a message with a fix."""
    try:
        yield
    except ClientError as error:
        problem = AwsProblem.of(error)
        fix = (
            "Use a role that is a data lake administrator and has the IAM actions of the sharing role in deploy/."
            if problem.code.startswith("AccessDenied")
            else "It is safe to run the command again."
        )
        raise FirnError(f"AWS refused {error.operation_name}: {problem}. {fix}") from error
    except BotoCoreError as error:
        raise FirnError(
            f"Could not call AWS: {error} Check your credentials (AWS_PROFILE), region (AWS_DEFAULT_REGION) "
            "and network. It is safe to run the command again."
        ) from error


@explained()
def connect(region: str | None = None, endpoint_url: str | None = None) -> Aws:
    """Make the clients, with the usual AWS credentials, and ask whose they are."""
    session = boto3.Session(region_name=region)
    options = {"endpoint_url": endpoint_url, "config": Config(retries={"mode": "standard"})}
    glue = session.client("glue", **options)
    lakeformation = session.client("lakeformation", **options)
    ram = session.client("ram", **options)
    sts = session.client("sts", **options)
    caller = sts.get_caller_identity()
    return Aws(caller["Account"], caller["Arn"].split(":")[1], glue, lakeformation, ram)
