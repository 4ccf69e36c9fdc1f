"""What a feed needs of a Debezium connector and of Kafka's S3 sink."""

from collections.abc import Iterator

from firn.operations.doctor.source_config.settings import CaptureSettings, Rules, SettingAdvice, note

OPERATIONS = {"c": "inserts", "u": "updates", "d": "deletes", "t": "truncates"}
# The fields of `source` that give a change's place in each database's log.
POSITIONS = {
    "postgres": ["lsn"],
    "mysql": ["file", "pos", "row"],
    "mariadb": ["file", "pos", "row"],
    "sqlserver": ["commit_lsn", "change_lsn", "event_serial_no"],
    "oracle": ["commit_scn", "scn"],
    "mongodb": ["ts_ms", "ord"],
}
# Settings that pass over a change that cannot be handled, with their harmless value.
STRICT = {
    "errors.tolerance": "none",
    "event.processing.failure.handling.mode": "fail",
    "inconsistent.schema.handling.mode": "fail",
}
WITHOUT_TRUNCATES = ("sqlserver", "mongodb")
SINK_FORMATS = ("json", "bytearray", "avro", "parquet")
NULL_IS_DEFAULT = "a null becomes its column's default."
WITHOUT_ROWS = ("never", "no_data", "schema_only", "recovery", "schema_only_recovery")


def rules_for(given: CaptureSettings) -> tuple[str, Rules] | None:
    """What to call a Kafka Connect configuration, and the rules for it. None if it is not one that Firn knows."""
    settings = _flat(given)
    kind, name = settings.word("connector.class"), settings.text("name")
    if "s3sink" in kind.replace("_", ""):
        return f"S3 sink {name}".strip(), lambda _: _sink(settings)
    if "debezium" in kind or any(database in kind for database in POSITIONS):
        return f"Debezium connector {name}".strip(), lambda _: _connector(settings)
    return None


def _flat(given: CaptureSettings) -> CaptureSettings:
    """The same settings from Connect's REST form, a Strimzi resource, or Debezium Server's properties."""
    if "config" in given:
        return given.part("config").over(
            CaptureSettings({"name": given.text("name"), "connector.class": given.text("class")})
        )
    server = {f"value.converter.{k}": v for k, v in given.under("debezium.format.value.").values.items()}
    return given.under("debezium.source.").over(given.under("debezium.")).over(CaptureSettings(server)).over(given)


def _connector(settings: CaptureSettings) -> Iterator[SettingAdvice]:
    database = next((name for name in POSITIONS if name in settings.word("connector.class")), "")
    skipped = [OPERATIONS[code] for code in settings.words("skipped.operations", "t") if code in OPERATIONS]
    if skipped and (database not in WITHOUT_TRUNCATES or skipped != ["truncates"]):
        yield SettingAdvice("skipped.operations", f"{' and '.join(skipped)} are not sent. Set it to none.")
    if settings.word("snapshot.mode") in WITHOUT_ROWS:
        yield note("snapshot.mode", "rows that were there before are not sent. Use initial, or signal a snapshot.")
    if settings.word("snapshot.mode") == "initial_only":
        yield SettingAdvice("snapshot.mode", "no change follows the snapshot. Use initial.")
    if settings.word("decimal.handling.mode", "precise") not in ("precise", "string"):
        yield SettingAdvice("decimal.handling.mode", "only precise and string keep every digit. Use one of them.")
    if settings.word("time.precision.mode") == "connect":
        yield SettingAdvice("time.precision.mode", "times lose their microseconds. Remove it.")
    if settings.word("decimal.handling.mode") == "string":
        yield note("decimal.handling.mode", "give the feeds --option decimal_handling=string.")
    if (binary := settings.word("binary.handling.mode", "bytes")) != "bytes":
        text = f"give the feeds --option binary_handling={binary}."
        harm = "an unchanged long bytea is sent as null. Use bytes."
        yield (
            SettingAdvice("binary.handling.mode", harm)
            if database == "postgres"
            else note("binary.handling.mode", text)
        )
    if "unavailable.value.placeholder" in settings:
        yield note("unavailable.value.placeholder", "give the feeds the same text as the option unchanged_value.")
    if not settings.is_on("include.unknown.datatypes") and database == "postgres":
        yield note("include.unknown.datatypes", "a column of a type that Debezium does not know is left out.")
    yield from _of_database(database, settings)
    yield from _converter(settings)
    yield from _shared(settings, POSITIONS.get(database, []))


def _of_database(database: str, settings: CaptureSettings) -> Iterator[SettingAdvice]:
    if database == "postgres":
        if "replica.identity.autoset.values" not in settings:
            yield note("REPLICA IDENTITY", "set it to FULL on each table with no key, or with a deferrable one.")
        if settings.is_on("slot.drop.on.stop"):
            yield SettingAdvice(
                "slot.drop.on.stop", "changes made while the connector is down are lost. Set it to false."
            )
    elif database in ("mysql", "mariadb"):
        yield note("binlog_row_image", "the database needs FULL, and binlog_format ROW, or updates lack columns.")
        if settings.word("bigint.unsigned.handling.mode") != "precise":
            yield SettingAdvice("bigint.unsigned.handling.mode", "values from 2^63 turn negative. Set it to precise.")
        if settings.is_on("enable.time.adjuster", default=True):
            yield note("enable.time.adjuster", "years below 100 are moved to 1970-2069. Set it to false.")
        if database == "mariadb":
            harm = "or changes inside a transaction have no position, and a restarted connector may miss some."
            yield note("binlog_legacy_event_pos", f"from MariaDB 11.4 the database needs it ON, {harm}")
            yield note("log_bin_compress", "the database needs it OFF, or the connector cannot read every change.")
    elif database == "sqlserver" and settings.is_on("provide.transaction.metadata"):
        harm = "before Debezium 3.5, and on a read-only replica, a transaction's END comes only with the next one."
        fix = "So that the last does not wait, have a job update a captured table every minute."
        yield note("provide.transaction.metadata", f"{harm} {fix}")
    elif database == "mongodb":
        whole = "change_streams_update_full"
        mode = settings.word("capture.mode", whole)
        if not mode.startswith(whole):
            yield SettingAdvice("capture.mode", f"updates come without their documents. Use {whole}_with_pre_image.")
        elif mode == whole:
            yield note("capture.mode", f"in a sink's files a delete names no document. Use {whole}_with_pre_image.")
    elif database == "oracle":
        yield note("supplemental logging", "each table needs ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS.")
        if not settings.is_on("lob.enabled"):
            yield note("lob.enabled", "changes of CLOB and BLOB columns are not sent. Set it to true if there are any.")


