"""What a feed needs of DMS's endpoints and tasks."""

import shlex
from collections.abc import Iterator

from firn.operations.doctor.source_config.settings import CaptureSettings, Rules, SettingAdvice, note

ENGINE_SETTINGS = ("S3", "Kinesis", "Kafka", "Oracle", "PostgreSQL", "MySQL")


def rules_for(given: CaptureSettings) -> tuple[str, Rules] | None:
    """What to call a DMS endpoint or task, and the rules for it. None if it is neither."""
    if engine := _engine(given):
        return f"DMS endpoint {given.text('EndpointIdentifier', engine)}", _endpoint
    task = ("ReplicationTaskSettings", "ReplicationSettings", "TableMappings", "TargetMetadata", "BeforeImageSettings")
    if any(name in given for name in task):
        return f"DMS task {given.text('ReplicationTaskIdentifier')}".strip(), _task
    return None


def _engine(given: CaptureSettings) -> str:
    """An endpoint names it; the settings that `create-endpoint` takes only show it."""
    signs = {f"{engine}Settings": engine.lower() for engine in ENGINE_SETTINGS}
    signs |= {"BucketName": "s3", "DataFormat": "s3", "StreamArn": "kinesis", "MessageFormat": "kinesis"}
    return given.word("EngineName") or next((engine for name, engine in signs.items() if name in given), "")


def _endpoint(given: CaptureSettings) -> Iterator[SettingAdvice]:
    pairs = (each.partition("=") for each in given.text("ExtraConnectionAttributes").split(";"))
    settings = given.over(CaptureSettings({name.strip(): value for name, _, value in pairs}))
    for name in ENGINE_SETTINGS:
        settings = given.part(f"{name}Settings").over(settings)
    engine = _engine(given)
    if engine == "s3":
        yield from _s3(settings)
    elif engine in ("kinesis", "kafka"):
        yield from _stream(settings)
    elif given.word("EndpointType") == "target":
        yield SettingAdvice("EngineName", f"Firn cannot read a {engine} target. Use s3 or kinesis.")
    else:
        yield from _database(engine, settings)


def _s3(settings: CaptureSettings) -> Iterator[SettingAdvice]:
    for name, lost in (("CdcInsertsOnly", "updates and deletes"), ("CdcInsertsAndUpdates", "deletes")):
        if settings.is_on(name):
            yield SettingAdvice(name, f"{lost} are not written. Set it to false.")
    if settings.word("DatePartitionTimezone", "utc").removeprefix("etc/") not in ("utc", "gmt", ""):
        yield SettingAdvice("DatePartitionTimezone", "file names repeat an hour when summer time ends. Remove it.")
    if settings.word("DataFormat") != "parquet":
        yield from _csv(settings)
    elif settings.is_on("ParquetTimestampInMillisecond"):
        yield SettingAdvice("ParquetTimestampInMillisecond", "timestamps lose their microseconds. Set it to false.")
    if settings.text("TimestampColumnName"):
        yield _needs("TimestampColumnName", "timestamp_column", settings)


def _csv(settings: CaptureSettings) -> Iterator[SettingAdvice]:
    if settings.text("CsvNullValue") in ("", "NULL", '""', "''"):
        fix = "Set it to text that no value has, such as __null__, and give the feeds that as null_value."
        yield SettingAdvice("CsvNullValue", f"a null cannot be told from a string. {fix}")
    else:
        yield _needs("CsvNullValue", "null_value", settings)
    if not settings.is_on("Rfc4180", default=True):
        yield SettingAdvice("Rfc4180", "a separator or a line break in a value splits its row. Set it to true.")
    if settings.is_on("UseCsvNoSupValue") and settings.text("CsvNoSupValue"):
        yield _needs("CsvNoSupValue", "unchanged_value", settings)
    else:
        fix = "Log all columns there, or set this with CsvNoSupValue and give the feeds that as unchanged_value."
        yield note("UseCsvNoSupValue", f"a column that the source did not log becomes null. {fix}")
    if settings.text("CsvDelimiter", ",") != ",":
        yield _needs("CsvDelimiter", "delimiter", settings)
    if settings.text("CsvRowDelimiter", "\n") not in ("\n", "\\n"):
        yield _needs("CsvRowDelimiter", "row_delimiter", settings)
    if not settings.is_on("AddColumnName"):
        yield note("AddColumnName", "without headers, a dropped and an added column can go unseen. Set it to true.")


