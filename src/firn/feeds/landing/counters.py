"""Files are ordered by the bytes of their names, so `part-10` comes before `part-9`, which its writer did not mean."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from firn.core.sql import identifiers
from firn.feeds.log.history import ChangeHistory

_NUMBER = "[0-9]+"


def are_unpadded(landed: Iterable[str], new: Collection[str]) -> bool:
    """Whether a new file and others that differ from it only in their numbers sort in another way by those."""
    alike: dict[str, list[str]] = {_without_numbers(name): [] for name in new}
    for name in sorted({*landed, *new}):
        alike.get(_without_numbers(name), []).append(name)
    return any(names != sorted(names, key=_numbers) for names in alike.values())


def misorder_a_key(history: ChangeHistory) -> bool:
    """Whether, among such files, a key of the new rows would end up with another row."""
    from pyspark.sql.functions import expr

    key, base = identifiers(history.key), "substring_index(_source_file, '/', -1)"
    folder = f"left(_source_file, length(_source_file) - length({base}))"
    numbers = f"transform(regexp_extract_all({base}, '{_NUMBER}', 0), number -> lpad(number, 40, '0'))"
    row = f"if(_op = 'D', '', {history.values_sql})"
    groups = (
        history.of_new_keys.where("_op != 'L'")
        .groupBy(*key, expr(folder), expr(f"regexp_replace({base}, '{_NUMBER}', '0')"))
        .agg(expr(f"max_by({row}, _order) != max_by({row}, struct({numbers}, _order)) as _firn_differs"))
    )
    return not groups.where("_firn_differs").isEmpty()


def _without_numbers(name: str) -> str:
    folder, slash, base = name.rpartition("/")
    return folder + slash + re.sub(_NUMBER, "0", base)


def _numbers(name: str) -> list[int]:
    return [int(number) for number in re.findall(_NUMBER, name.rpartition("/")[2])]
