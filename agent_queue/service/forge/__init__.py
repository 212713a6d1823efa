"""Opening and following pull requests."""
