"""The keys of masks and erasures are in no file of the warehouse, and nothing lands without them."""

import shutil

import pytest
from released import released_firn
from shop import land
from warehouse_scan import files_holding

COLUMNS = "--format dms_csv --key id --columns 'id int, email string' --one-hop"


def warehouse_of(lake):
    return [lake.warehouse / schema for schema in lake.schemas.values()]


def key_in(lake, variable):
    return (lake.root / ".firn/keys" / variable).read_text().strip()


def test_a_key_that_firn_makes_stays_outside_and_is_needed_ever_after(project, monkeypatch):
    lake = project
    lake.add("person", f"{COLUMNS} --option mask=email:hash")
    land(lake, "person", ("I", 1, "ann"))
    assert "Back it up" in lake.firn("ingest").output
    key = key_in(lake, "FIRN_MASK_SECRET")
    assert files_holding([key], *warehouse_of(lake)) == []
    assert (lake.root / ".firn/keys/FIRN_MASK_SECRET").stat().st_mode & 0o077 == 0

    shutil.rmtree(lake.root / ".firn")
    land(lake, "person", ("I", 2, "ann"))
    assert "FIRN_MASK_SECRET is not set" in lake.firn("ingest", code=1).output
    monkeypatch.setenv("FIRN_MASK_SECRET", "another")
    assert "FIRN_MASK_SECRET is not the key" in lake.firn("ingest", code=1).output
    assert lake.rows("select count(email) from {raw}.person") == [(1,)]
    monkeypatch.setenv("FIRN_MASK_SECRET", key)
    lake.firn("ingest")
    assert lake.rows("select count(email), count(distinct email) from {raw}.person") == [(2, 1)]


@pytest.mark.long
def test_the_keys_that_format_1_stored_are_moved_out(project, tmp_path, monkeypatch):
    lake, firn = project, released_firn(project, "ce40768", tmp_path)
    firn("init .")
    for feed in ("person", "guest"):
        (lake.root / "landing" / feed).mkdir(parents=True)
        firn(f"add {feed} --path landing/{feed} --schema {lake.raw} {COLUMNS} --option mask=email:hash")
        (lake.root / f"models/marts/{feed}.sql").unlink()
        land(lake, feed, ("I", 1, "ann"), ("I", 2, "bo"))
    firn("ingest")
    for feed in ("person", "guest"):
        firn(f"erase {feed} --key id=2 --yes")

    lake.firn("init .")
    assert "still in the warehouse" in lake.firn("move-keys").output
    keys = {variable: key_in(lake, variable) for variable in ("FIRN_MASK_SECRET", "FIRN_ERASE_SECRET")}
    each_key = ",".join(keys.values()).split(",")
    assert len(each_key) == 3 and all(files_holding([key], *warehouse_of(lake)) for key in each_key)
    lake.firn("move-keys --yes")
    assert files_holding(each_key, *warehouse_of(lake)) == []
    assert "holds no key" in lake.firn("move-keys").output

    shutil.rmtree(lake.root / ".firn")
    for variable, key in keys.items():
        monkeypatch.setenv(variable, key)
    for feed in ("person", "guest"):
        land(lake, feed, ("U", 2, "bo"), ("I", 3, "ann"))
    lake.firn("ingest")
    both = "(select * from {raw}.person union all select * from {raw}.guest) where _kind = 'change'"
    assert lake.rows(f"select sort_array(collect_list(id)), count(distinct email) from {both}") == [([1, 1, 3, 3], 1)]
