{# For `dbt run-operation firn.NAME`. _macros.yml describes each. #}

{% macro history(table=none, limit=20) %}
    {{ return(firn.engine().operation('history', {'table': table, 'limit': limit})) }}
{% endmacro %}


{% macro rollback(release=none, timestamp=none, table=none, snapshot=none, feed=none, dry_run=false) %}
    {{ return(firn.engine().operation('rollback', {
        'release': release, 'timestamp': timestamp, 'table': table, 'snapshot': snapshot, 'feed': feed, 'dry_run': dry_run,
    })) }}
{% endmacro %}


{% macro resume(names=[]) %}
    {{ return(firn.engine().operation('resume', {'names': names})) }}
{% endmacro %}


{% macro discard(tables=[]) %}
    {{ return(firn.engine().operation('discard', {'tables': tables})) }}
{% endmacro %}


{% macro publish(checked={}) %}
    {{ return(firn.engine().operation('publish', {'checked': checked})) }}
{% endmacro %}


{% macro maintain(retain_days=none, retain_releases=none, orphans=none, dry_run=false) %}
    {{ return(firn.engine().operation('maintain', {
        'retain_days': retain_days, 'retain_releases': retain_releases, 'orphans': orphans, 'dry_run': dry_run,
    })) }}
{% endmacro %}
