"""What readers see: the gate, and the releases and rollbacks that pass it."""
