{% macro generate_schema_name(custom_schema_name, node) %}
    {{ return(firn.schema_name(custom_schema_name)) }}
{% endmacro %}


{% macro schema_name(zone) %}
    {{ return(firn.engine().schema_name(target.schema, zone)) }}
{% endmacro %}
