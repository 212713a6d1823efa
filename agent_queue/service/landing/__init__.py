"""Landing branches through the merge train."""
