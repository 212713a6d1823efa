"""How each single test did, for any shell command."""
