{# What models call. _macros.yml describes each. #}

{% macro latest(feed, by=none) %}
    {{ return(firn.engine().input(context, 'feed', 'latest', feed)) }}
{% endmacro %}


{% macro versions(feed, by=none) %}
    {{ return(firn.engine().input(context, 'feed', 'versions', feed)) }}
{% endmacro %}


{% macro as_of(relation, timestamp=none, snapshot=none, release=none) %}
    {{ return(firn.engine().as_of(context, relation, timestamp, snapshot, release)) }}
{% endmacro %}
