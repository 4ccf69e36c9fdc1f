"""The server's own file classes are used on one machine only, and leave the files that Hadoop's would."""

import stat

from firn.operations.server import local_io

CATALOG = "spark.sql.catalog.firn"
LOCAL = {"spark.master": "local[*]", "spark.driver.extraClassPath": "a.jar", f"{CATALOG}.type": "jdbc"}


def test_the_server_uses_them_and_files_get_hadoops_modes_and_checksums(project):
    assert project.spark.conf.get(f"{CATALOG}.io-impl") == "firn.LeanFileIO"
    assert project.spark.conf.get("spark.hadoop.fs.file.impl") == "firn.ForklessFileSystem"
    project.sql("create namespace {raw}")
    project.sql("create table {raw}.t using iceberg as select 1 as id")
    [data] = (project.warehouse / project.raw / "t/data").glob("[!.]*.parquet")
    assert (stat.filemode(data.stat().st_mode), stat.filemode(data.parent.stat().st_mode)) == (
        "-rw-r--r--",
        "drwxr-xr-x",
    )
    assert data.with_name(f".{data.name}.crc").exists()


def test_a_cluster_another_catalog_and_the_users_choice_are_left_alone(server):
    for master in ("spark://127.0.0.1:7077", "local-cluster[2,1,1024]"):
        cluster = LOCAL | {"spark.master": master}
        assert local_io.added_to(cluster) == cluster
    assert f"{CATALOG}.io-impl" not in local_io.added_to(LOCAL | {f"{CATALOG}.type": "rest"})
    assert local_io.added_to(LOCAL | {f"{CATALOG}.type": "glue"})[f"{CATALOG}.io-impl"] == "firn.CachingFileIO"
    assert local_io.added_to(LOCAL | {f"{CATALOG}.io-impl": "my.FileIO"})[f"{CATALOG}.io-impl"] == "my.FileIO"


def test_the_server_does_without_them_if_they_do_not_compile(server, monkeypatch, tmp_path):
    (tmp_path / "Broken.java").write_text("class {")
    monkeypatch.setattr(local_io, "SOURCES", [tmp_path / "Broken.java"])
    assert local_io.added_to(LOCAL) == LOCAL
