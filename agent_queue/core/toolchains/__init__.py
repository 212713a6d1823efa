"""What a project's own files say about how it is installed and tested."""
