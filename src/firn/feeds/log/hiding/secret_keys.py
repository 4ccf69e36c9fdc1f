"""The secret keys of masks and erasures. The warehouse holds only a check of each, by which a wrong key is refused."""

from __future__ import annotations

import os
import re
import secrets
from enum import StrEnum
from pathlib import Path
from threading import Lock

from firn.core.errors import Failure
from firn.feeds.log.table import FeedLog
from firn.feeds.records.subjects import keyed_hash

_MADE_BY_FIRN = re.compile("[0-9a-f]{64}")
_MAKING = Lock()


class SecretKey(StrEnum):
    """What a key is for. Its value names the variable that gives it, and the file that stands in for that."""

    MASKS = "FIRN_MASK_SECRET"
    ERASURES = "FIRN_ERASE_SECRET"

    def check_of(self, key: str) -> str:
        """What the warehouse keeps to recognise the key."""
        return keyed_hash(key, [self.value])

    def file_in(self, home: Path) -> Path:
        """Where Firn keeps the keys that it has made, written as the variable takes them."""
        return home / "keys" / self.value

    def matching(self, home: Path, check: str) -> str:
        """The key with that check. Without it nothing may land."""
        for key in self._at_hand(home):
            if self.check_of(key) == check:
                return key
        harm = "its hashes would no longer join" if self is SecretKey.MASKS else "erased subjects could return"
        fault = (
            f"{self} is not the key" if os.environ.get(self) else f"{self} is not set, and this machine lacks the key"
        )
        raise Failure(
            f"{fault} that this warehouse was written with, so {harm}. Set it as it was. "
            f"If Firn made the key, it is in .firn/keys/{self} on the machine that did."
        )

    def for_first_use(self, log: FeedLog) -> str:
        """The user's key; or one that Firn makes, where the warehouse is on this machine and cannot outlive it."""
        home = log.host.home
        with _MAKING:
            if not self._at_hand(home):
                if not log.is_on_this_machine():
                    raise Failure(
                        f"it needs a secret key. Set {self} to a long random text, such as `openssl rand -hex 32` "
                        "gives, on every machine that runs Firn, and never change it."
                    )
                self.keep(home, secrets.token_hex(32))
                log.notices.append(
                    f"{self} is not set, so Firn made a key in {self.file_in(home)}. Back it up: nothing lands "
                    f"without it, and another machine needs {self} set to it."
                )
            return self._at_hand(home)[0]

    def keep(self, home: Path, key: str) -> None:
        """Adds a key to this machine's file, which only its owner can read."""
        path = self.file_in(home)
        kept = path.read_text().strip().split(",") if path.exists() else []
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        unfinished = path.with_suffix(".tmp")
        unfinished.touch(mode=0o600)
        unfinished.write_text(",".join(dict.fromkeys([*kept, key])) + "\n")
        unfinished.replace(path)

    def _at_hand(self, home: Path) -> list[str]:
        """The user's own key first. Keys that Firn made may stand beside it, with commas between."""
        path = self.file_in(home)
        given = os.environ.get(self) or (path.read_text().strip() if path.exists() else "")
        made = [part for part in given.split(",") if _MADE_BY_FIRN.fullmatch(part)]
        own = ",".join(part for part in given.split(",") if part not in made)
        return [key for key in (own, *made, given) if key]


def notice_of_stored_key(place: str) -> str:
    """What to tell the user of a warehouse that still holds a key itself, and not only its check."""
    return f"A secret key is stored in {place}, where any reader can test a guess. `firn move-keys` takes it out."
