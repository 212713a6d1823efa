"""Lands branches through the merge train."""
