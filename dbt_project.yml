name: firn
version: "0.2.0"
profile: firn
require-dbt-version: ">=1.11.0,<1.12.0"

flags:
  send_anonymous_usage_stats: false
  # Firn looks up the tables it needs. dbt's own listing describes every table of a schema, one statement each.
  populate_cache: false

on-run-start: "{{ firn.before_run() }}"
on-run-end: "{{ firn.after_run(results) }}"

# Everything below configures the examples, which are off in a project that installs this one as a package.
models:
  firn:
    +enabled: &examples "{{ (target.profile_name == 'firn') | as_bool }}"
    +materialized: incremental
    +incremental_strategy: merge
    +file_format: iceberg
    +meta:
      firn_publish: true
      # The demo's tables are so small that `auto` would recompute them, so it sets this to `incremental`.
      firn_refresh: "{{ env_var('FIRN_EXAMPLES_REFRESH', 'auto') }}"
    +persist_docs: {relation: true, columns: true}
    staging:
      +schema: staging
    marts:
      +schema: marts

seeds:
  firn:
    +enabled: *examples
    +file_format: iceberg
    +schema: staging
    +meta: {firn_publish: true}

snapshots:
  firn:
    +enabled: *examples
    +file_format: iceberg
    +schema: marts
    +meta: {firn_publish: true}

sources:
  firn:
    +enabled: *examples

data_tests:
  firn:
    +enabled: *examples

unit_tests:
  firn:
    +enabled: *examples

exposures:
  firn:
    +enabled: *examples
