"""Use cases. They are synchronous, return values and never print."""
