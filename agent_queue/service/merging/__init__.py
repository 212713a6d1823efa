"""Settling the conflicts that need no agent."""