def _needs(name: str, option: str, settings: CaptureSettings) -> SettingAdvice:
    value = settings.text(name).replace("\t", "\\t").replace("\r", "\\r").replace("\n", "\\n")
    return note(name, f"give the feeds --option {shlex.quote(f'{option}={value}')}.")


def _stream(settings: CaptureSettings) -> Iterator[SettingAdvice]:
    needed = {
        "IncludeNullAndEmpty": "an empty string is left out, and so becomes null",
        "IncludeTransactionDetails": "changes have no place in the source's log, so their order is not known",
        "IncludeTableAlterOperations": "a dropped or altered table is not announced",
    }
    for name, harm in needed.items():
        if not settings.is_on(name):
            yield SettingAdvice(name, f"{harm}. Set it to true.")
    if not settings.is_on("IncludeControlDetails"):
        yield note("IncludeControlDetails", "set it to true, and `firn add` finds each table's types and key.")


def _database(engine: str, settings: CaptureSettings) -> Iterator[SettingAdvice]:
    if "oracle" in engine:
        fix = "For each table, run ALTER TABLE t ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS."
        harm = "supplemental logging of keys alone leaves an update's other columns null."
        yield note("AddSupplementalLogging", f"{harm} {fix}")
    elif "postgres" in engine:
        yield note("REPLICA IDENTITY", "set it to FULL on tables with no key, or with values long enough for TOAST.")
        if not settings.is_on("CaptureDdls", default=True):
            yield SettingAdvice("CaptureDdls", "truncates and column changes are not seen. Set it to true.")
    elif engine in ("mysql", "mariadb", "aurora"):
        yield note("binlog_row_image", "the database needs FULL, and binlog_format ROW, or updates lack columns.")
    if ("oracle" in engine or "postgres" in engine) and not settings.is_on("FailTasksOnLobTruncation"):
        yield note("FailTasksOnLobTruncation", "set it to true, so that a value over LobMaxSize is not cut in silence.")


def _task(given: CaptureSettings) -> Iterator[SettingAdvice]:
    settings = given.part("ReplicationTaskSettings").over(given.part("ReplicationSettings")).over(given)
    if given.word("MigrationType", given.word("ReplicationType")) == "full-load":
        yield SettingAdvice("MigrationType", "no change follows the load. Use full-load-and-cdc.")
    target, images = settings.part("TargetMetadata"), settings.part("BeforeImageSettings")
    if not target.is_on("SupportLobs", default=True):
        yield SettingAdvice("SupportLobs", "large columns are left out. Set it to true.")
    elif target.is_on("LimitedSizeLobMode"):
        size = target.text("LobMaxSize", "32")
        yield note("LobMaxSize", f"values over {size} KB are cut. Raise it above the longest, or use FullLobMode.")
    if target.is_on("BatchApplyEnabled"):
        yield SettingAdvice("BatchApplyEnabled", "changes are merged and put out of order. Set it to false.")
    for name in ("HandleSourceTableTruncated", "HandleSourceTableAltered"):
        if not settings.part("ChangeProcessingDdlHandlingPolicy").is_on(name, default=True):
            yield SettingAdvice(name, "the feed is not told of that change. Set it to true.")

    actions = [rule.word("rule-action") for rule in given.part("TableMappings").parts("rules")]
    if not images.is_on("EnableBeforeImage") and "add-before-image-columns" not in actions:
        fix = "For a stream, set EnableBeforeImage; for S3, add an add-before-image-columns rule."
        yield SettingAdvice("BeforeImageSettings", f"a row whose key changes stays under its old key too. {fix}")
    elif images.is_on("EnableBeforeImage") and images.word("ColumnFilter", "pk-only") == "pk-only":
        yield note("ColumnFilter", "a table with no key needs all.")
