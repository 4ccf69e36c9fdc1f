"""Compares what is declared, what Firn granted and what Lake Formation holds. Changes nothing."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, replace

from firn.operations.sharing import catalog, ledger
from firn.operations.sharing.aws import Aws, Json, connect, explained
from firn.operations.sharing.declarations import ShareDeclarations, read_declarations
from firn.operations.sharing.grants import Grant, Resource, ResourceKind, Right, RowFilter, as_grants
from firn.operations.sharing.ledger import GrantLedger, StoredGrantLedger
from firn.operations.sharing.principals import IAM_DEFAULT, passes_access_on
from firn.operations.sharing.settings import SharingSettings, read_settings
from firn.operations.sharing.wanted import WantedAccess, resolve
from firn.project.context import Project


@dataclass(frozen=True)
class SharingPlan:
    """What `firn share apply` would do. The fields from `register` to `share` are the steps, in their order."""

    register: tuple[Resource, ...]
    keep_access: tuple[Grant, ...]
    revoke: tuple[Grant, ...]
    drop_filters: tuple[Resource, ...]
    close_databases: tuple[Json, ...]
    close_tables: tuple[Grant, ...]
    create_filters: tuple[RowFilter, ...]
    restore_filters: tuple[RowFilter, ...]
    share: tuple[Grant, ...]
    notes: tuple[str, ...]
    location_role: str | None
    stored: StoredGrantLedger
    goal: GrantLedger
    """The ledger once every step has succeeded."""

    def describe(self) -> list[str]:
        """A line for each step."""
        return [
            *map(registering, self.register),
            *map(granting, self.keep_access),
            *map(revoking, self.revoke),
            *(f"delete {resource}" for resource in self.drop_filters),
            *map(closing, self.close_databases),
            *map(revoking, self.close_tables),
            *(f"create {row_filter}" for row_filter in self.create_filters),
            *(f"restore {row_filter}" for row_filter in self.restore_filters),
            *map(granting, self.share),
        ]


def registering(location: Resource) -> str:
    """The line for the step that registers a location."""
    return f"register {location} with Lake Formation"


def closing(database: Json) -> str:
    """The line for the step that closes a database to access by IAM alone."""
    return f"stop opening new tables in {database['Name']} to {IAM_DEFAULT}"


def granting(grant: Grant) -> str:
    """The line for the step that makes a grant."""
    return f"grant {grant} to {grant.principal}"


def revoking(grant: Grant) -> str:
    """The line for the step that revokes a grant."""
    return f"revoke {grant} from {grant.principal}"


def plan_project(project: Project) -> tuple[Aws, SharingPlan]:
    """Plan what the project declares. Also gives the clients for its target, with which to apply the plan."""
    settings = read_settings(project.profile)
    declarations = read_declarations(project.manifest, project.target["schema"])
    aws = connect(settings.region, settings.endpoint_url)
    return aws, make_plan(aws, declarations, settings)


@explained()
def make_plan(aws: Aws, declarations: ShareDeclarations, settings: SharingSettings) -> SharingPlan:
    """Work out the steps from what AWS holds to what is declared."""
    stored = ledger.load(aws, declarations.owner)
    wanted = resolve(aws, declarations, settings, stored.content.governed)
    now = catalog.read_permissions(aws, stored.content.filters | wanted.filters.keys())

    foreign = now.held - stored.content.rights
    ours = now.held & stored.content.rights
    goal = {right for right in wanted.own | wanted.shared if not {right, replace(right, permission="ALL")} & foreign}
    revoke = (ours - goal) | _changed_column_lists(ours, goal)
    missing = (goal - (ours - revoke)) | {right for right in goal - now.grantable if passes_access_on(right.principal)}

    unused = (stored.content.filters & now.filters.keys()) - wanted.filters.keys()
    borrowed = unused & {right.resource for right in foreign}
    shared_databases = {table.database for table in wanted.tables}
    filters = wanted.filters.values()
    return SharingPlan(
        register=tuple(sorted(wanted.unregistered)),
        keep_access=as_grants(missing & wanted.own),
        revoke=as_grants(revoke),
        drop_filters=tuple(sorted(unused - borrowed)),
        close_databases=tuple(
            database for name, database in wanted.databases.items() if name in shared_databases and _is_open(database)
        ),
        close_tables=as_grants(
            right for right in now.held if right.principal == IAM_DEFAULT and right.resource in wanted.tables
        ),
        create_filters=tuple(item for item in filters if item.resource not in now.filters),
        restore_filters=tuple(item for item in filters if now.filters.get(item.resource, item) != item),
        share=as_grants(missing & wanted.shared),
        notes=(
            *declarations.notes,
            *_foreign_notes(wanted, foreign, now.grantable),
            *(f"Kept {resource}: someone else granted it too." for resource in sorted(borrowed)),
        ),
        location_role=settings.location_role,
        stored=stored,
        goal=GrantLedger(frozenset(goal), frozenset(wanted.filters.keys() | borrowed), frozenset(wanted.governed)),
    )


def _changed_column_lists(ours: Set[Right], goal: Set[Right]) -> set[Right]:
    """A list of columns is revoked whole, as it was granted, and then granted anew."""
    changed = {(right.principal, right.resource) for right in ours ^ goal if right.column}
    return {right for right in ours if (right.principal, right.resource) in changed}


def _is_open(database: Json) -> bool:
    # With no list at all, the account's default applies, and that is open unless someone changed it.
    return database.get("CreateTableDefaultPermissions") != []


def _foreign_notes(wanted: WantedAccess, foreign: Set[Right], grantable: Set[Right]) -> Iterator[str]:
    """Where someone else's grant makes a consumer's access differ from its declaration."""
    declared = {(right.principal, right.resource.database, right.resource.table) for right in wanted.shared}
    in_full = {
        (right.principal, right.resource.database, right.resource.table)
        for right in wanted.shared
        if right.resource.kind == ResourceKind.TABLE
    }
    limited = declared - in_full
    limited |= {(principal, database, "") for principal, database, _ in limited}
    beyond = (
        right
        for right in foreign - wanted.shared
        if right.permission in ("SELECT", "ALL")
        and right.resource.kind != ResourceKind.DATABASE
        and (right.principal, right.resource.database, right.resource.table) in limited
    )
    for grant in as_grants(beyond):
        yield f"{grant.principal} can read more than is declared: it holds {grant}, which Firn did not grant."
    for grant in as_grants((foreign & wanted.shared) - grantable):
        if passes_access_on(grant.principal):
            yield (
                f"{grant.principal} holds {grant} from someone else, without the grant option, so its roles "
                "cannot be given it. Revoke that grant and apply again."
            )
