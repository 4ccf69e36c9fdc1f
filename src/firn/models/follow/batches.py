"""Applies a plan's batch: evaluates it once into the model's log, checks those rows, and merges them."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

from firn.core.names import counted
from firn.core.sql import column_list, identifiers
from firn.lake import commits
from firn.lake.layouts import TableLayout
from firn.lake.states import BuildState
from firn.lake.tables import Figures, IcebergTable
from firn.models import logs
from firn.models.follow.runtime import SparkRuntime, keyset
from firn.models.keysets import Keyset, KeySummary, cast_all, gathered, keyset_of, summarise
from firn.models.lakehouse import Lakehouse
from firn.models.recompute import check_keys, require_sound_keys
from firn.models.spec import ModelSpec
from firn.models.tables import drafts, merges
from firn.models.tables.drafts import BuildOutcome
from firn.models.tables.reshape import cast_columns
from firn.planner import sizes
from firn.planner.contract import SliceBatch, as_keys, key_columns


@dataclass(frozen=True)
class StagedBatch:
    """A batch that is in the log and has passed its checks."""

    state: BuildState
    slices: int
    summary: KeySummary


@dataclass(frozen=True)
class BatchMerge:
    """The merge of one batch into a model's draft: first `stage`, then `commit`."""

    lake: Lakehouse
    spec: ModelSpec
    table: IcebergTable
    layout: TableLayout
    state: BuildState
    """Of the commit to come."""
    proves_key: bool = False

    def stage(self, batch: SliceBatch, runtime: SparkRuntime) -> StagedBatch:
        """Write a batch's rows and removals to the model's log, and check their keys. The table is not touched."""
        state = replace(self.state, log=self.lake.log_of(self.table.name))
        if self.state.log is None:
            logs.prepare(
                self.lake.catalog, state.log or "", (*self.layout.columns, (logs.ACTION, "string")), state.shape
            )
        types = tuple(dict(self.layout.columns)[name] for name in batch.slices)
        source = runtime.scans.get(batch.copied_from or "")

        def keys_of(rows: str | None) -> str:
            values = identifiers(source.key) if source else key_columns(len(types))
            return f"(select {as_keys(cast_all(values, types))} from {rows})"

        # A log has each key once, which spares the plan's `distinct`.
        touched = keys_of(source.logged() if source else batch.touched)
        known = keyset(batch.keys).summary if batch.keys else source.known_summary() if source else None
        # A hash depends on the types of its values.
        summary = known if known and known.types == types else None
        most = known.size if known else (source and source.size) or sizes.SMALL_BATCH
        if state.key and sorted(batch.slices) == sorted(state.key):
            summary = summary if batch.slices == state.key else None
            if source and batch.is_row_for_row and (gone := source.gone()):
                return self._stage_copy(state, batch, keys_of(gone), summary, most, source.known_counts())
            return self._stage_keys(state, batch, touched, summary, most)
        slices = Keyset(touched, summary) if summary else keyset_of(self.lake.connection, touched, len(types), most)
        return self._stage_groups(state, batch, slices) if state.key else self._stage_keyless(state, batch, slices)

    def commit(self, staged: StagedBatch) -> BuildOutcome:
        """Merge a staged batch into the draft, on condition that no other run has written that."""
        state = staged.state
        if state.written + state.removed == 0:
            return self.commit_position()
        rows = f"(select * from {self._logged(state)} where {commits.still_at(self.table)})"
        statement = (merges.keyed_merge if state.key else merges.keyless_merge)(
            self.table.name, state.columns, state.grain, rows, staged.summary
        )
        is_few = staged.summary.words and staged.summary.size <= sizes.SMALL_BATCH
        is_scattered = state.key and is_few and (self.table.files or Figures()).data_files >= sizes.MANY_FILES
        with self._in_few_tasks() if is_scattered else nullcontext():
            after = commits.add(self.lake.catalog, self.table, statement, state)
        self.lake.last_merges[self.table.name] = (state.version, staged.summary)
        return _outcome(staged.slices, state.written, after.draft.figures.removed)

    def commit_position(self) -> BuildOutcome:
        """Record how far the inputs were read, in a commit that changes no row."""
        commits.note(self.lake.catalog, self.table, self.state)
        return _outcome(0, 0, 0)

    def commit_whole(self, batch: SliceBatch) -> BuildOutcome:
        """Replace the whole draft with a batch, for a table that is one slice, such as a total from kept sums."""
        rows = self._rows(batch)
        if self.state.key and not self.proves_key:
            check_keys(self.lake, self.spec, rows, self.state)
        after = drafts.overwrite(
            self.lake.catalog, self.spec, f"select * from {rows}", self.layout.columns, self.state, None
        )
        return drafts.replaced("incremental", self.table.draft, after)

    @contextmanager
    def _in_few_tasks(self) -> Iterator[None]:
        """Spread a small merge over a few tasks. Adaptive planning would give it one, to write every delete file.

        Only the batch and what passes its Bloom filter are shuffled, which is about a hundredth of the table at most.
        """
        tasks, connection = 4 + self.table.draft.figures.rows // 100_000_000, self.lake.connection
        with (
            connection.set_to("spark.sql.adaptive.enabled", "false"),
            connection.set_to("spark.sql.shuffle.partitions", str(tasks)),
        ):
            yield

    def _stage_keys(
        self, state: BuildState, batch: SliceBatch, touched: str, summary: KeySummary | None, most: int
    ) -> StagedBatch:
        """Stage a batch whose slices are the table's keys.

        A touched key with no new row goes, and no stored row is read.
        """
        expected = f"(select {as_keys([f'_key_{batch.slices.index(name)}' for name in state.key])} from {touched})"
        self._log(state, merges.keyed_batch(self._rows(batch), state.columns, state.key, expected))
        return self._checked(state, summary, most)

    def _stage_copy(
        self,
        state: BuildState,
        batch: SliceBatch,
        gone: str,
        summary: KeySummary | None,
        most: int,
        counts: tuple[int, int] | None,
    ) -> StagedBatch:
        """Stage a batch with one row for each written row of an input. The keys that go are those that went there."""
        logged = merges.with_removals(self._rows(batch), self.layout.columns, batch.slices, gone)
        self._log(state, f"select * from {gathered(f'({logged})', most)}")
        if summary and counts and self.proves_key:
            return StagedBatch(replace(state, written=counts[0], removed=counts[1]), summary.size, summary)
        return self._checked(state, summary, most)

    def _stage_groups(self, state: BuildState, batch: SliceBatch, slices: Keyset) -> StagedBatch:
        """Stage a batch whose slices are not the key. A stored key of a touched slice goes unless it has a new row."""
        stored = self.table.rows_at(self.table.draft)
        expected = f"(select {as_keys(identifiers(state.key))} from {slices.within(stored, identifiers(batch.slices))})"
        self._log(state, merges.keyed_batch(self._rows(batch), state.columns, state.key, expected))
        staged = self._checked(state, None, max(slices.size, sizes.SMALL_BATCH))
        summary = staged.summary
        if summary.size and not self.proves_key and not set(batch.slices) <= set(state.key):
            taken = merges.taken_key(self._logged(state), summary, stored, state.key, batch.slices, slices.sql)
            for fault in self.lake.connection.fetch(taken):
                require_sound_keys(self.spec, fault)
        return replace(staged, slices=slices.size)

    def _stage_keyless(self, state: BuildState, batch: SliceBatch, slices: Keyset) -> StagedBatch:
        """Stage a batch for a table with no key: a removal of each touched slice, and the slice's new rows."""
        if slices.size:
            self._log(state, merges.with_removals(self._rows(batch), self.layout.columns, batch.slices, slices.sql))
            written = self.lake.connection.count(self._logged(state)) - slices.size
            state = replace(state, slices=batch.slices, written=written, removed=slices.size)
        return StagedBatch(state, slices.size, slices.summary)

    def _checked(self, state: BuildState, summary: KeySummary | None, most: int) -> StagedBatch:
        """Counts a keyed batch in the log, and requires its keys to be sound."""
        rows = gathered(self._logged(state), most)
        checked = merges.checked_keys(rows, state.key, state.nullable, logged=True)
        keys = merges.counted_keys(rows, state.key) if self.proves_key else checked
        wanted, connection = merges.FAULTS | merges.COUNTS, self.lake.connection
        if summary is None:
            summary, found = summarise(connection, keys, len(state.key), most, wanted)
        else:
            [found] = connection.fetch(merges.totals(keys, wanted))
        require_sound_keys(self.spec, found)
        state = replace(state, written=found["write_rows"] or 0, removed=found["remove_rows"] or 0)
        return StagedBatch(state, summary.size, summary)

    def _rows(self, batch: SliceBatch) -> str:
        columns, names = self.layout.columns, column_list(name for name, _ in self.layout.columns)
        return f"(select {cast_columns(columns)} from {batch.rows} as planned ({names}))"

    def _log(self, state: BuildState, select: str) -> None:
        self.lake.connection.run(logs.insert_sql(state.log or "", state.version, select))

    def _logged(self, state: BuildState) -> str:
        return logs.attempt_rows(state.log or "", state.version)


def _outcome(slices: int, written: int, removed: int) -> BuildOutcome:
    message = f"incremental: {counted(slices, 'slice')}, {counted(written, 'row')} written, {removed:,} removed"
    return BuildOutcome(message, written + removed)
