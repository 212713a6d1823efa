"""Choosing, running and proving the check."""