def _converter(settings: CaptureSettings) -> Iterator[SettingAdvice]:
    converter = settings.word("value.converter")
    if converter.startswith("io.confluent.") and converter.endswith((".avroconverter", ".jsonschemaconverter")):
        if not settings.is_on("value.converter.ignore.default.for.nullables"):
            yield SettingAdvice("value.converter.ignore.default.for.nullables", f"{NULL_IS_DEFAULT} Set it to true.")
        return
    if converter and not converter.endswith(".jsonconverter"):
        text = (
            "Firn reads JSON, and Avro with Confluent's or Glue's ids. Check that it keeps a null that has a default."
        )
        yield note("value.converter", text)
        return
    if not settings.is_on("value.converter.schemas.enable", default=True):
        harm = "decimals, dates and bits come without their types."
        yield note("value.converter.schemas.enable", f"{harm} Set it to true, or add with --information-schema.")
    if settings.is_on("value.converter.replace.null.with.default", default=True):
        fix = "Set it to false" + ("." if converter else ", with value.converter, here or in the worker.")
        yield SettingAdvice("value.converter.replace.null.with.default", f"{NULL_IS_DEFAULT} {fix}")


def _shared(settings: CaptureSettings, position: list[str]) -> Iterator[SettingAdvice]:
    """What a connector and a sink may both have."""
    for name, strict in STRICT.items():
        if settings.word(name, strict) != strict:
            yield SettingAdvice(name, f"a change that fails is passed over. Set it to {strict}.")
    for name in settings.words("transforms"):
        if settings.word(f"transforms.{name}.type").endswith("extractnewrecordstate"):
            yield from _flattening(f"transforms.{name}", settings.under(f"transforms.{name}."), position)


def _flattening(name: str, settings: CaptureSettings, position: list[str]) -> Iterator[SettingAdvice]:
    if not settings.word("delete.tombstone.handling.mode", settings.word("delete.handling.mode")).startswith("rewrite"):
        yield SettingAdvice(f"{name}.delete.tombstone.handling.mode", "deletes are lost. Set it to rewrite.")
    fields = [field.removeprefix("source.") for field in settings.words("add.fields")]
    known = [position] if position else list(POSITIONS.values())
    if not any(set(each) <= set(fields) for each in known):
        listed = ",".join(position) or "the source's position, such as lsn"
        yield SettingAdvice(f"{name}.add.fields", f"changes have no order of their own. Add {listed}.")
    if settings.is_on("replace.null.with.default", default=True):
        yield SettingAdvice(f"{name}.replace.null.with.default", f"{NULL_IS_DEFAULT} Set it to false.")
    yield note(name, "flattening drops truncates and before images. Firn reads the envelope, so it can be removed.")


def _sink(settings: CaptureSettings) -> Iterator[SettingAdvice]:
    format = settings.word("format.class", settings.word("output.data.format"))
    if "bytearray" in format:
        if not settings.word("format.bytearray.extension").endswith(".json"):
            yield SettingAdvice("format.bytearray.extension", "`firn add --all` looks for JSON files. Set it to .json.")
    elif not any(kind in format for kind in SINK_FORMATS):
        yield SettingAdvice(
            "format.class", "Firn cannot read it. Use ByteArrayFormat, JsonFormat, AvroFormat or ParquetFormat."
        )
    elif not settings.word("value.converter").endswith("bytearrayconverter"):
        harm = "writes no schema blocks, and " * ("json" in format) + "may write a column's default for a null."
        yield note("format.class", f"it {harm} ByteArrayFormat with ByteArrayConverter passes JSON on as it is.")
    if settings.word("behavior.on.null.values", "fail") == "fail":
        yield SettingAdvice(
            "behavior.on.null.values", "the sink stops at the first delete's tombstone. Set it to ignore."
        )
    if settings.is_on("store.kafka.keys"):
        if not any(kind in settings.word("keys.format.class", "avro") for kind in SINK_FORMATS):
            yield SettingAdvice(
                "keys.format.class", "Firn cannot read the key files. Use the same class as format.class."
            )
        harm = "the sink refuses a message with no key: a truncate, or any change of a table without one."
        yield note("store.kafka.keys", f"{harm} Give such topics a sink that stores no keys.")
    else:
        yield note("store.kafka.keys", "with no key files, `firn add` needs --key or --information-schema.")
    if not any(name.startswith("rotate.") for name in settings.values):
        yield note("rotate.schedule.interval.ms", "a quiet table's changes wait for flush.size. Set it, with timezone.")
    yield from _shared(settings, [])
