"""Lake Formation and RAM as AWS describes them, for what moto lacks.

These page every list, split and merge grants on reading back, keep cell filters, enforce the order of cross-account
setup and fail on request. Every request is checked against botocore's model of the API.
"""

from collections import defaultdict
from functools import cache

import botocore.session
from botocore.exceptions import ClientError
from botocore.validate import validate_parameters

OWNER = "123456789012"
IAM = "IAM_ALLOWED_PRINCIPALS"
PAGE = 2


def refusal(code, message="refused", operation="Call"):
    return ClientError({"Error": {"Code": code, "Message": message}}, operation)


@cache
def model_of(service):
    return botocore.session.get_session().get_service_model(service)


def page(items, key, request, token="NextToken"):
    """The first page is empty and still has a token, as AWS's can."""
    start = int(request.get(token, -PAGE))
    reply = {key: items[max(start, 0) : start + PAGE]}
    return reply | ({token: str(start + PAGE)} if start + PAGE < len(items) else {})


class StandIn:
    def __init__(self):
        self.calls = []
        self.refusals = defaultdict(list)

    def __getattr__(self, name):
        handler = object.__getattribute__(self, f"_{name}")
        operation = model_of(self.service).operation_model(name.title().replace("_", ""))

        def call(**request):
            validate_parameters(request, operation.input_shape)
            self.calls.append((name, request))
            if self.refusals[name]:
                raise self.refusals[name].pop(0)
            return handler(request)

        return call

    def requests(self, name):
        return [request for called, request in self.calls if called == name]


