{# What models call. _macros.yml describes each. #}

{% macro latest(feed, by=none) %}
    {{ return(firn.engine().input(context, 'feed', 'latest', feed, by)) }}
{% endmacro %}


{% macro versions(feed, by=none) %}
    {{ return(firn.engine().input(context, 'feed', 'versions', feed, by)) }}
{% endmacro %}


{% macro changed(input, by=none, join=[]) %}
    {{ return(firn.engine().input(context, 'changed', input, by, join)) }}
{% endmacro %}


{% macro deltas(input, count=none, derived={}, join=[]) %}
    {{ return(firn.engine().input(context, 'deltas', input, count, derived, join)) }}
{% endmacro %}


{% macro dimension(table, on, columns) %}
    {{ return(firn.engine().input(context, 'dimension', table, on, columns)) }}
{% endmacro %}


{% macro as_of(relation, timestamp=none, snapshot=none, release=none) %}
    {{ return(firn.engine().as_of(context, relation, timestamp, snapshot, release)) }}
{% endmacro %}
