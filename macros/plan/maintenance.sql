{# Maintenance as a list of steps, each with its `table`, `what` it does and its `sql`. #}

{% macro day_micros() %}{{ return(86400 * 1000000) }}{% endmacro %}

{% macro small_file_bytes() %}{{ return(8 * 1024 * 1024) }}{% endmacro %}

{% macro most_small_files() %}{{ return(8) }}{% endmacro %}


{# Each merge reads and rewrites the deletes of the files that it touches. Near a twentieth, that costs as much as purging them. #}
{% macro most_deleted() %}
    {% set share = var('firn_most_deleted', 0.05) %}
    {% if share is not number or not 0 < share <= 1 %}
        {% do firn.fail('maintain', 'the var firn_most_deleted must be a number above 0 and up to 1, such as 0.05.') %}
    {% endif %}
    {{ return(share) }}
{% endmacro %}


{% macro step(table, what, sql) %}
    {{ return({'table': table, 'what': what, 'sql': sql}) }}
{% endmacro %}


{# The `releases` to keep, among them the one that was current at the `cutoff`. #}
{% macro plan_retention(releases, since, most) %}
    {% set recent = releases | selectattr('at', 'gt', since) | list | length %}
    {% set kept = releases[:[recent + 1, most] | min] %}
    {{ return({'releases': kept, 'cutoff': [since, kept[-1].at] | max if recent >= most else since, 'drops_some': kept != releases}) }}
{% endmacro %}


{# The time of a table's oldest snapshot that a kept release, one of its branches or a child's next build needs. #}
{% macro plan_floor(table, tables, retention) %}
    {% set heads = [table.main, table.draft] %}
    {% for release in retention.releases if table.name in release.snapshots %}
        {% do heads.append({'commit': firn.commit_below(table, release.snapshots[table.name])}) %}
    {% endfor %}
    {% for child in tables.values() %}
        {% for state in [child.main.state, child.draft.state] if state and (state.get('inputs', {}).get(table.name) or {}).get('version') %}
            {% do heads.append(firn.head_of_version(table, state.inputs[table.name].version)) %}
        {% endfor %}
    {% endfor %}
    {% set last_state = table.snapshots.values() | selectattr('state') | map(attribute='at') | max | default(retention.cutoff) %}
    {{ return((heads | select | map(attribute='commit') | select | map(attribute='at') | list + [last_state, retention.cutoff]) | min) }}
{% endmacro %}


{# A default rewrite would scatter the keys over the files, and key ranges could skip none; so those that join files sort by key. #}
{% macro plan_compaction(table, key, small_files) %}
    {% set figures = table.snapshots[table.main.snapshot].figures if table.main.snapshot else {'deletes': 0, 'records': 0, 'delete_files': 0, 'data_files': 0} %}
    {% if figures.deletes > figures.records * 0.2 %}
        {{ return([firn.step(table.name, 'rewrite the table, of which over a fifth is deleted rows', firn.rewrite_sql(table.name, key, {'rewrite-all': true}))]) }}
    {% endif %}

    {% set steps = [] %}
    {% if small_files >= firn.most_small_files() %}
        {% do steps.append(firn.step(table.name, 'merge small files', firn.rewrite_sql(table.name, key, {
            'min-file-size-bytes': firn.small_file_bytes(),
            'max-file-size-bytes': 2 ** 62,
            'delete-ratio-threshold': 1.0,
            'min-input-files': firn.most_small_files(),
        }))) %}
    {% endif %}
    {% if figures.deletes > figures.records * firn.most_deleted() %}
        {% do steps.append(firn.step(table.name, 'rewrite files without their deleted rows', firn.purge_sql(table.name, firn.most_deleted() / 2))) %}
        {% do steps.append(firn.step(table.name, 'drop spent delete files', firn.rewrite_deletes_sql(table.name, {'rewrite-all': true}))) %}
    {% elif figures.delete_files > figures.data_files + firn.most_small_files() %}
        {% do steps.append(firn.step(table.name, 'merge delete files', firn.rewrite_deletes_sql(table.name))) %}
    {% endif %}
    {{ return(steps) }}
{% endmacro %}


{% macro plan_expiry(table, floor) %}
    {% set old = table.snapshots.values() | selectattr('at', 'lt', floor) | rejectattr('id', 'in', table.refs.values() | list) | list %}
    {{ return([firn.step(table.name, 'expire ' ~ firn.counted(old | length, 'snapshot'), firn.expire_sql(table.name, floor))] if old else []) }}
{% endmacro %}


{# A log row is needed for as long as the snapshot that merged it is kept. #}
{% macro plan_log_trim(table, floor) %}
    {% set log = (table.draft.state or {}).get('log') %}
    {% if not log or not firn.plan_expiry(table, floor) %}
        {{ return([]) }}
    {% endif %}
    {% set versions = [table.draft.state.version] %}
    {% for snapshot in table.snapshots.values() if snapshot.state and snapshot.at >= floor %}
        {% do versions.append(fromjson(snapshot.state).version) %}
    {% endfor %}
    {{ return([firn.step(log, 'trim', 'delete from ' ~ firn.table_sql(log) ~ ' where _firn_attempt < ' ~ firn.literal(versions | min))]) }}
{% endmacro %}


{% macro plan_ledger_trim(ledger, retention) %}
    {% set oldest = retention.releases[-1] if retention.drops_some else none %}
    {{ return([firn.step(ledger, 'drop the releases before ' ~ oldest.release,
        'delete from ' ~ firn.table_sql(ledger) ~ ' where entry < ' ~ oldest.entry)] if oldest else []) }}
{% endmacro %}
