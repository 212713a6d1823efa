"""This package opens pull requests, and follows them until they end."""
