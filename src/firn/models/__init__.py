"""One model: choose the way, stage its rows, check them, commit."""
