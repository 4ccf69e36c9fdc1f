"""Sends grants and revocations, and says which of them failed."""

from collections.abc import Callable, Sequence

from botocore.exceptions import ClientError

from firn.operations.sharing.aws import Aws, AwsProblem, Json
from firn.operations.sharing.grants import Grant
from firn.operations.sharing.principals import passes_access_on

BATCH_SIZE = 20

Operation = Callable[..., Json]


def grant(aws: Aws, grants: Sequence[Grant]) -> dict[Grant, AwsProblem]:
    """Make the grants, and give those that failed."""
    return _send(aws, grants, aws.lakeformation.grant_permissions, aws.lakeformation.batch_grant_permissions)


def revoke(aws: Aws, grants: Sequence[Grant]) -> dict[Grant, AwsProblem]:
    """Revoke the grants, and give those that failed. One that was already gone has not failed."""
    failed = _send(aws, grants, aws.lakeformation.revoke_permissions, aws.lakeformation.batch_revoke_permissions)
    return {item: problem for item, problem in failed.items() if "No permissions revoked" not in problem.message}


def _send(aws: Aws, grants: Sequence[Grant], single: Operation, batch: Operation) -> dict[Grant, AwsProblem]:
    failed = {}
    batched = []
    for item in grants:
        if not passes_access_on(item.principal):
            batched.append(item)
            continue
        # Grants to an account also change its resource share in RAM, so they go one at a time.
        try:
            aws.call(single, **item.to_aws(aws.account))
        except ClientError as error:
            failed[item] = AwsProblem.of(error)
    for start in range(0, len(batched), BATCH_SIZE):
        failed |= _send_batch(aws, batched[start : start + BATCH_SIZE], batch)
    return failed


def _send_batch(aws: Aws, grants: list[Grant], operation: Operation) -> dict[Grant, AwsProblem]:
    """A batch can succeed while its entries fail. Those that may pass later are sent again without the rest."""
    failed: dict[Grant, AwsProblem] = {}
    for is_last in aws.attempts():
        problems = _try_batch(aws, grants, operation)
        grants = [item for item, problem in problems.items() if problem.is_transient and not is_last]
        failed |= {item: problem for item, problem in problems.items() if item not in grants}
        if not grants:
            break
    return failed


def _try_batch(aws: Aws, grants: list[Grant], operation: Operation) -> dict[Grant, AwsProblem]:
    entries = [{"Id": str(index), **item.to_aws(aws.account)} for index, item in enumerate(grants)]
    try:
        failures = operation(Entries=entries).get("Failures", [])
    except ClientError as error:
        return dict.fromkeys(grants, AwsProblem.of(error))
    return {
        grants[int(failure["RequestEntry"]["Id"])]: AwsProblem(
            failure["Error"].get("ErrorCode", "Unknown"), failure["Error"].get("ErrorMessage", "")
        )
        for failure in failures
    }
