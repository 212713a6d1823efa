"""What a check covers, and what its results mean."""
