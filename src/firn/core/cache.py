"""Values kept on disk only to start faster. One that is missing or damaged is worked out again.

A project may come from someone else with its cache inside. So what is kept there is JSON, and code is kept per user.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4


def user_folder() -> Path:
    """Where Firn keeps what runs as code: jars, classes and compiled macros."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "firn")


def read(path: Path) -> Any:
    """What `write` kept there, or None."""
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None


def write(path: Path, value: object) -> None:
    """Keeps a value, unless JSON would give back another, as it would for a date or a tuple."""
    with suppress(OSError, TypeError, ValueError):
        if json.loads(text := json.dumps(value)) == value:
            path.parent.mkdir(parents=True, exist_ok=True)
            scratch = path.with_name(uuid4().hex)
            scratch.touch(mode=0o600)
            scratch.write_text(text)
            scratch.replace(path)
