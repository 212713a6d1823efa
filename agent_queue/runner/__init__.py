"""Starting agents, and taking what they do to the target."""
