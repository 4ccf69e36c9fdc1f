"""The jars that Spark lacks: fetched by Spark's own resolver, cached per user, checked against pinned sums."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from firn.core.errors import FirnError
from firn.server.java import spark_environment, spark_submit


@dataclass(frozen=True)
class Jar:
    coordinates: str
    sha256: str

    @property
    def file_name(self) -> str:
        """As Spark's resolver names it."""
        group, artifact, version = self.coordinates.split(":")
        return f"{group}_{artifact}-{version}.jar"


ICEBERG = Jar(
    "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.11.0",
    "d6ea6c5d099288daeb7d5a92061bd3d7d8f296492632b42378e5f2f0e3066242",
)
SQLITE = Jar("org.xerial:sqlite-jdbc:3.50.3.0", "a3f53a2aa15ae9425a9e793bbe9c8e5288febeb4b65ef5c1a4e80d4c2045cf08")
POSTGRESQL = Jar("org.postgresql:postgresql:42.7.8", "2a32a9dcbc42d67a50ad3a0de5efd102c8d2be46720045f2cbd6689f160ab7c7")
AWS = (
    Jar(
        "org.apache.iceberg:iceberg-aws-bundle:1.11.0",
        "38f01da7e96850cdd05e6616d758b77b43314b712a8808e3f9a824d56976162f",
    ),
    Jar("org.apache.hadoop:hadoop-aws:3.4.2", "d2d24e6b715b5656b9d238bf13b6682a07e2004dd36aad74a73aeb854319f4d9"),
    Jar(
        "software.amazon.awssdk:s3-transfer-manager:2.44.4",
        "dbcad736b19f6eb8471f9edf027d9fffe994228f25f415894efd01fd80cb6c02",
    ),
)
# hadoop-aws asks for the whole AWS SDK, half a gigabyte of which Iceberg's bundle already has the needed part.
NOT_NEEDED = ("software.amazon.awssdk:bundle",)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "firn", "jars")


def ensure(jars: Sequence[Jar], on_progress: Callable[[str], None]) -> list[Path]:
    missing = [jar for jar in jars if not _is_intact(jar, cache_folder())]
    if missing:
        on_progress(f"Fetching {', '.join(jar.coordinates for jar in missing)}")
        _fetch(missing)
    return [cache_folder() / jar.file_name for jar in jars]


def _is_intact(jar: Jar, folder: Path) -> bool:
    path = folder / jar.file_name
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == jar.sha256


def _fetch(jars: Sequence[Jar]) -> None:
    cache_folder().mkdir(parents=True, exist_ok=True)
    environment = spark_environment()
    if mirror := os.environ.get("FIRN_MAVEN_MIRROR"):
        environment["DEFAULT_ARTIFACT_REPOSITORY"] = mirror
    with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
        nothing = Path(scratch, "nothing.py")
        nothing.touch()
        resolver = [
            *("--packages", ",".join(jar.coordinates for jar in jars)),
            *("--exclude-packages", ",".join(NOT_NEEDED)),
            *("--conf", f"spark.jars.ivy={scratch}"),
        ]
        done = subprocess.run([spark_submit(), *resolver, nothing], env=environment, capture_output=True, text=True)
        fetched = Path(scratch, "jars")
        for jar in jars:
            if not (fetched / jar.file_name).is_file():
                log = cache_folder() / "resolver.log"
                shutil.rmtree(fetched, ignore_errors=True)
                log.write_text(done.stdout + done.stderr)
                raise FirnError(
                    f"Could not download {jar.coordinates}. Check the network, or set FIRN_MAVEN_MIRROR to the URL "
                    f"of a Maven repository that you can reach. The resolver's output is in {log}."
                )
            if not _is_intact(jar, fetched):
                raise FirnError(
                    f"The download of {jar.coordinates} does not match its pinned checksum, so it was discarded. "
                    "Try again, or set FIRN_MAVEN_MIRROR to a repository that you trust."
                )
            (fetched / jar.file_name).replace(cache_folder() / jar.file_name)
