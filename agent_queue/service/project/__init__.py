"""Finding a project: its repository, queue and settings."""
