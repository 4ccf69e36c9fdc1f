"""dbt-spark in session mode, inside spark-submit."""

from dbt.adapters.spark.connections import SparkCredentials


def keep_ansi_mode() -> None:
    """Stop dbt-spark from turning ANSI mode off in session mode, where a bad cast would then give null."""
    validate = SparkCredentials.__post_init__

    def validate_only(credentials: SparkCredentials) -> None:
        validate(credentials)
        credentials.server_side_parameters.pop("spark.sql.ansi.enabled", None)

    SparkCredentials.__post_init__ = validate_only  # type: ignore[method-assign, assignment]
