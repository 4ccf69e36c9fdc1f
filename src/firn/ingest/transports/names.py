"""What a file's name tells: whether it is data, what kind, when it was made, and where it sorts."""

import re
from datetime import UTC, datetime

_NOT_DATA = re.compile(
    r"(^|/)([._]|~\$)"
    r"|(\.(tmp|temp|part|partial|filepart|crdownload|download|inprogress|uploading|swp|bak|lock|done|ok|ready"
    r"|crc|md5|sha1|sha256|manifest|md)|~|_\$folder\$|\._COPYING_)$"
    r"|(^|/)(thumbs\.db|desktop\.ini|success|manifest|readme(\.\w+)?)$",
    re.IGNORECASE,
)


def is_data(name: str) -> bool:
    """Not a hidden, temporary or marker file."""
    return not _NOT_DATA.search(name)


def is_load(name: str) -> bool:
    return re.search(r"((^|[/_-])LOAD\d[0-9A-F]*|LOAD[0-9A-F]{8})(\.[^/]*)?$", name, re.IGNORECASE) is not None


def is_transactions(name: str) -> bool:
    return name.rpartition("/")[2].upper().startswith("CDC_TXN")


def made_at(name: str) -> int | None:
    """The time in a change file's name, in microseconds."""
    match = re.search(r"(\d{8})-?(\d{6})(\d{0,6})\d*\.[^/]*$", name)
    if not match:
        return None
    try:
        wall = datetime.strptime(match[1] + match[2], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        return None
    return int(wall.timestamp()) * 10**6 + int(match[3].ljust(6, "0"))


def place_of(name: str, version: int = 0) -> str:
    """ASCII that sorts by base name, then by folder, then by the version of a file that was written again."""
    folder, _, base = name.rpartition("/")
    return f"{_sortable(base)}!{_sortable(folder)}" + (f"!~{version:06x}" if version else "")


def _sortable(text: str) -> str:
    return "".join(
        f'"{byte:02x}' if byte <= 0x22 else f"~{byte:02x}" if byte >= 0x7E else chr(byte) for byte in text.encode()
    )
