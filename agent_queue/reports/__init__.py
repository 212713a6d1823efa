"""Finds out how each single test did, for any shell command."""
