"""Decides how a branch gets onto the target."""
