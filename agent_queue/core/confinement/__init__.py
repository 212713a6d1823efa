"""What a confined command may reach, and what to say when it needs more."""
