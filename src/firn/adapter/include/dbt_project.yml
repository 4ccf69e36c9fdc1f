name: dbt_firn_adapter
version: "1.0"
config-version: 2
