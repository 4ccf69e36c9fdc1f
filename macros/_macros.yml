macros:
  - name: latest
    description: The current row of each key of a feed. For staging, or a mart in one hop.
    arguments:
      - &feed {name: feed, type: relation, description: "The feed, as source(...)."}
      - &key_map {name: by, type: any, description: "Accepted, and not needed: Firn finds the key in the SQL."}

  - name: versions
    description: >
      Every version of each key of a feed, with _version, _valid_from, _valid_to and _is_current.
      For type 2 history.
    arguments: [*feed, *key_map]

  - name: as_of
    description: A table as it was published at a time, at a snapshot or in a release. Give one of the three.
    arguments:
      - {name: relation, type: relation, description: "The table, as ref(...)."}
      - &timestamp {name: timestamp, type: string, description: "A time in UTC, such as 2031-03-07 14:00:00."}
      - &snapshot {name: snapshot, type: int, description: An Iceberg snapshot id.}
      - &release {name: release, type: int, description: A release's number.}

  - name: history
    description: An operation that lists the releases, newest first.
    arguments:
      - {name: table, type: string, description: "Only the releases that changed this table, with its snapshots."}
      - {name: limit, type: int, description: How many to list.}

  - name: rollback
    description: An operation that takes the published tables back to a release, by default the one before the latest.
    arguments:
      - *release
      - *timestamp
      - {name: table, type: string, description: Only what is built from this table's feeds.}
      - *snapshot
      - {name: feed, type: string, description: Only what is built from this feed.}
      - &dry_run {name: dry_run, type: bool, description: "Say what would happen, and change nothing."}

  - name: resume
    description: An operation that lets builds apply again what a rollback put on hold.
    arguments:
      - {name: names, type: any, description: "Feeds or tables. Default: all."}

  - name: discard
    description: An operation that throws away what is built but not published.
    arguments:
      - {name: tables, type: any, description: "Tables, with all built from them. Default: all."}

  - name: publish
    description: An operation that publishes the drafts whose tests have passed. Every dbt run ends by doing so.
    arguments:
      - {name: checked, type: any, description: "The results of quality suites, which `firn run` passes."}

  - name: maintain
    description: An operation that compacts and expires the tables that need it.
    arguments:
      - {name: retain_days, type: float, description: Days of history to keep.}
      - {name: retain_releases, type: int, description: The most releases to keep.}
      - {name: orphans, type: bool, description: "Whether to remove unreferenced files. Default: once a week."}
      - *dry_run

  - name: test_equals_recompute
    description: Fails for each row in which a table differs from its SELECT over the inputs it was built from.
  - name: test_reconciles
    description: Fails if a count or total differs from that of an input model, or of a feed's live keys.
  - name: test_unique_touched
    description: Uniqueness, checked for the values written since the test last passed.
  - name: test_relationships_touched
    description: References, checked for the rows written and the parent rows removed since the test last passed.
