"""What a reader needs to know of a feed: its columns, and which of them each field of a record belongs to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from firn.core.names import is_among
from firn.core.types import Column
from firn.feeds.feed import MAX_COLUMNS, Feed, column_name, fold
from firn.feeds.file_names import folder_values
from firn.feeds.options import FeedOptions
from firn.feeds.records.subjects import Subjects


@dataclass(frozen=True)
class ReadSpec:
    """How to read one feed's records: its declaration, and what its log has learned since."""

    feed: Feed
    columns: tuple[Column, ...]
    """The log's source columns: the declared ones, and those that files have brought."""
    layouts: tuple[tuple[str, ...], ...] = ()
    """The column lists that a headerless file may have, newest first."""
    tables: tuple[str, ...] = ()
    """The source tables to take where records of several are mixed; every table if empty."""
    erased: Subjects | None = None
    mask_secret: str | None = None
    folder_columns: frozenset[str] = frozenset()
    """While one file is read: the columns that its folders' names hold."""
    apart: Mapping[str, str] = field(default_factory=dict)
    """The column of each field that is spelled so nearly as another that it would be taken for it."""
    refused: Mapping[str, str] = field(default_factory=dict)
    """Such fields that may as well be the other under a new spelling, each with the reason to reject its records."""
    epoch_units: Mapping[str, str] = field(default_factory=dict)
    """For each column whose times are bare numbers, the unit that earlier values have settled."""
    _by_name: dict[str, Column] = field(init=False, default_factory=dict, compare=False)
    _asked: dict[str, Column | None] = field(init=False, default_factory=dict, compare=False)
    """Answers of `column_for`, since every JSON record asks for the same few names."""

    def __post_init__(self) -> None:
        by_name = {column.name.lower(): column for column in self.columns}
        for old, new in (self.options.renamed or {}).items():
            by_name[old.lower()] = by_name[new.lower()]
        self._asked.update({field_name: by_name.get(name) for field_name, name in self.apart.items()})
        by_name = {name: column for name, column in by_name.items() if name not in self.apart.values()}
        self._by_name.update({fold(name): column for name, column in reversed(by_name.items())} | by_name)

    @property
    def options(self) -> FeedOptions:
        """The feed's options."""
        return self.feed.options

    @property
    def key(self) -> list[str]:
        """The names of the key's columns, in lower case."""
        return [name.lower() for name in self.feed.key]

    def column_for(self, field_name: str) -> Column | None:
        """The column that a field fills, whatever its case and punctuation, or None if it has none yet."""
        if field_name in self._asked:
            return self._asked[field_name]
        known = self._by_name.get
        found = known(field_name.lower()) or known(column_name(field_name)) or known(fold(field_name))
        if len(self._asked) < MAX_COLUMNS:
            self._asked[field_name] = found
        return found

    def name_for(self, field_name: str) -> str:
        """The name of the field's column, or of the one that it would get."""
        column = self.column_for(field_name)
        return column.name if column else self.apart.get(field_name) or column_name(field_name)

    def is_renamed(self, field_name: str) -> bool:
        """Whether a field has an old name that the option `renamed` lists."""
        name = self.apart.get(field_name, field_name)
        is_own_name = name.lower() == self.name_for(field_name).lower()
        return not is_own_name and any(fold(name) == fold(old) for old in self.options.renamed or ())

    def folder_fields(self, file: str) -> dict[str, str | None]:
        """The fields that a file's records get from folders such as `day=2031-03-07`.

        A database's changes are filed by their own time. There a folder counts only for a declared column, and never
        for messages, which hold the whole row.
        """
        found, traits = folder_values(file), self.feed.traits
        if not traits.before_images:
            return found
        return {name: value for name, value in found.items() if self.column_for(name) and not traits.is_json}

    def ignores(self, field_name: str) -> bool:
        """Whether the option `ignore_columns` names a field."""
        return any(fold(field_name) == fold(name) for name in self.options.ignore_columns or ())

    def takes_table(self, *qualified: str) -> bool:
        """Whether a record of this database, schema and table belongs to the feed."""
        if not self.tables or not any(qualified):
            return True
        return is_among([part for part in qualified if part], self.tables)
