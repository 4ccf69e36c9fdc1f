{# Macros that Firn no longer has. Each fails its model with an error that points to the changelog. #}

{% macro changed(input, by=none, join=none) %}
    {{ return(firn.engine().input(context, 'removed', 'changed')) }}
{% endmacro %}


{% macro deltas(input, count=none, derived=none, join=none) %}
    {{ return(firn.engine().input(context, 'removed', 'deltas')) }}
{% endmacro %}


{% macro dimension(table, on, columns) %}
    {{ return(firn.engine().input(context, 'removed', 'dimension')) }}
{% endmacro %}
