"""The small tables that commands take."""

import pytest

from firn.core.errors import FirnError
from firn.feeds.tabular import read_small_table

CLEAN = 'id,name\n1,"Hämäläinen, A"\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        ("sep=;\nPeople\n\n" + CLEAN.replace(",", " ; ", 2)).encode(),
    ],
)
def test_saved_file_reads_as_the_clean_one(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    assert read_small_table(tmp_path / "a.csv") == (["id", "name"], [["1", "Hämäläinen, A"]])


def test_other_encoding_is_not_guessed(tmp_path):
    (tmp_path / "a.csv").write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(FirnError, match=r"Hämäläinen.*windows-1252.*UTF-8"):
        read_small_table(tmp_path / "a.csv")


@pytest.mark.parametrize(("text", "cause"), [("", "no rows"), ('a,b\n1,"2\n', "line 2"), ("a,b\n1,2,3\n", "3 fields")])
def test_broken_file_says_why(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(FirnError, match=cause):
        read_small_table(tmp_path / "a.csv")
