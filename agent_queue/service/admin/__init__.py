"""Setting a project up, examining it and moving it."""
