"""Reading markdown task lists, and changing their boxes."""
