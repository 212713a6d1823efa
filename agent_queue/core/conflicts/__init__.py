"""Conflicts that can be resolved without an agent, with one resolver for each kind of file."""
