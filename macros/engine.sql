{# Firn's engine is Python, which dbt reaches through the adapter that dbt-firn installs. #}
{% macro engine() %}
    {% if adapter.firn is undefined %}
        {% do exceptions.raise_compiler_error(
            "Firn's macros need the Python package dbt-firn in dbt's environment. Install it there, as you did the "
            ~ "`firn` command. If it is there already, set `type: firn` in the profile."
        ) %}
    {% endif %}
    {{ return(adapter.firn()) }}
{% endmacro %}


{# The adapter refuses a project whose macros lack the version that it expects. #}
{% macro macros_version_2() %}{% endmacro %}


{# These two run in every project that installs the package, and do nothing where Firn manages no table. #}
{% macro before_run() %}
    {{ return(firn.engine().before_run(context)) }}
{% endmacro %}


{% macro after_run(results) %}
    {{ return(firn.engine().after_run(context, results)) }}
{% endmacro %}
