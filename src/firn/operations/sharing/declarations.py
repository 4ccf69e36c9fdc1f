"""Reads what the project declares under `config.meta.firn_share`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from firn.core.errors import FirnError
from firn.lake.feed_log import is_feed
from firn.operations.sharing.principals import ACCOUNT, IDENTITY, ORGANIZATION

if TYPE_CHECKING:
    from dbt.contracts.graph.manifest import Manifest

META_KEY = "firn_share"
KEYS = ("account", "principal", "columns", "exclude_columns", "rows")
SHAREABLE = ("model", "seed", "snapshot")
MAX_FILTER_LENGTH = 2048


@dataclass(frozen=True)
class Share:
    """What one principal may read of one table."""

    database: str
    table: str
    principal: str
    columns: tuple[str, ...] = ()
    exclude_columns: tuple[str, ...] = ()
    rows: str = ""
    origin: str = ""


@dataclass(frozen=True)
class ShareDeclarations:
    """All that a project shares from one target."""

    owner: str
    """Whose grants these are. Targets with the same schema build the same tables, so they are one owner."""
    shares: tuple[Share, ...]
    notes: tuple[str, ...] = ()


def read_declarations(manifest: Manifest, target_schema: str) -> ShareDeclarations:
    """Read and check the shares of the project's own models, seeds and snapshots."""
    from firn.adapter.sources import meta_of

    project = manifest.metadata.project_name
    private = {"firn_state", f"{target_schema}_firn_state".lower()}
    for source in manifest.sources.values():
        meta = meta_of(source)
        if meta.get(META_KEY):
            raise FirnError(
                f"{source.original_file_path}: the source {source.name} declares {META_KEY}, but a feed's log holds "
                "deleted and untested rows and is not shared. Declare it on a model that selects from the source."
            )
        if is_feed(meta):
            private.add(source.schema.lower())

    shares: list[Share] = []
    notes = []
    for node in manifest.nodes.values():
        if node.resource_type not in SHAREABLE:
            continue
        if node.package_name == project:
            shares += _shares_of(node, private)
        elif node.config.meta.get(META_KEY):
            notes.append(f"{node.name} is not shared: the package {node.package_name} cannot give your data away.")
    return ShareDeclarations(f"{project}__{target_schema}".lower(), tuple(shares), tuple(notes))


def _shares_of(node: Any, private: set[str]) -> list[Share]:
    origin = f"{node.name} ({(node.patch_path or node.original_file_path).split('://')[-1]})"
    on_column = any(META_KEY in {**column.meta, **column.config.meta} for column in node.columns.values())
    if on_column or node.config.get(META_KEY) is not None:
        raise FirnError(f"{origin}: {META_KEY} is in the wrong place. Move it under the model's `config: meta:`.")
    entries = node.config.meta.get(META_KEY)
    if not entries:
        return []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise FirnError(f'{origin}: {META_KEY} must be a list of mappings. Write `- account: "111122223333"`.')
    if node.config.materialized in ("ephemeral", "view"):
        raise FirnError(
            f"{origin}: only a table can be shared, and this is materialized as {node.config.materialized}. "
            f"Make it a table, or set `{META_KEY}: []` on it."
        )
    if node.schema.lower() in private:
        raise FirnError(
            f"{origin}: the schema {node.schema} holds feed logs or Firn's state, so nothing in it is shared. "
            "Build the model in another schema."
        )
    shares = [_share(entry, node.schema.lower(), node.alias.lower(), origin) for entry in entries]
    principals = [share.principal for share in shares]
    if repeated := [principal for principal in principals if principals.count(principal) > 1]:
        raise FirnError(f"{origin}: {META_KEY} names {repeated[0]} more than once. Merge those entries into one.")
    return shares


def _share(entry: dict[str, Any], database: str, table: str, origin: str) -> Share:
    # A misspelt or empty restriction must never fall back to sharing the whole table.
    if unknown := sorted(map(str, entry.keys() - KEYS)):
        raise FirnError(f"{origin}: {META_KEY} has the unknown key {unknown[0]!r}. Use: {', '.join(KEYS)}.")
    if "columns" in entry and "exclude_columns" in entry:
        raise FirnError(f"{origin}: {META_KEY} has both columns and exclude_columns. Keep one.")
    rows = entry.get("rows", "")
    if "rows" in entry and not (isinstance(rows, str) and 0 < len(rows.strip()) <= MAX_FILTER_LENGTH):
        raise FirnError(
            f"{origin}: rows must be a condition of at most {MAX_FILTER_LENGTH} characters, such as "
            "\"region = 'EU'\". Leave it out to share every row."
        )
    columns, excluded = _names(entry, "columns", origin), _names(entry, "exclude_columns", origin)
    return Share(database, table, _principal(entry, origin), columns, excluded, rows.strip(), origin)


def _principal(entry: dict[str, Any], origin: str) -> str:
    if ("account" in entry) == ("principal" in entry):
        raise FirnError(f"{origin}: each entry of {META_KEY} needs either account or principal. Give exactly one.")
    if "account" in entry:
        account = entry["account"]
        if not isinstance(account, str) or not ACCOUNT.fullmatch(account):
            raise FirnError(
                f"{origin}: the account {account!r} must be 12 digits in quotes, or YAML may change its value."
            )
        return account
    arn = entry["principal"]
    if not isinstance(arn, str) or not (IDENTITY.fullmatch(arn) or ORGANIZATION.fullmatch(arn)):
        raise FirnError(
            f"{origin}: the principal {arn!r} must be the ARN of an IAM role or user, an organization or a unit of one."
        )
    return arn


def _names(entry: dict[str, Any], key: str, origin: str) -> tuple[str, ...]:
    if key not in entry:
        return ()
    names = entry[key]
    if not isinstance(names, list) or not names or not all(isinstance(name, str) and name for name in names):
        raise FirnError(f"{origin}: {key} must be a list of column names. Leave it out to share every column.")
    return tuple(sorted({name.lower() for name in names}))
