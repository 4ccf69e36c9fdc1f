"""`firn doctor`: checks a project's set-up, or the configuration of the tool that captures its source."""
