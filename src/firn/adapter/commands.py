"""What the adapter and the bridge both know of dbt's commands. The adapter reads it without importing the engine."""

BUILDING = ("build", "run", "test", "seed", "snapshot", "retry")
"""The commands that write or test drafts, and so end with a release."""
FAILED_HOOK = "-- Firn failed: "
"""dbt takes an error while it renders the last hook for a keyboard interrupt. So it renders as this, and fails."""
