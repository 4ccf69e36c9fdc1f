"""The local Spark server."""
