"""What a feed has landed so far: the sum of its log's control rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any

from firn.lake.feed_log import LogHead
from firn.lake.stored import known_fields


class ControlOp(StrEnum):
    """What a control row records, as its `_op` spells it."""

    BATCH = "batch"
    FILE = "file"
    POSITIONS = "positions"
    RETRACT = "retract"
    ERASE = "erase"
    RENAME = "rename"
    """The new names of columns by which subjects were erased."""
    REPAIR = "repair"
    ACCEPT = "accept"
    TRUNCATE = "truncate"


STATE_OPS = tuple(op for op in ControlOp if op not in (ControlOp.ACCEPT, ControlOp.TRUNCATE))
"""The rows that a `LogState` is read from."""


@dataclass(frozen=True)
class ControlRow:
    """A row of the log that records something other than a change, and commits with its batch."""

    op: ControlOp
    detail: dict[str, Any]
    file: str | None = None
    order: str | None = None


class FileStatus(StrEnum):
    """What became of one content of a file."""

    LANDED = "landed"
    RETRACTED = "retracted"
    REPLACED = "replaced"
    """By a later content."""
    SUPERSEDED = "superseded"
    """By a reload."""


@dataclass
class FileVersion:
    """One content that a file has had."""

    digest: str
    size: int
    stamp: str
    modified: float = 0
    number: int = 0
    batch: int = 0
    landed_at: int = 0
    generation: int = 0
    status: FileStatus = FileStatus.LANDED

    def __post_init__(self) -> None:
        self.status = FileStatus(self.status)  # JSON gives text.


@dataclass(frozen=True)
class Retraction:
    """The detail of a `retract` row: which rows are to be taken out of the log."""

    files: Mapping[str, int]
    """Each file, with the first batch whose rows of it go."""
    landed: Sequence[int] | None
    """The start and end of a range of time. All that landed in it goes."""
    status: FileStatus
    """What the files then count as."""
    before: int
    """The batch that records it. No row of that or a later one goes."""

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Retraction:
        """Read it from a row's detail."""
        return cls(**known_fields(cls, stored) | {"status": FileStatus(stored["status"])})


@dataclass(frozen=True)
class ErasedValues:
    """The detail of an `erase` row: the keyed hashes of the subjects' values in some columns."""

    columns: Sequence[str]
    hashes: Sequence[str]
    check: str = ""
    """What recognises the hashes' key."""
    is_owner: bool = False
    """Whether the columns name a row's owner, and not the row."""
    folders: Sequence[str] = ()
    """The keyed hashes of the folders whose names hold a subject's value."""
    secret: str = ""
    """The key itself in place of a check, until `firn move-keys` takes it out."""
    batch: int = 0
    """The one that has the row."""

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> ErasedValues:
        """Read it from a row's detail."""
        return cls(**known_fields(cls, stored))

    @property
    def control(self) -> ControlRow:
        """The row that stores it. Empty fields are left out."""
        given = {name: value for name, value in vars(self).items() if value and name != "batch"}
        return ControlRow(ControlOp.ERASE, {"columns": self.columns, "hashes": self.hashes, **given})


@dataclass
class LogState:
    """All that ingest must know of a log to go on: its head, and the files, positions and erasures on record."""

    head: LogHead = field(default_factory=LogHead)
    files: dict[str, list[FileVersion]] = field(default_factory=dict)
    positions: dict[str, Any] | None = None
    erasures: list[ErasedValues] = field(default_factory=list)
    repairs: dict[str, int] = field(default_factory=dict)
    """The batches of `firn verify --repair`, by the name that their rows have for a file, with their landing times."""
    removal: Retraction | None = None
    """The retraction whose rows may still be in the log."""

    def is_standing(self, version: FileVersion) -> bool:
        """Whether a content's rows are in the table: it landed since the last reload, and was not taken out."""
        return version.status is FileStatus.LANDED and version.generation == self.head.generation

    @property
    def standing_files(self) -> dict[str, int]:
        """The files whose latest content is standing, each with its last batch."""
        return {name: versions[-1].batch for name, versions in self.files.items() if self.is_standing(versions[-1])}

    def apply(self, head: LogHead, controls: list[ControlRow]) -> None:
        """Move on by one batch."""
        self.head, landed_at = head, head.landed_at or 0
        for control in controls:
            detail = control.detail
            match control.op:
                case ControlOp.FILE if control.file:
                    version = FileVersion(**detail, batch=head.batch, landed_at=landed_at, generation=head.generation)
                    self.files.setdefault(control.file, []).append(version)
                case ControlOp.RETRACT:
                    self._retract(Retraction.from_dict(detail))
                case ControlOp.POSITIONS:
                    self.positions = detail
                case ControlOp.ERASE:
                    self.erasures.append(ErasedValues.from_dict({**detail, "batch": head.batch}))
                case ControlOp.RENAME:
                    self.erasures = [
                        replace(each, columns=[detail.get(name, name) for name in each.columns])
                        for each in self.erasures
                    ]
                case ControlOp.REPAIR if control.file:
                    self.repairs[control.file] = landed_at
        if not head.is_removing:
            self.removal = None

    def _retract(self, removal: Retraction) -> None:
        self.removal = removal
        for name, first_batch in removal.files.items():
            self.repairs.pop(name, None)
            for version in self.files.get(name, ()):
                if version.batch >= first_batch and version.status is FileStatus.LANDED:
                    version.status = removal.status

    def to_dict(self) -> dict[str, Any]:
        """The state as it is cached between commands."""
        return vars(self) | {
            "head": asdict(self.head),
            "files": {name: [list(vars(each).values()) for each in versions] for name, versions in self.files.items()},
            "erasures": [vars(each) for each in self.erasures],
            "removal": self.removal and vars(self.removal),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> LogState:
        """Read what `to_dict` gave."""
        return cls(
            LogHead.from_dict(stored["head"]),
            {name: [FileVersion(*values) for values in versions] for name, versions in stored["files"].items()},
            stored["positions"],
            [ErasedValues.from_dict(each) for each in stored["erasures"]],
            stored["repairs"],
            stored["removal"] and Retraction.from_dict(stored["removal"]),
        )
