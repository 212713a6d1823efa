"""Landing by pull request."""
