"""Reads a configuration file into flat settings, and holds what is said of them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from firn.core.errors import FirnError

MAX_BYTES = 16 << 20
PROPERTY = re.compile(r"(?m)^[ \t]*([\w.-]+)[ \t]*=[ \t]*(.*?)\s*$")


@dataclass(frozen=True)
class SettingAdvice:
    """What is wrong with one setting, or worth knowing about it."""

    setting: str
    text: str
    is_fault: bool = True
    """False for what the file cannot settle: a setting of the database, or an option that the feeds need."""


def note(setting: str, text: str) -> SettingAdvice:
    """Advice that is not a fault."""
    return SettingAdvice(setting, text, is_fault=False)


class CaptureSettings:
    """One mapping in a capture tool's configuration. Names are matched in any case."""

    def __init__(self, given: Mapping[Any, Any]) -> None:
        self.values = {str(name).lower(): _unwrapped(value) for name, value in given.items() if value is not None}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.values

    def text(self, name: str, default: str = "") -> str:
        """A value as it is written."""
        return str(self.values.get(name.lower(), default))

    def word(self, name: str, default: str = "") -> str:
        """A value in lower case, without quotes or spaces round it."""
        return self.text(name, default).strip(" \t\"'").lower()

    def words(self, name: str, default: str = "") -> list[str]:
        """The words of a value that commas or spaces divide."""
        return re.findall(r"[^\s,]+", self.word(name, default))

    def is_on(self, name: str, default: bool = False) -> bool:
        """Whether a value is true, y or yes."""
        return self.word(name, str(default)) in ("true", "y", "yes")

    def part(self, name: str) -> CaptureSettings:
        """The mapping under a name; empty if there is none."""
        found = self.values.get(name.lower())
        return CaptureSettings(found if isinstance(found, dict) else {})

    def parts(self, name: str) -> list[CaptureSettings]:
        """The mappings in the list under a name."""
        found = self.values.get(name.lower())
        return [CaptureSettings(each) for each in found if isinstance(each, dict)] if isinstance(found, list) else []

    def under(self, prefix: str) -> CaptureSettings:
        """The settings whose names have this prefix, without it."""
        return CaptureSettings({k.removeprefix(prefix): v for k, v in self.values.items() if k.startswith(prefix)})

    def over(self, others: CaptureSettings) -> CaptureSettings:
        """These settings, with the others as defaults."""
        return CaptureSettings(others.values | self.values)


Rules = Callable[[CaptureSettings], Iterator[SettingAdvice]]


def mappings_in(path: Path, is_whole: Callable[[CaptureSettings], bool]) -> Iterator[CaptureSettings]:
    """The outermost mappings that are a whole configuration, since each tool wraps one in its own way."""

    def within(value: Any) -> Iterator[CaptureSettings]:
        if isinstance(value, dict) and is_whole(CaptureSettings(value)):
            yield CaptureSettings(value)
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from within(item)

    try:
        yield from within(_parsed(path))
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        # YAML's own message would quote the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        cause = f"line {mark.line + 1}" if mark else str(error).partition("\n")[0]
        raise FirnError(f"{path} is not valid JSON, YAML or properties ({cause}). Export it again.") from None


def _parsed(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise FirnError(f"{path} is over {MAX_BYTES >> 20} MiB. Export only the endpoints, tasks or connectors.")
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    if text.lstrip().startswith(("{", "[")):
        return json.loads(text)
    properties = dict(PROPERTY.findall(re.sub(r"\\\n\s*", "", "\n".join(text.splitlines()))))
    if any(name.endswith("connector.class") for name in properties):
        return properties
    return list(yaml.safe_load_all(text))


def _unwrapped(value: Any) -> Any:
    """DMS exports a task's settings as JSON inside a string."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError):
            return json.loads(value)
    return value
