"""Reading task lists from disk, and ticking their boxes."""
