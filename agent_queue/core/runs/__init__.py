"""What `run` makes of its agents' attempts."""
