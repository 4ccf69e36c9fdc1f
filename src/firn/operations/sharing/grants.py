"""Permissions in one comparable form, and Lake Formation's several ways to write them.

A grant does not read back as it was written: entries are split, merged and moved between resource types.
So everything is broken down into single permissions on single things before it is compared.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from firn.operations.sharing.aws import Json
from firn.operations.sharing.principals import passes_access_on

ALL_TABLES = "ALL_TABLES"


class ResourceKind(StrEnum):
    """The kinds of thing that Lake Formation grants rights on."""

    LOCATION = "location"
    DATABASE = "database"
    EVERY_TABLE = "every_table"
    TABLE = "table"
    COLUMNS = "columns"
    FILTER = "filter"


@dataclass(frozen=True, order=True)
class Resource:
    """One thing that a right can be on."""

    kind: ResourceKind
    database: str = ""
    table: str = ""
    name: str = ""
    """A filter's name or a location's ARN."""

    def to_aws(self, account: str, columns: Iterable[str] = ()) -> Json:
        """The `Resource` of a request."""
        within = {"CatalogId": account, "DatabaseName": self.database}
        match self.kind:
            case ResourceKind.LOCATION:
                return {"DataLocation": {"CatalogId": account, "ResourceArn": self.name}}
            case ResourceKind.DATABASE:
                return {"Database": {"CatalogId": account, "Name": self.database}}
            case ResourceKind.EVERY_TABLE:
                return {"Table": {**within, "TableWildcard": {}}}
            case ResourceKind.TABLE:
                return {"Table": {**within, "Name": self.table}}
            case ResourceKind.COLUMNS:
                return {"TableWithColumns": {**within, "Name": self.table, "ColumnNames": list(columns)}}
            case ResourceKind.FILTER:
                return {"DataCellsFilter": self.filter_id(account)}

    def filter_id(self, account: str) -> Json:
        """The fields by which a request names a filter."""
        return {"TableCatalogId": account, "DatabaseName": self.database, "TableName": self.table, "Name": self.name}

    def __str__(self) -> str:
        match self.kind:
            case ResourceKind.LOCATION:
                return self.name
            case ResourceKind.DATABASE:
                return f"the database {self.database}"
            case ResourceKind.EVERY_TABLE:
                return f"{self.database}.*"
            case ResourceKind.TABLE | ResourceKind.COLUMNS:
                return f"{self.database}.{self.table}"
            case ResourceKind.FILTER:
                return f"the filter {self.name} of {self.database}.{self.table}"


@dataclass(frozen=True, order=True)
class Right:
    """One permission of one principal on one thing."""

    principal: str
    resource: Resource
    permission: str
    column: str = ""


@dataclass(frozen=True)
class Grant:
    """The rights that go into one request."""

    principal: str
    resource: Resource
    permissions: tuple[str, ...]
    columns: tuple[str, ...] = ()

    @property
    def rights(self) -> set[Right]:
        """The single rights that it consists of."""
        columns = self.columns or ("",)
        return {Right(self.principal, self.resource, name, column) for name in self.permissions for column in columns}

    def to_aws(self, account: str) -> Json:
        """The request that grants or revokes it."""
        return {
            "Principal": {"DataLakePrincipalIdentifier": self.principal},
            "Resource": self.resource.to_aws(account, self.columns),
            "Permissions": list(self.permissions),
            "PermissionsWithGrantOption": list(self.permissions) if passes_access_on(self.principal) else [],
        }

    def __str__(self) -> str:
        columns = f" ({', '.join(self.columns)})" if self.columns else ""
        return f"{', '.join(self.permissions)} on {self.resource}{columns}"


@dataclass(frozen=True)
class RowFilter:
    """A data cells filter. No columns means all of them."""

    resource: Resource
    rows: str
    columns: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    @classmethod
    def from_aws(cls, data: Json) -> "RowFilter":
        """Read a filter as Lake Formation lists it."""
        return cls(
            _filter_resource(data),
            data.get("RowFilter", {}).get("FilterExpression", ""),
            tuple(sorted(data.get("ColumnNames") or ())),
            tuple(sorted(data.get("ColumnWildcard", {}).get("ExcludedColumnNames") or ())),
        )

    def to_aws(self, account: str) -> Json:
        """The `TableData` that creates or updates it."""
        columns: Json = {"ColumnNames": list(self.columns)} if self.columns else {"ColumnWildcard": {}}
        return {**self.resource.filter_id(account), "RowFilter": {"FilterExpression": self.rows}, **columns}

    def __str__(self) -> str:
        return f"{self.resource}: {', '.join(self.columns) or 'all columns'} where {self.rows}"


def as_grants(rights: Iterable[Right]) -> tuple[Grant, ...]:
    """Group rights into one grant for each principal and resource."""
    groups: dict[tuple[str, Resource], list[Right]] = defaultdict(list)
    for right in sorted(rights):
        groups[right.principal, right.resource].append(right)
    return tuple(
        Grant(
            principal,
            resource,
            tuple(sorted({right.permission for right in group})),
            tuple(right.column for right in group if right.column),
        )
        for (principal, resource), group in groups.items()
    )


def read_rights(entry: Json, account: str, key: str = "Permissions") -> set[Right]:
    """The rights in one entry of ListPermissions that hold, with no condition, in this account's catalog."""
    if entry.get("Condition"):
        return set()
    principal = entry["Principal"]["DataLakePrincipalIdentifier"]
    return {
        Right(principal, resource, permission, column)
        for shape, data in entry["Resource"].items()
        if data.get("CatalogId", data.get("TableCatalogId", account)) == account
        for resource, column in _things(shape, data)
        for permission in entry.get(key) or ()
    }


def _things(shape: str, data: Json) -> Iterator[tuple[Resource, str]]:
    if shape == "DataLocation":
        yield Resource(ResourceKind.LOCATION, name=data["ResourceArn"].rstrip("/")), ""
    elif shape == "Database":
        yield Resource(ResourceKind.DATABASE, data["Name"]), ""
    elif shape == "DataCellsFilter":
        yield _filter_resource(data), ""
    elif shape in ("Table", "TableWithColumns"):
        database = data["DatabaseName"]
        if "TableWildcard" in data or data["Name"] == ALL_TABLES:
            yield Resource(ResourceKind.EVERY_TABLE, database), ""
        elif data.get("ColumnNames"):
            yield from ((Resource(ResourceKind.COLUMNS, database, data["Name"]), name) for name in data["ColumnNames"])
        elif excluded := data.get("ColumnWildcard", {}).get("ExcludedColumnNames"):
            # Firn never writes this form, so it only has to differ from every right that Firn does write.
            yield Resource(ResourceKind.COLUMNS, database, data["Name"]), f"all but {', '.join(excluded)}"
        else:
            yield Resource(ResourceKind.TABLE, database, data["Name"]), ""


def _filter_resource(data: Json) -> Resource:
    return Resource(ResourceKind.FILTER, data["DatabaseName"], data["TableName"], data["Name"])
