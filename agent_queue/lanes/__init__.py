"""Lanes: machine-wide lines for expensive commands."""
