"""What a project's cache holds is data: it may have come from someone else."""

import pickle
from datetime import date
from pathlib import Path

from firn.core import cache


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_is_not_loaded(tmp_path):
    (tmp_path / "target.json").write_bytes(pickle.dumps(Touches(tmp_path / "ran")))
    assert cache.read(tmp_path / "target.json") is None
    assert not (tmp_path / "ran").exists()


def test_only_what_comes_back_the_same_is_kept(tmp_path):
    for name, value in {"plain": [{"a": 1}], "date": {"a": date(2031, 3, 7)}, "number": {1: 2}}.items():
        cache.write(tmp_path / name, value)
    assert [cache.read(tmp_path / name) for name in ("plain", "date", "number")] == [[{"a": 1}], None, None]
