"""Where a build's time goes, from the statements in dbt's log.

A floor is the time of the steps that move rows. It is what would be left if dbt, Python, the reading and checking of
state, and the release cost nothing.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

WRITES, TESTS, LOGS, OTHERS = "merges and overwrites", "tests", "logs and sums", "other statements"
_KINDS = {
    LOGS: r"insert into \S*firn_state`\.`\S+__",
    WRITES: r"merge into|insert into (?!\S*firn_state)",
    TESTS: r"select\s+count\(\*\) as failures",
    OTHERS: "",
}
_LINE = re.compile(
    r"([\d:.]{15}) \[.{5}\] \[(.{10})\]: (?:On (\S+): /\*.*\*/\s*(?=((?s:.{0,300})))|SQL status: OK in (\S+))"
)


@dataclass(frozen=True)
class Statement:
    node: str
    kind: str
    began: float
    ended: float


class Profile(list[Statement]):
    def of_model(self, name: str) -> "Profile":
        return Profile(each for each in self if each.node.endswith(f".{name}"))

    def seconds(self, *kinds: str) -> float:
        """The time during which some statement of these kinds was running. dbt's threads run several at once."""
        total, until = 0.0, -float("inf")
        for each in sorted(self, key=lambda each: each.began):
            if each.kind in kinds and each.ended > until:
                total, until = total + each.ended - max(each.began, until), each.ended
        return total

    def floor(self) -> float:
        return self.seconds(WRITES, LOGS, TESTS)

    def figures(self, name: str, whole: float, besides: dict[str, float]) -> dict[str, float]:
        """The parts of a whole time. `besides` has those that are not in dbt's log."""
        parts = besides | {kind: self.seconds(kind) for kind in _KINDS}
        parts["the rest"] = whole - sum(besides.values()) - self.seconds(*_KINDS)
        return {f"{name}: {kind} (seconds)": seconds for kind, seconds in parts.items()}


def floor_of(name: str) -> str:
    return f"{name}, its floor"


@contextmanager
def profiled(root: Path) -> Iterator[Profile]:
    """It is filled when the block ends."""
    log, profile, running = root / "logs/dbt.log", Profile(), {}
    log.parent.mkdir(exist_ok=True)
    log.write_text("")
    yield profile
    for clock, thread, node, sql, seconds in _LINE.findall(log.read_text()):
        if node:
            running[thread] = node, next(kind for kind, start in _KINDS.items() if re.match(start, sql))
        elif thread in running:
            ended = (datetime.strptime(clock, "%H:%M:%S.%f") - datetime(1900, 1, 1)).total_seconds()
            profile.append(Statement(*running.pop(thread), ended - float(seconds), ended))
