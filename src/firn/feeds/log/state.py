"""What a feed has landed so far: the sum of its log's control rows."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from firn.lake.feed_log import Head


@dataclass(frozen=True)
class Control:
    op: str
    detail: dict[str, Any]
    file: str | None = None
    order: str | None = None


@dataclass
class Version:
    """One content that a file has had."""

    digest: str
    size: int
    stamp: str
    modified: float = 0
    number: int = 0
    batch: int = 0
    landed_at: int = 0
    generation: int = 0
    status: str = "landed"
    """Or `retracted`, `replaced` by a later content, or `superseded` by a reload."""


@dataclass
class State:
    head: Head = field(default_factory=Head)
    files: dict[str, list[Version]] = field(default_factory=dict)
    positions: dict[str, Any] | None = None
    erasures: list[dict[str, Any]] = field(default_factory=list)
    repairs: dict[str, int] = field(default_factory=dict)
    """The batches of `firn verify --repair`, by the name that their rows have for a file, with their landing times."""
    removal: dict[str, Any] | None = None
    """The detail of the `retract` row whose rows may still be in the log."""

    def apply(self, head: Head, controls: list[Control]) -> None:
        self.head = head
        for control in controls:
            if control.op == "file" and control.file:
                version = Version(
                    **control.detail, batch=head.batch, landed_at=head.landed_at or 0, generation=head.generation
                )
                self.files.setdefault(control.file, []).append(version)
            elif control.op == "retract":
                self._retract(control.detail)
            elif control.op == "positions":
                self.positions = control.detail
            elif control.op == "erase":
                self.erasures.append({**control.detail, "batch": head.batch})
            elif control.op == "rename":
                for each in self.erasures:
                    each["columns"] = [control.detail.get(name, name) for name in each["columns"]]
            elif control.op == "repair" and control.file:
                self.repairs[control.file] = head.landed_at or 0
        if not head.is_removing:
            self.removal = None

    def _retract(self, removal: dict[str, Any]) -> None:
        self.removal = removal
        for name, first_batch in removal["files"].items():
            self.repairs.pop(name, None)
            for version in self.files.get(name, ()):
                if version.batch >= first_batch and version.status == "landed":
                    version.status = removal["status"]

    def to_dict(self) -> dict[str, Any]:
        files = {name: [list(vars(version).values()) for version in versions] for name, versions in self.files.items()}
        return {**vars(self), "head": asdict(self.head), "files": files}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> State:
        files = {name: [Version(*values) for values in versions] for name, versions in stored["files"].items()}
        return cls(**{**stored, "head": Head.from_dict(stored["head"]), "files": files})
