"""Whether a build follows changes or recomputes. These decisions run nothing."""
