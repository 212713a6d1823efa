"""Chooses, runs and proves the check."""
