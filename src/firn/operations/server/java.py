"""Finds Java and Spark's launcher."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from firn.core.errors import FirnError

OLDEST_JAVA = 17
INSTALL_JAVA = "Install Java 17 or 21 (`apt install openjdk-17-jre-headless`, `brew install openjdk@17`)"


def java_command() -> str:
    """The Java that Spark would start."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=str(Path(home, "bin")) if home else None)
    if java is None:
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise FirnError(f"There is no Java {where}. {INSTALL_JAVA}, or point JAVA_HOME at one.")
    return java


def java_version() -> int:
    """The major version of Spark's Java. One that is too old is an error."""
    java = java_command()
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(?:1\.)?(\d+)', banner)
    if found is None or int(found[1]) < OLDEST_JAVA:
        what = f"is Java {found[1]}" if found else "does not run"
        raise FirnError(f"{java} {what}, and Spark needs {OLDEST_JAVA} or later. {INSTALL_JAVA}, and set JAVA_HOME.")
    return int(found[1])


def spark_home() -> Path:
    """The folder of the installed PySpark."""
    package = find_spec("pyspark")
    assert package is not None and package.origin is not None
    return Path(package.origin).parent


def spark_submit() -> str:
    """The path of that PySpark's spark-submit."""
    return str(spark_home() / "bin" / "spark-submit")


def spark_environment() -> dict[str, str]:
    """Makes Spark's scripts use the installed PySpark and this Python, whatever else the machine has."""
    return {
        "SPARK_LOCAL_IP": "127.0.0.1",
        **os.environ,
        "SPARK_HOME": str(spark_home()),
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_DRIVER_PYTHON": sys.executable,
    }
