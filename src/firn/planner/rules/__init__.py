"""The rules that turn a SELECT's tree into those of the touched slices and of their new rows."""
