"""The formats `dms_csv`, `dms_parquet` and `dms_json`, which AWS Database Migration Service writes."""
