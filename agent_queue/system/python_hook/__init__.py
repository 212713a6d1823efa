"""A file that is copied out for other Pythons to run."""
