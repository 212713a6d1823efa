"""Taking tasks from a forge's issues."""
