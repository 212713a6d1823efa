"""Tasks: creating and editing them, their dependencies, and the states that they go through."""
