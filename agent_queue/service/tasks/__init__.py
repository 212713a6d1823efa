"""What agents and people do with tasks."""
