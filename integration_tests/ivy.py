"""Jars with a classifier, which `--packages` does not take. So the Ivy that Spark resolves with is called directly."""

import os
import subprocess
import tempfile
from pathlib import Path
from xml.sax.saxutils import quoteattr

from firn.operations.server.jars import cache_folder
from firn.operations.server.java import java_command, spark_home

_MODULE = """<ivy-module version="2.0" xmlns:m="http://ant.apache.org/ivy/maven">
<info organisation="firn" module="tests"/><dependencies>
<dependency org="{0}" name="{1}" rev="{2}" transitive="false" conf="default->default">
<artifact name="{1}" type="jar" m:classifier="{3}"/></dependency></dependencies></ivy-module>"""
_SETTINGS = """<ivysettings><settings defaultResolver="maven"/>
<resolvers><ibiblio name="maven" m2compatible="true" usepoms="false" {root}/></resolvers></ivysettings>"""


def classified(coordinates):
    """GROUP:ARTIFACT:VERSION:CLASSIFIER."""
    parts = coordinates.split(":")
    path = cache_folder() / f"{'-'.join(parts[1:])}.jar"
    if not path.is_file():
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
            mirror = os.environ.get("FIRN_MAVEN_MIRROR")
            Path(scratch, "ivy.xml").write_text(_MODULE.format(*parts))
            Path(scratch, "settings.xml").write_text(
                _SETTINGS.format(root=f"root={quoteattr(mirror)}" if mirror else "")
            )
            [ivy] = (spark_home() / "jars").glob("ivy-*.jar")
            options = ["-settings", "settings.xml", "-cache", "cache", "-retrieve", "[artifact].jar", "-warn"]
            subprocess.run([java_command(), "-jar", ivy, *options], cwd=scratch, check=True)
            Path(scratch, f"{parts[1]}.jar").replace(path)
    return path
