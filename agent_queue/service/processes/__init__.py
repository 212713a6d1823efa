"""Starting commands and background processes, and keeping their logs."""
