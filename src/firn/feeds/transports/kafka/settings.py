"""A feed's `kafka` option, for the two clients that use it: librdkafka here, and Java's in Spark."""

from collections.abc import Mapping
from pathlib import Path

from firn.core.errors import Failure
from firn.feeds.options import with_secrets

_MODULES = {"PLAIN": "plain.PlainLoginModule", "SCRAM": "scram.ScramLoginModule"}
# Java takes a PEM file's content, so the executors need no copy of it.
_PEM = {
    "ssl.ca.location": ("ssl.truststore.type", "ssl.truststore.certificates"),
    "ssl.certificate.location": ("ssl.keystore.type", "ssl.keystore.certificate.chain"),
    "ssl.key.location": ("ssl.keystore.type", "ssl.keystore.key"),
}
JAVA_ONLY = "spark."


def for_python(given: Mapping[str, str]) -> dict[str, str]:
    """The settings for librdkafka, with their secrets filled in."""
    return {name: with_secrets(value) for name, value in given.items() if not name.startswith(JAVA_ONLY)}


def for_java(given: Mapping[str, str]) -> dict[str, str]:
    """The same settings under the names of Java's client, and those that start with `spark.` on top."""
    settings = for_python(given)
    for name, (kind, content) in _PEM.items():
        if path := settings.pop(name, None):
            try:
                settings |= {kind: "PEM", content: Path(path).read_text()}
            except OSError as error:
                raise Failure(f"cannot read {path}, its {name}: {error.strerror}. Correct the path.") from None
    if "sasl.mechanisms" in settings:
        settings["sasl.mechanism"] = settings.pop("sasl.mechanisms")
    module = _MODULES.get(settings.get("sasl.mechanism", "").upper().partition("-")[0])
    if module and "sasl.username" in settings:
        user, password = (_quoted(settings.pop(f"sasl.{part}", "")) for part in ("username", "password"))
        settings["sasl.jaas.config"] = (
            f"org.apache.kafka.common.security.{module} required username={user} password={password};"
        )
    if settings.get("ssl.endpoint.identification.algorithm") == "none":
        settings["ssl.endpoint.identification.algorithm"] = ""
    own = {name[len(JAVA_ONLY) :]: with_secrets(value) for name, value in given.items() if name.startswith(JAVA_ONLY)}
    return settings | own


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
