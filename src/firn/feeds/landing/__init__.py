"""Brings what has arrived into a log, one batch at a time, and the commands that repair a feed."""
