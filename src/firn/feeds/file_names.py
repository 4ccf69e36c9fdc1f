"""What a file's name tells: whether it is data, the values in its folders' names, and where it sorts."""

import re
from collections.abc import Container
from datetime import UTC, datetime
from urllib.parse import unquote

_NOT_DATA = re.compile(
    r"(^|/)(\.|~\$|_(?![^/=]*=[^/]*/))"
    r"|\+\d+\+\d+\.(keys|headers)\.[^/]+$"
    r"|(\.(tmp|temp|part|partial|filepart|crdownload|download|inprogress|uploading|swp|bak|lock|done|ok|ready"
    r"|crc|md5|sha1|sha256|manifest|md)|~|_\$folder\$|\._COPYING_)$"
    r"|(^|/)(thumbs\.db|desktop\.ini|success|manifest|readme(\.\w+)?)$",
    re.IGNORECASE,
)
_COUNTED = re.compile(r"(part|data|chunk)[-_.]?([rm]-|block-\d+-r-)?\d{1,6}(?!\d)|\d{1,6}(_\d+)*(\.|$)", re.IGNORECASE)


def is_data(name: str, listed: Container[str] = ()) -> bool:
    """Whether a file holds records.

    Hidden, temporary and marker files do not. Nor do the files of keys or headers that a Kafka sink writes beside a
    `listed` file of values.
    """
    values = re.sub(r"\.(keys|headers)(\.[^/]+)$", r"\2", name)
    return not _NOT_DATA.search(name) and (values == name or values not in listed)


def is_dms_load(name: str) -> bool:
    """Whether it is named as DMS names a file of a full load, such as `LOAD00000001.csv`."""
    return bool(re.search(r"((^|[/_-])LOAD\d[0-9A-F]*|LOAD[0-9A-F]{8})(\.[^/]*)?$", name, re.IGNORECASE))


def is_transactions(name: str) -> bool:
    """Whether it is named as DMS names a transaction file, which holds the changes of all tables."""
    return name.rpartition("/")[2].upper().startswith("CDC_TXN")


def dms_stamp(name: str) -> int | None:
    """The time in the name of one of DMS's change files, such as `20310307-141502123.csv`, in microseconds."""
    match = re.search(r"(\d{8})-?(\d{6})(\d{0,6})\d*\.[^/]*$", name)
    if not match or is_dms_load(name):
        return None
    try:
        wall = datetime.strptime(match[1] + match[2], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        return None
    return int(wall.timestamp()) * 10**6 + int(match[3].ljust(6, "0"))


def sink_file(name: str) -> tuple[str, int, int] | None:
    """The topic, partition and first offset in the name of a Kafka sink's file."""
    base = name.rpartition("/")[2]
    found = re.fullmatch(r"(.+)\+(\d+)\+(\d+)\..+", base) or re.fullmatch(r"(.+\..+)-(\d{1,4})-(\d+)(\..+)?", base)
    return (found[1], int(found[2]), int(found[3])) if found else None


def folder_values(name: str) -> dict[str, str | None]:
    """The columns and values in folders such as `day=2031-03-07`. A Kafka sink's `partition=0` is no column."""
    pairs = dict(part.split("=", 1) for part in name.split("/")[:-1] if "=" in part[1:])
    if re.search(r"\+\d+\+\d+\.[^/]+$", name):
        pairs.pop("partition", None)
    nulls = ("", "__HIVE_DEFAULT_PARTITION__")
    return {unquote(column): None if value in nulls else unquote(value) for column, value in pairs.items()}


def counted_folder(name: str) -> str:
    """Text that sorts the folder of a file such as `part-00000` by its numbers' values. Empty for other files."""
    folder, _, base = name.rpartition("/")
    return _sortable(re.sub(r"[0-9]+", lambda number: number[0].zfill(20), folder)) if _COUNTED.match(base) else ""


def place_of(name: str, version: int = 0, folders_after: str | None = None) -> str:
    """A file's place among its feed's files, as ASCII that sorts by base name, then by folder, then by version.

    A file gets a new version when it is written again. A counter such as `part-00000` starts again in each folder, so
    in the folders that sort after `folders_after`, the folder goes first.
    """
    folder, _, base = name.rpartition("/")
    place = f"{_sortable(base)}!{_sortable(folder)}"
    if folders_after is not None and counted_folder(name) > folders_after:
        place = f"{re.split('[^A-Za-z]', base)[0] or '9'}~{counted_folder(name)}!{place}"
    return place + (f"!~{version:06x}" if version else "")


def _sortable(text: str) -> str:
    return "".join(
        f'"{byte:02x}' if byte <= 0x22 else f"~{byte:02x}" if byte >= 0x7E else chr(byte) for byte in text.encode()
    )
