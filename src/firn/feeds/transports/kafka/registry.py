"""Schemas from a Confluent-style registry or from Glue's. Only this process asks, so a password goes nowhere else."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import quote
from uuid import UUID

import requests

from firn.core.errors import Failure
from firn.feeds.formats.decoding import avro
from firn.feeds.formats.decoding.frames import APICURIO, NO_FRAME, Framing, framing_of
from firn.feeds.options import FeedOptions, with_secrets

SECONDS = 30
GLUE = "glue://"
_OF_GLUE = (Framing.GLUE, Framing.GLUE_COMPRESSED)


def schemas_for(options: FeedOptions, key_frames: set[bytes], value_frames: set[bytes]) -> avro.Schemas:
    """Fetch the schemas that a pull's frames name, and stop the feed if no value at all can be read.

    A stray message is only rejected, and can be retried.
    """
    schemas = schemas_of(options, key_frames | value_frames)
    if value_frames and value_frames.isdisjoint({NO_FRAME, *schemas}):
        raise Failure(_why_unknown(options.schema_registry, min(value_frames)))
    return schemas


def schemas_of(options: FeedOptions, frames: Iterable[bytes]) -> avro.Schemas:
    """Fetch the schemas of those frames that the feed's registry knows."""
    address, found = options.schema_registry, {}
    for frame in sorted(set(frames) - {NO_FRAME, APICURIO}):
        if not address or address.startswith(GLUE) != (framing_of(frame) in _OF_GLUE):
            continue
        is_glue, login = address.startswith(GLUE), options.schema_registry_login
        if schema := _from_glue(address, _id_in(frame)) if is_glue else _from_confluent(address, login, frame):
            found[frame] = _checked(_id_in(frame), *schema)
    return found


def _id_in(frame: bytes) -> str:
    return str(int.from_bytes(frame) if framing_of(frame) is Framing.CONFLUENT_ID else UUID(bytes=frame[-16:]))


def _why_unknown(address: str | None, frame: bytes) -> str:
    if frame == APICURIO:
        return (
            "its messages name their schemas by Apicurio's own ids. Have the producer write Confluent's, with "
            "apicurio.registry.as-confluent=true and apicurio.registry.headers.enabled=false, and set the option "
            "schema_registry to the registry's /apis/ccompat/v7."
        )
    if framing_of(frame) in _OF_GLUE and not (address or "").startswith(GLUE):
        return f"its messages name schemas of Glue's registry. Set the option schema_registry to {GLUE}REGION."
    if address:
        return f"its schema registry has no schema {_id_in(frame)}. Check the option schema_registry."
    return "its messages look like Avro. Set the option schema_registry to the registry's URL."


def _checked(id: str, kind: str, texts: tuple[str, ...]) -> tuple[str, ...]:
    if kind == "JSON":
        return ()
    if kind != "AVRO":
        raise Failure(f"schema {id} of its registry is {kind}. Have the producer write Avro or JSON.")
    try:
        avro.parsed(texts)
    except ValueError as error:
        raise Failure(f"schema {id} of its registry {error}. Check the option schema_registry.") from None
    return texts


def _from_confluent(address: str, login: str | None, frame: bytes) -> tuple[str, tuple[str, ...]] | None:
    by = "ids" if framing_of(frame) is Framing.CONFLUENT_ID else "guids"
    try:
        reply = _get(address, login, f"schemas/{by}/{_id_in(frame)}")
    except FileNotFoundError:
        return None
    kind = reply.get("schemaType", "AVRO")
    return kind, _texts(address, login, reply) if kind == "AVRO" else ()


def _texts(address: str, login: str | None, reply: dict[str, Any]) -> tuple[str, ...]:
    """The texts of a schema and, before it, of those that it refers to. Old messages may need deleted ones."""
    before: list[str] = []
    for each in reply.get("references") or ():
        try:
            found = _get(
                address, login, f"subjects/{quote(each['subject'], '')}/versions/{each['version']}?deleted=true"
            )
        except FileNotFoundError:
            raise Failure(
                f"its messages need version {each['version']} of the subject {each['subject']}, which its schema "
                "registry no longer has. Import that version there again."
            ) from None
        before += _texts(address, login, found)
    return tuple(dict.fromkeys([*before, reply["schema"]]))


@lru_cache(maxsize=4096)
def _get(address: str, login: str | None, path: str) -> dict[str, Any]:
    """Ask the registry, and remember the answer. What is not found raises, and so is not remembered."""
    user, _, password = with_secrets(login or "").partition(":")
    try:
        reply = requests.get(f"{address.rstrip('/')}/{path}", auth=(user, password) if login else None, timeout=SECONDS)
        if reply.status_code == requests.codes.not_found:
            raise FileNotFoundError(path)
        reply.raise_for_status()
        return dict(reply.json())
    except requests.RequestException as error:
        raise Failure(
            f"cannot read the schema registry: {error}. Check the options schema_registry and schema_registry_login."
        ) from None


def _from_glue(address: str, id: str) -> tuple[str, tuple[str, ...]] | None:
    try:
        reply = _glue_version(address.removeprefix(GLUE), id)
    except FileNotFoundError:
        return None
    return reply["DataFormat"], (reply["SchemaDefinition"],)


@lru_cache(maxsize=4096)
def _glue_version(region: str, id: str) -> dict[str, Any]:
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        # Feeds land on several threads, which cannot share a session.
        return dict(boto3.Session().client("glue", region).get_schema_version(SchemaVersionId=id))
    except (BotoCoreError, ClientError) as error:
        if isinstance(error, ClientError) and error.response["Error"]["Code"] == "EntityNotFoundException":
            raise FileNotFoundError(id) from None
        raise Failure(
            f"cannot read Glue's schema registry: {str(error).rstrip('.')}. Check the region in the option "
            "schema_registry, and that the credentials allow glue:GetSchemaVersion."
        ) from None
