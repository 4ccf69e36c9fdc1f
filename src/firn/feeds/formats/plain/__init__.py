"""The formats `csv`, `json` and `parquet`, whose records are plain rows."""
