"""The steps of `firn add`: finding tables, reading their columns and keys, and writing their files."""
