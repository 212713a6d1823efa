"""Files that are copied out, and run inside the project's own tools."""
