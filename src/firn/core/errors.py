"""Errors whose message is meant for the user: it names the thing, the cause and the fix."""

import re

_CLASSES = r"\b(?:org|java)\.[\w.]+(?:Exception|Error): |Error running query: "
# What Spark, Iceberg, Thrift and gRPC say of faults that no change to a model would mend, and what to tell the user.
_OUTSIDE_CAUSES = {
    ("No space left on device", "SQLITE_FULL", "Disk quota exceeded", "File too large"): (
        "The disk is full. Free some space and run the same command again; nothing is lost."
    ),
    (
        "TSocket read 0 bytes",
        "Could not connect to",
        "Connection lost while polling",
        "unexpected exception",
        "Broken pipe",
        "Connection reset by peer",
        "StatusCode.UNAVAILABLE",
        "RETRIES_EXCEEDED",
    ): (
        "The connection to Spark was lost. Start the server if it has stopped (`firn server start`), "
        "and run the same command again; nothing is lost."
    ),
}


class FirnError(Exception):
    """The command could not run."""

    exit_code = 2


class Failure(FirnError):
    """The command ran, and something failed or was rejected."""

    exit_code = 1


class SparkError(Failure):
    """Spark refused a statement, or could not be reached."""


def without_trace(message: str, limit: int = 1200) -> str:
    """An error cut down to what it says, with the JVM's stack, the query plan and the chain of macros left out."""
    head = re.split(
        r"\n\s*JVM stacktrace:|\n\s+at [\w$./]+\(|;\n\s*'?[A-Z]\w+[ \n]|\n\s*> in (?:macro|operation) ",
        message,
        maxsplit=1,
    )[0]
    head, *causes = (re.sub(_CLASSES, "", each).rstrip() for each in (head, *re.findall(r"Caused by: (.*)", message)))
    head = f"{head[:limit]}{'...' * (len(head) > limit)}"
    # Spark wraps an error from another thread in one that says nothing.
    return f"{head} {causes[-1][:limit]}" if causes and causes[-1] not in head else head


def explained(error: BaseException | str) -> str:
    """An error's text without its trace. For a full disk or a lost server, it is the next step to take."""
    text = str(error)
    # dbt heads an error with its kind each time that it passes one on.
    short = without_trace(re.sub(r"\A(\s*(Runtime|Database) Error\n)*\s*", "", text)) or type(error).__name__
    for signs, advice in _OUTSIDE_CAUSES.items():
        if advice not in text and (sign := next((sign for sign in signs if sign in text), None)):
            return f"{advice} ({sign})"
    return short
