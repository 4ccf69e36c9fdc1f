"""Checks an exported DMS or Kafka Connect configuration for the settings that a feed's correctness depends on."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from firn.core.errors import FirnError
from firn.operations.doctor.source_config import connect, dms
from firn.operations.doctor.source_config.settings import SettingAdvice, mappings_in


@dataclass(frozen=True)
class CheckedConfig:
    """One endpoint, task or connector, with the advice on its settings."""

    subject: str
    advice: tuple[SettingAdvice, ...]


def check(path: Path) -> list[CheckedConfig]:
    """Check each endpoint, task and connector in the file. No advice repeats a password or an address."""
    checked = list(dict.fromkeys(_checked(path)))
    if not checked:
        raise FirnError(
            f"{path} has no DMS endpoint or task, Debezium connector or S3 sink. Give the JSON of `aws dms "
            "describe-endpoints` or `describe-replication-tasks`, or a connector's JSON, YAML or properties."
        )
    return checked


def _checked(path: Path) -> Iterator[CheckedConfig]:
    for settings in mappings_in(path, is_whole=lambda each: bool(dms.rules_for(each) or connect.rules_for(each))):
        if found := dms.rules_for(settings) or connect.rules_for(settings):
            subject, rules = found
            yield CheckedConfig(subject, tuple(rules(settings)))
