"""These are the rules for landing by pull request."""
