{#
    What Iceberg says about a table.

    Each commit of Firn's carries a state in its snapshot summary: its version, the input positions it was built from,
    and more. So the state commits and rewinds with the data. Compaction is not a change: a branch's version is that
    of the last commit below any compactions.
#}

{# A listing that fails is an error here. dbt's own takes it to mean that there are no tables. #}
{% macro tables_in(schema) %}
    {% set listing = firn.memo().listings.get(schema) %}
    {% if listing is none %}
        {% set is_known = '.' in schema or firn.schema_exists(schema) %}
        {% set rows = firn.show('show tables in ' ~ firn.table_sql(schema)) if is_known else [] %}
        {% set listing = firn.memo().listings.setdefault(schema, rows | map(attribute=1) | map('lower') | list) %}
    {% endif %}
    {{ return(listing) }}
{% endmacro %}


{# Only a schema that was there is remembered, since dbt may create one later. #}
{% macro schema_exists(schema) %}
    {% set known = firn.memo().schemas %}
    {% if schema | lower not in known %}
        {% do known.extend(firn.show('show namespaces') | map('first') | map('string') | map('lower') | map('trim', '`')) %}
    {% endif %}
    {{ return(schema | lower in known) }}
{% endmacro %}


{% macro table_exists(name) %}
    {% set schema, table = name.rsplit('.', 1) %}
    {{ return(table | lower in firn.tables_in(schema)) }}
{% endmacro %}


{% macro create_table(name, definition) %}
    {% set schema, table = name.rsplit('.', 1) %}
    {% do firn.run('create table if not exists ' ~ firn.table_sql(name) ~ ' ' ~ definition) %}
    {% do firn.tables_in(schema).append(table | lower) %}
    {% do firn.forget([name]) %}
{% endmacro %}


{% macro table_properties(name) %}
    {{ return(dict(firn.show('show tblproperties ' ~ firn.table_sql(name)) | map('list'))) }}
{% endmacro %}


{% macro table_detail(name, label) %}
    {{ return(firn.show('describe extended ' ~ firn.table_sql(name)) | selectattr(0, 'eq', label) | map(attribute=1) | list | last | default(none)) }}
{% endmacro %}


{% macro set_properties(name, properties) %}
    {% do firn.run('alter table ' ~ firn.table_sql(name) ~ ' set tblproperties (' ~ firn.properties_sql(properties) ~ ')') %}
{% endmacro %}


{# Spark blanks out a shown property that holds a word such as "token", so free text is kept in hex. #}
{% macro to_hex(value) %}
    {{ return(tojson(value).encode().hex()) }}
{% endmacro %}


{% macro from_hex(text) %}
    {{ return(fromjson(''.encode().fromhex(text).decode()) if text else none) }}
{% endmacro %}


{% macro columns_of(select) %}
    {% set rows = firn.show('describe query ' ~ select) %}
    {% if ' more field' in rows | map(attribute=1) | join %}
        {# Spark cuts the description of a wide struct short. #}
        {% do firn.run('set spark.sql.debug.maxToStringFields = 100000') %}
        {% set rows = firn.show('describe query ' ~ select) %}
    {% endif %}
    {{ return(zip(rows | map(attribute=0) | map('string'), rows | map(attribute=1)) | map('list') | list) }}
{% endmacro %}


{% macro forget(names) %}
    {% for name in names %}
        {% do firn.memo().tables.pop(name, none) %}
    {% endfor %}
{% endmacro %}


{# Each table's `snapshots` by id, and the heads of `main` and `draft`. One statement reads those not yet known. #}
{% macro inspect(names) %}
    {% set known = firn.memo().tables %}
    {% set tables, unread = {}, [] %}
    {% for name in names | unique(case_sensitive=true) %}
        {% do tables.update({name: known.get(name)}) %}
        {% do unread.append(name) if tables[name] is none and firn.table_exists(name) %}
    {% endfor %}
    {% set rows = [] %}
    {% for some in unread | batch(20) %}
        {% do rows.extend(firn.fetch(firn.snapshots_sql(some))) %}
    {% endfor %}
    {% set rows_by_table = dict(rows | groupby('table', case_sensitive=true)) %}
    {% for name in tables if tables[name] is none %}
        {% do tables.update({name: firn.table_from(name, name in unread, rows_by_table.get(name, []))}) %}
        {% do known.update({name: tables[name]}) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}


{% macro snapshots_sql(names) %}
    {% for name in names %}
        select {{ firn.literal(name) }} as table, name as ref, snapshot_id as id,
            null as parent, null as operation, null as at, null as state, null as figures
        from {{ firn.table_sql(name) }}.refs
        union all
        select {{ firn.literal(name) }}, null, snapshot_id, parent_id, operation, unix_micros(committed_at),
            coalesce(summary['firn.state'], summary['firn.feed']),
            struct(
                bigint(summary['total-records']) as records,
                bigint(summary['total-position-deletes']) as deletes,
                bigint(summary['total-data-files']) as data_files,
                bigint(summary['total-delete-files']) as delete_files,
                bigint(summary['total-files-size']) as bytes,
                bigint(summary['spark.merge-into.num-target-rows-deleted']) as removed
            )
        from {{ firn.table_sql(name) }}.snapshots
        {{ 'union all' if not loop.last }}
    {% endfor %}
{% endmacro %}


{% macro table_from(name, exists, rows) %}
    {% set snapshots = rows | selectattr('ref', 'none') | list %}
    {% set refs = rows | selectattr('ref') | list %}
    {% set heads = dict(zip(refs | map(attribute='ref'), refs | map(attribute='id'))) %}
    {% set table = {'name': name, 'exists': exists, 'refs': heads, 'snapshots': dict(zip(snapshots | map(attribute='id'), snapshots))} %}
    {% do table.update({
        'main': firn.head_at(table, heads.get('main')),
        'draft': firn.head_at(table, heads.get(firn.draft_branch(), heads.get('main'))),
    }) %}
    {{ return(table) }}
{% endmacro %}


{# The nearest snapshot at or below `id` that is not a compaction; none if it has expired. #}
{% macro commit_below(table, id) %}
    {% set walk = namespace(at=table.snapshots.get(id)) %}
    {% for _ in table.snapshots %}
        {% if walk.at is none or walk.at.operation != 'replace' %}
            {% break %}
        {% endif %}
        {% set walk.at = table.snapshots.get(walk.at.parent) %}
    {% endfor %}
    {{ return(walk.at) }}
{% endmacro %}


{#
    A commit that is not Firn's has no state, and its snapshot stands in for a version. So has a merge that landed on
    top of something other than what it read, as the statement of a killed client can.
#}
{% macro head_at(table, id) %}
    {% set commit = firn.commit_below(table, id) %}
    {% set state = fromjson(commit.state) if commit and commit.state else none %}
    {% do firn.require_known_format(table.name, state) if state %}
    {% set below = firn.commit_below(table, commit.parent) if state and state.get('follows') else none %}
    {% set is_sound = state and not (below and fromjson(below.state or '{}').get('version') != state.follows) %}
    {{ return({
        'snapshot': id,
        'commit': commit,
        'state': state if is_sound else none,
        'version': none if id is none else state.get('version') if is_sound else 'snapshot ' ~ (commit.id if commit else id),
    }) }}
{% endmacro %}


{# The head that a table had at `version`, if its snapshot is still kept. #}
{% macro head_of_version(table, version) %}
    {% for snapshot in table.snapshots.values() if version == 'snapshot ' ~ snapshot.id or '"version": ' ~ version in (snapshot.state or '') %}
        {{ return(firn.head_at(table, snapshot.id)) }}
    {% endfor %}
    {{ return(none) }}
{% endmacro %}


{% macro rows_at(table, head) %}
    {% set columns = firn.column_list(head.state.columns) if head.state else '*' %}
    {% set snapshot = head.commit.id if head.commit else head.snapshot %}
    {% set pin = ' version as of ' ~ snapshot if snapshot else ' where false' %}
    {{ return('(select ' ~ columns ~ ' from ' ~ firn.table_sql(table.name) ~ pin ~ ')') }}
{% endmacro %}


{% macro move_branch(name, branch, snapshot) %}
    {% do firn.run('alter table ' ~ firn.table_sql(name) ~ ' create or replace branch ' ~ firn.quote(branch) ~ ' as of version ' ~ snapshot) %}
    {% do firn.forget([name]) %}
{% endmacro %}


{# A commit of no rows, to carry a state or to leave the manifests of the last one behind. #}
{% macro commit_nothing(name, property=none, state=none) %}
    {% set options = ' with (' ~ firn.properties_sql({'snapshot-property.' ~ property: state}) ~ ')' if state else '' %}
    {% do firn.run('insert into ' ~ firn.table_sql(name) ~ options ~ ' select * from ' ~ firn.table_sql(name) ~ ' where false') %}
    {% do firn.forget([name]) %}
{% endmacro %}
