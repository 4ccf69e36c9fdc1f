"""The Iceberg table properties and write options that Firn uses."""

HOUSEKEEPING = {
    "format-version": "2",
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "3",
    "commit.manifest.min-count-to-merge": "8",
}
"""Keeps the metadata of a table that commits all day from growing."""

FINISHED_DRAFT = "firn.finished-draft"
"""The version whose build last got through the model's hooks, grants and contract."""

PROJECT_PREFIX = "firn.project."
"""With a dbt project's name after it: the property of each table that the project has declared."""

QUICK_PARQUET = {"write.parquet.dict-size-bytes": "32768", "write.parquet.compression-level": "1"}
"""Large dictionaries are slow to build, and Iceberg sorts a key column's dictionary to test a range against it."""


def project_mark(node_id: str) -> dict[str, str]:
    """The property that says whose a table is, from dbt's id of its node, such as `model.shop.orders`."""
    return {PROJECT_PREFIX + project: "true" for project in node_id.split(".")[1:2]}


def in_files_for(size: int) -> dict[str, str]:
    """Options that cut so many bytes into enough files for an erasure to rewrite a small share of them.

    No file is so small that maintenance would merge it.
    """
    return {"target-file-size-bytes": str(min(max(size // 28, 10 << 20), 512 << 20))}
