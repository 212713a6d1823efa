"""Keeping tasks and the boxes of a list in step."""
