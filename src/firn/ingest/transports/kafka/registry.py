"""Schemas from a Confluent-style registry. Only this process asks it, so its password goes nowhere else."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import requests

from firn.core.errors import Failure
from firn.ingest.options import with_secrets
from firn.ingest.reading.binary import Schemas

SECONDS = 30


def schemas_of(registry: str, login: str | None, ids: Iterable[int]) -> Schemas:
    """Of those that it knows."""
    found = {}
    for id in ids:
        try:
            reply = _get(registry, login, f"schemas/ids/{id}")
        except LookupError:
            continue
        if (kind := reply.get("schemaType", "AVRO")) not in ("AVRO", "JSON"):
            raise Failure(f"schema {id} of its registry is {kind}. Have the producer write Avro or JSON.")
        found[id] = _texts(registry, login, reply) if kind == "AVRO" else ()
    return found


def _texts(registry: str, login: str | None, reply: dict[str, Any]) -> tuple[str, ...]:
    """A schema, after those that it refers to."""
    paths = (
        f"subjects/{quote(each['subject'], '')}/versions/{each['version']}" for each in reply.get("references", ())
    )
    before = (text for path in paths for text in _texts(registry, login, _get(registry, login, path)))
    return tuple(dict.fromkeys([*before, reply["schema"]]))


@lru_cache(maxsize=4096)
def _get(registry: str, login: str | None, path: str) -> dict[str, Any]:
    user, _, password = with_secrets(login or "").partition(":")
    try:
        reply = requests.get(
            f"{registry.rstrip('/')}/{path}", auth=(user, password) if login else None, timeout=SECONDS
        )
        if reply.status_code == requests.codes.not_found:
            raise LookupError(path)
        reply.raise_for_status()
        return dict(reply.json())
    except requests.RequestException as error:
        raise Failure(
            f"cannot read the schema registry: {error}. Check the options schema_registry and schema_registry_login."
        ) from None
