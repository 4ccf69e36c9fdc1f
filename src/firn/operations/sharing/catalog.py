"""Reads what Glue and Lake Formation hold now."""

from collections.abc import Iterable
from dataclasses import dataclass

from firn.operations.sharing.aws import NOT_FOUND, Aws, Json
from firn.operations.sharing.grants import Resource, ResourceKind, Right, RowFilter, read_rights

PAGE_SIZE = 1000


@dataclass(frozen=True)
class GlueTable:
    """Where a table's files are, and its present columns."""

    location: str
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Permissions:
    """The rights that are held, those that may be passed on, and the row filters."""

    held: frozenset[Right]
    grantable: frozenset[Right]
    filters: dict[Resource, RowFilter]


def read_database(aws: Aws, name: str) -> Json | None:
    """Glue's definition of a database, or None."""
    return aws.call(aws.glue.get_database, ignore=NOT_FOUND, Name=name).get("Database")


def read_table(aws: Aws, database: str, name: str) -> GlueTable | None:
    """A table in Glue, or None."""
    table = aws.call(aws.glue.get_table, ignore=NOT_FOUND, DatabaseName=database, Name=name).get("Table")
    if table is None:
        return None
    storage = table.get("StorageDescriptor", {})
    columns = tuple(
        column["Name"].lower()
        for column in storage.get("Columns", []) + table.get("PartitionKeys", [])
        # Iceberg also lists the columns of earlier schemas.
        if column.get("Parameters", {}).get("iceberg.field.current") != "false"
    )
    return GlueTable(storage.get("Location", ""), columns)


def read_locations(aws: Aws) -> set[Resource]:
    """The locations that are registered with Lake Formation."""
    registered = aws.pages(aws.lakeformation.list_resources, "ResourceInfoList")
    return {Resource(ResourceKind.LOCATION, name=item["ResourceArn"].rstrip("/")) for item in registered}


def read_permissions(aws: Aws, filters: Iterable[Resource]) -> Permissions:
    """Every explicit permission in the catalog, and the filters on the tables that `filters` belong to."""
    key = "PrincipalResourcePermissions"
    entries = aws.pages(aws.lakeformation.list_permissions, key, MaxResults=PAGE_SIZE)
    found: list[RowFilter] = []
    for database, name in sorted({(resource.database, resource.table) for resource in filters}):
        if read_table(aws, database, name) is None:
            continue
        table = Resource(ResourceKind.TABLE, database, name).to_aws(aws.account)
        if on_table := aws.pages(aws.lakeformation.list_data_cells_filter, "DataCellsFilters", **table):
            found += map(RowFilter.from_aws, on_table)
            entries += aws.pages(aws.lakeformation.list_permissions, key, Resource=table, IncludeRelated="TRUE")
    return Permissions(
        frozenset(right for entry in entries for right in read_rights(entry, aws.account)),
        frozenset(
            right for entry in entries for right in read_rights(entry, aws.account, "PermissionsWithGrantOption")
        ),
        {row_filter.resource: row_filter for row_filter in found},
    )
