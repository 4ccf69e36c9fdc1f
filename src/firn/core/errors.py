"""Errors whose message is meant for the user: it names the thing, the cause and the fix."""

import re


class FirnError(Exception):
    """The command could not run."""

    exit_code = 2


class Failure(FirnError):
    """The command ran, and something failed or was rejected."""

    exit_code = 1


def without_trace(message: str, limit: int = 1200) -> str:
    """A Spark error cut down to what it says, with the JVM's stack and the query plan left out."""
    head = re.split(r"\n\s*JVM stacktrace:|\n\s+at [\w$./]+\(|;\n\s*'?[A-Z]\w+ ", message, maxsplit=1)[0]
    head = re.sub(r"(?:\b(?:org|java)\.[\w.]+(?:Exception|Error): |Error running query: )", "", head).rstrip()
    return head if len(head) <= limit else head[:limit] + "..."
