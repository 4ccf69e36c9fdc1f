"""Turns declarations into the rights, filters and locations that should exist."""

import hashlib
import json
from dataclasses import dataclass, field

from firn.core.errors import FirnError
from firn.operations.sharing import catalog
from firn.operations.sharing.aws import Aws, Json
from firn.operations.sharing.declarations import Share, ShareDeclarations
from firn.operations.sharing.grants import Grant, Resource, ResourceKind, Right, RowFilter
from firn.operations.sharing.settings import SharingSettings

READ = ("DESCRIBE", "SELECT")
WRITE = ("ALTER", "DELETE", "DESCRIBE", "DROP", "INSERT", "SELECT")


@dataclass
class WantedAccess:
    """All that should exist in Lake Formation for the declared shares."""

    shared: set[Right] = field(default_factory=set)
    own: set[Right] = field(default_factory=set)
    """What this account's pipeline and readers need once IAM alone is not enough."""
    tables: set[Resource] = field(default_factory=set)
    filters: dict[Resource, RowFilter] = field(default_factory=dict)
    databases: dict[str, Json] = field(default_factory=dict)
    unregistered: set[Resource] = field(default_factory=set)
    governed: set[Resource] = field(default_factory=set)


def resolve(
    aws: Aws, declarations: ShareDeclarations, settings: SharingSettings, governed: frozenset[Resource]
) -> WantedAccess:
    """Look the shared tables up in Glue, and work out what they need. `governed` is what earlier runs took on."""
    wanted = WantedAccess()
    registered = catalog.read_locations(aws)
    tables: dict[Resource, catalog.GlueTable] = {}
    for share in declarations.shares:
        if share.principal == aws.account:
            raise FirnError(f"{share.origin}: {aws.account} is the account that owns the table. Name another one.")
        resource = Resource(ResourceKind.TABLE, share.database, share.table)
        if resource not in tables:
            tables[resource] = _table(aws, share)
            wanted.governed.add(_location(aws, share, tables[resource], registered))
        _add_share(wanted, share, _columns(share, tables[resource]), declarations.owner)
    wanted.tables = set(tables)
    wanted.unregistered = wanted.governed - registered
    wanted.governed |= governed & registered

    for name in sorted({resource.database for resource in governed | wanted.tables if resource.database}):
        if database := catalog.read_database(aws, name):
            wanted.databases[name] = database
            wanted.governed.add(Resource(ResourceKind.DATABASE, name))

    if wanted.governed and not settings.pipeline_roles:
        raise FirnError(
            "Sharing ends access by IAM alone, which would lock the pipeline out. "
            "List the roles that run it under firn.share.pipeline_roles in the target, in profiles.yml."
        )
    if wanted.unregistered and not settings.location_role:
        raise FirnError(
            f"{min(wanted.unregistered)} is not registered with Lake Formation. Name the role that Lake Formation "
            "should read it with under firn.share.location_role in the target, in profiles.yml."
        )
    wanted.own = {
        right for place in wanted.governed for grant in _own_grants(place, settings) for right in grant.rights
    }
    return wanted


def _table(aws: Aws, share: Share) -> catalog.GlueTable:
    table = catalog.read_table(aws, share.database, share.table)
    if table is None:
        raise FirnError(
            f"{share.origin}: the Glue catalog of account {aws.account} has no table {share.database}.{share.table}. "
            "Build it first, or check the target and the region."
        )
    return table


def _location(aws: Aws, share: Share, table: catalog.GlueTable, registered: set[Resource]) -> Resource:
    """The nearest registered location that holds the table, or else the table's own."""
    scheme, _, path = table.location.partition("://")
    if scheme not in ("s3", "s3a", "s3n"):
        raise FirnError(f"{share.origin}: its files are at {table.location!r}. Only a table on S3 can be shared.")
    own = Resource(ResourceKind.LOCATION, name=f"arn:{aws.partition}:s3:::{path.rstrip('/')}")
    return max((place for place in registered if f"{own.name}/".startswith(f"{place.name}/")), default=own)


def _columns(share: Share, table: catalog.GlueTable) -> tuple[str, ...]:
    """Exclusions become a list too, so that a column added later is not shared until someone applies it."""
    if unknown := [name for name in share.columns + share.exclude_columns if name not in table.columns]:
        raise FirnError(
            f"{share.origin}: {share.database}.{share.table} has no column {unknown[0]!r}. "
            f"Choose from: {', '.join(table.columns)}."
        )
    if not share.exclude_columns:
        return share.columns
    if columns := tuple(sorted(set(table.columns) - set(share.exclude_columns))):
        return columns
    raise FirnError(f"{share.origin}: exclude_columns leaves no column. Remove the entry to share nothing.")


def _add_share(wanted: WantedAccess, share: Share, columns: tuple[str, ...], owner: str) -> None:
    if share.rows:
        # Named by content: a changed condition is a new filter, and never changes what the old one's holders see.
        digest = hashlib.sha256(json.dumps([owner, share.rows, columns]).encode()).hexdigest()[:16]
        resource = Resource(ResourceKind.FILTER, share.database, share.table, f"firn_{digest}")
        wanted.filters[resource] = RowFilter(resource, share.rows, columns)
        grant = Grant(share.principal, resource, ("SELECT",))
    elif columns:
        grant = Grant(
            share.principal, Resource(ResourceKind.COLUMNS, share.database, share.table), ("SELECT",), columns
        )
    else:
        grant = Grant(share.principal, Resource(ResourceKind.TABLE, share.database, share.table), READ)
    wanted.shared |= grant.rights


def _own_grants(place: Resource, settings: SharingSettings) -> list[Grant]:
    if place.kind == ResourceKind.LOCATION:
        return [Grant(role, place, ("DATA_LOCATION_ACCESS",)) for role in settings.pipeline_roles]
    # Every table, because tables created in this database from now on get no IAM access either.
    tables = Resource(ResourceKind.EVERY_TABLE, place.database)
    return [
        *(Grant(role, place, ("CREATE_TABLE", "DESCRIBE")) for role in settings.pipeline_roles),
        *(Grant(role, tables, WRITE) for role in settings.pipeline_roles),
        *(Grant(role, place, ("DESCRIBE",)) for role in settings.reader_roles),
        *(Grant(role, tables, READ) for role in settings.reader_roles),
    ]
