"""One queue for several machines."""
