"""Values kept on disk only to start faster. One that is missing or damaged is worked out again."""

import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4


def read(path: Path) -> Any:
    with suppress(OSError, EOFError, ValueError, TypeError, pickle.UnpicklingError):
        return pickle.loads(path.read_bytes())
    return None


def write(path: Path, value: object) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_name(uuid4().hex)
        scratch.touch(mode=0o600)
        scratch.write_bytes(pickle.dumps(value))
        scratch.replace(path)
