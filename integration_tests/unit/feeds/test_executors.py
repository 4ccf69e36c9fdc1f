import importlib
import sys
from zipfile import ZipFile
from zipimport import zipimporter

from firn.feeds.executors import shipped


def test_a_task_leaves_no_importer_of_a_zip_file_and_its_modules_can_still_be_imported(tmp_path, monkeypatch):
    with ZipFile(archive := tmp_path / "code.zip", "w") as code:
        code.writestr("zipped_early.py", "VALUE = 1")
        code.writestr("zipped_late.py", "VALUE = 2")
    monkeypatch.syspath_prepend(archive)

    task = shipped(lambda names: (importlib.import_module(name).VALUE for name in names))

    assert list(task(["zipped_early"])) == [1]
    assert not any(isinstance(each, zipimporter) for each in sys.path_importer_cache.values())
    assert list(task(["zipped_late"])) == [2]
