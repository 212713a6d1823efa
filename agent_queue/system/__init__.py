"""Locks, durable files, child processes and settings."""
