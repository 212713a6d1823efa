"""Getting a branch onto the target."""
