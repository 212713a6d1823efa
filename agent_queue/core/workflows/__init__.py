"""Picks the checks out of a project's CI files. A workflow is read, and never replayed."""
