{# Calls of Iceberg's maintenance procedures. #}

{% macro call_sql(procedure, name, arguments=[]) %}
    call system.{{ procedure }}({{ (['table => ' ~ firn.literal(firn.table_sql(name))] + arguments) | join(', ') }})
{% endmacro %}


{% macro options_sql(options) %}
    {% set pairs = [] %}
    {% for option, value in options.items() %}
        {% do pairs.extend([firn.literal(option), firn.literal(value | lower)]) %}
    {% endfor %}
    {{ return('options => map(' ~ pairs | join(', ') ~ ')') }}
{% endmacro %}


{% macro rewrite_sql(name, key, options) %}
    {% set options = dict(options, **{'remove-dangling-deletes': true}) %}
    {% set sorting = ["strategy => 'sort'", 'sort_order => ' ~ firn.literal(firn.column_list(key))] if key else [] %}
    {{ firn.call_sql('rewrite_data_files', name, sorting + [firn.options_sql(options)]) }}
{% endmacro %}


{# Rewrites each file that has lost this `share` of its rows. A large file is a group by itself, so its rows keep their order and nothing is shuffled. #}
{% macro purge_sql(name, share) %}
    {{ firn.rewrite_sql(name, [], {
        'delete-ratio-threshold': share,
        'max-file-group-size-bytes': firn.small_file_bytes(),
        'min-file-size-bytes': 0,
        'max-file-size-bytes': 2 ** 62,
    }) }}
{% endmacro %}


{% macro rewrite_deletes_sql(name, options={'min-input-files': 2}) %}
    {{ firn.call_sql('rewrite_position_delete_files', name, [firn.options_sql(options)]) }}
{% endmacro %}


{% macro timestamp_sql(micros) -%}
    timestamp '{{ firn.time_text(micros) }}Z'
{%- endmacro %}


{% macro expire_sql(name, before) %}
    {{ firn.call_sql('expire_snapshots', name, ['older_than => ' ~ firn.timestamp_sql(before), 'retain_last => 1', 'clean_expired_metadata => true']) }}
{% endmacro %}


{# Iceberg spares files younger than 3 days, which a write in progress may be about to commit. #}
{% macro remove_orphans_sql(name) %}
    {{ firn.call_sql('remove_orphan_files', name, ['prefix_listing => true']) }}
{% endmacro %}
