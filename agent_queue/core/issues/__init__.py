"""These are the rules for taking tasks from a forge's issues."""