class LakeFormation(StandIn):
    """`held` maps (principal, thing) to {permission or column: has the grant option}."""

    service = "lakeformation"

    def __init__(self):
        super().__init__()
        self.held = defaultdict(dict)
        self.filters = {}
        self.locations = {}
        self.entry_errors = defaultdict(list)
        self.extra_entries = []
        self.ignores_revocations = False

    def give(self, principal, thing, *names, option=False):
        self.held[principal, thing].update(dict.fromkeys(names, option))

    def of(self, principal):
        return {thing: set(names) for (who, thing), names in self.held.items() if who == principal and names}

    def _parse(self, entry):
        ((shape, data),) = entry["Resource"].items()
        principal, names = entry["Principal"]["DataLakePrincipalIdentifier"], entry["Permissions"]
        if shape == "TableWithColumns":
            assert names == ["SELECT"]
            return principal, ("columns", data["DatabaseName"], data["Name"]), data["ColumnNames"]
        if shape == "Table":
            return principal, ("table", data["DatabaseName"], data.get("Name", "*")), names
        if shape == "DataCellsFilter":
            return principal, ("filter", *self._filter_key(data)), names
        if shape == "Database":
            return principal, ("database", data["Name"]), names
        return principal, ("location", data["ResourceArn"]), names

    def _grant_permissions(self, entry):
        principal, thing, names = self._parse(entry)
        if self.entry_errors[principal]:
            raise self.entry_errors[principal].pop(0)
        if thing[0] == "location" and thing[1] not in self.locations:
            raise refusal("AccessDeniedException", "Resource does not exist")
        if thing[0] == "filter" and thing[1:] not in self.filters:
            raise refusal("EntityNotFoundException")
        if principal.isdigit() and self.held.get((IAM, ("table", *thing[1:3]))):
            raise refusal("InvalidInputException", "Cross account requests are not allowed for IAM_ALLOWED_PRINCIPALS")
        self.give(principal, thing, *names, option=bool(entry.get("PermissionsWithGrantOption")))
        return {}

    def _revoke_permissions(self, entry):
        principal, thing, names = self._parse(entry)
        if self.entry_errors[principal]:
            raise self.entry_errors[principal].pop(0)
        if self.ignores_revocations or not self.held[principal, thing].keys() & names:
            raise refusal("InvalidInputException", "No permissions revoked. Grantee does not have the permission.")
        for name in names:
            self.held[principal, thing].pop(name, None)
        return {}

    def _batch(self, request, handler):
        entries = request["Entries"]
        assert len({entry["Id"] for entry in entries}) == len(entries) <= 20
        failures = []
        for entry in entries:
            try:
                handler(entry)
            except ClientError as error:
                code, message = error.response["Error"].values()
                failures.append({"RequestEntry": entry, "Error": {"ErrorCode": code, "ErrorMessage": message}})
        return {"Failures": failures}

    def _batch_grant_permissions(self, request):
        return self._batch(request, self._grant_permissions)

    def _batch_revoke_permissions(self, request):
        return self._batch(request, self._revoke_permissions)

    def _list_permissions(self, request):
        assert "Principal" not in request, "this would list effective permissions"
        table = request.get("Resource", {"Table": None})["Table"]
        entries = [] if table else list(self.extra_entries)
        for (principal, thing), names in self.held.items():
            if table and thing[1:3] != (table["DatabaseName"], table["Name"]):
                continue
            if thing[0] == "filter" and request.get("IncludeRelated") != "TRUE":
                continue
            for resource, permissions in self._read_back(thing, names) if names else ():
                entries.append(
                    {
                        "Principal": {"DataLakePrincipalIdentifier": principal},
                        "Resource": resource,
                        "Permissions": list(permissions),
                        "PermissionsWithGrantOption": [name for name, option in permissions.items() if option],
                    }
                )
        return page(entries, "PrincipalResourcePermissions", request)

    def _read_back(self, thing, names):
        kind, *path = thing
        if kind == "location":
            yield {"DataLocation": {"CatalogId": OWNER, "ResourceArn": path[0]}}, names
        elif kind == "database":
            yield {"Database": {"CatalogId": OWNER, "Name": path[0]}}, names
        elif kind == "filter":
            keys = ("TableCatalogId", "DatabaseName", "TableName", "Name")
            yield {"DataCellsFilter": dict(zip(keys, (OWNER, *path), strict=True))}, names
        else:
            table = {"CatalogId": OWNER, "DatabaseName": path[0], "Name": path[1].replace("*", "ALL_TABLES")}
            if kind == "columns":
                columns = sorted(names, reverse=True)
                yield {"TableWithColumns": {**table, "ColumnNames": columns}}, {"SELECT": all(names.values())}
                return
            if "SELECT" in names:
                yield {"TableWithColumns": {**table, "ColumnWildcard": {}}}, {"SELECT": names["SELECT"]}
            if others := {name: option for name, option in names.items() if name != "SELECT"}:
                yield {"Table": table | ({"TableWildcard": {}} if path[1] == "*" else {})}, others

    def _register_resource(self, request):
        if request["ResourceArn"] in self.locations:
            raise refusal("AlreadyExistsException")
        self.locations[request["ResourceArn"]] = request["RoleArn"]
        return {}

    def _list_resources(self, request):
        return page([{"ResourceArn": arn} for arn in self.locations], "ResourceInfoList", request)

    def _filter_key(self, data):
        return data["DatabaseName"], data["TableName"], data["Name"]

    def _create_data_cells_filter(self, request):
        if self._filter_key(request["TableData"]) in self.filters:
            raise refusal("AlreadyExistsException")
        return self._update_data_cells_filter(request)

    def _update_data_cells_filter(self, request):
        self.filters[self._filter_key(request["TableData"])] = request["TableData"]
        return {}

    def _delete_data_cells_filter(self, request):
        del self.filters[self._filter_key(request)]
        for (_, thing), names in self.held.items():
            if thing == ("filter", *self._filter_key(request)):
                names.clear()
        return {}

    def _list_data_cells_filter(self, request):
        table = request["Table"]["DatabaseName"], request["Table"]["Name"]
        found = [
            {**data, "ColumnNames": data.get("ColumnNames", [])[::-1], "VersionId": "1"}
            for key, data in self.filters.items()
            if key[:2] == table
        ]
        return page(found, "DataCellsFilters", request)


class Ram(StandIn):
    service = "ram"

    def __init__(self):
        super().__init__()
        self.invitations = {}

    def invite(self, sender, name, status="PENDING"):
        arn = f"arn:aws:ram:us-east-1:{sender}:resource-share-invitation/{name}"
        self.invitations[arn] = {
            "resourceShareInvitationArn": arn,
            "resourceShareName": name,
            "senderAccountId": sender,
            "status": status,
        }

    def statuses(self):
        return {item["resourceShareName"]: item["status"] for item in self.invitations.values()}

    def _get_resource_share_invitations(self, request):
        items = [dict(item) for item in self.invitations.values()]
        return page(items, "resourceShareInvitations", request, "nextToken")

    def _accept_resource_share_invitation(self, request):
        invitation = self.invitations[request["resourceShareInvitationArn"]]
        assert invitation["status"] == "PENDING"
        invitation["status"] = "ACCEPTED"
        return {"resourceShareInvitation": invitation}
